"""What an Orelight model is, and how it runs.

>>> model = orelight.load("minerals")
>>> model.classify(counts, wavelength=nm).label
'gypsum'
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

# onnxruntime's Linux wheels contact Microsoft and store a device id unless this is set first.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

if TYPE_CHECKING:
    from orelight.acquisition import Acquisition
    from orelight.decision.assessment import Assessment
    from orelight.errors import OrelightError
    from orelight.model import Model, load
    from orelight.policy import Policy
    from orelight.verdict import Shot, Verdict
    from orelight.verdicts import Verdicts

__all__ = [
    "Acquisition",
    "Assessment",
    "Model",
    "OrelightError",
    "Policy",
    "Shot",
    "Verdict",
    "Verdicts",
    "load",
]

_HOMES = {
    "Assessment": "decision.assessment",
    "OrelightError": "errors",
    "Shot": "verdict",
    "load": "model",
}


def __getattr__(name: str) -> object:
    """Import on first use, so that `orelight --help` does not wait for numpy and onnxruntime."""
    if name not in __all__:
        raise AttributeError(f"module 'orelight' has no attribute {name!r}")
    return getattr(import_module(f"orelight.{_HOMES.get(name, name.lower())}"), name)
