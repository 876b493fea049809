"""The detector settings under which a frame was taken."""

import math
from typing import Annotated

import msgspec

from orelight.fields import about


class Acquisition(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Each setting is None where the instrument or the file does not say."""

    delay_ns: Annotated[float | None, about("From the laser pulse to the exposure", "ns")] = None
    gate_ns: Annotated[float | None, about("The length of the exposure", "ns")] = None
    gain: Annotated[float | None, about("The detector's gain, on its own scale")] = None
    accumulations: Annotated[int | None, about("Pulses summed in one frame")] = None

    def mismatches(self, trained: "Acquisition") -> list[str]:
        """Say, for each setting that both know, how this one differs from a model's."""
        notes = []
        for name, value in msgspec.structs.asdict(self).items():
            expected = getattr(trained, name)
            if value is None or expected is None or math.isclose(value, expected, rel_tol=0.02):
                continue
            if name == "accumulations" and value == 1:
                notes.append(
                    f"the model was trained on sums of {expected} shots, but these frames are "
                    "single shots: they are noisier than it expects, so retrain on single shots"
                )
            else:
                notes.append(f"{name} is {value:g}, but the model was trained at {expected:g}")
        return notes
