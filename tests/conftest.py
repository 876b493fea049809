"""Fixtures that every suite shares."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import orelight  # noqa: F401  (telemetry off before any test imports onnxruntime)

# The suite runs a process a core, so threads within each would only fight.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

MEASURED = Path(os.environ.get("ORELIGHT_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def measured():
    """The folder of measured spectra, which is not ours to ship."""
    if not MEASURED.is_dir():
        pytest.skip("no measured spectra here: set ORELIGHT_DATA to their folder")
    return MEASURED


@pytest.fixture(scope="session")
def cli():
    """Run `orelight` as a user does. It must end with `status`, and never with a traceback."""

    def run(*arguments, status=0, **options):
        command = [sys.executable, "-m", "orelight_ground", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, **options)
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stderr
        return done

    return run
