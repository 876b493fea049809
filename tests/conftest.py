"""Fixtures that every suite shares."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

import orelight  # noqa: F401  (telemetry off before any test imports onnxruntime)

# The suite keeps every core busy, so threads within a process would only fight.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# It starts hundreds of processes, and each would compile our source afresh.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# A shell's background job ignores Ctrl-C, and so would the processes that tests send it to.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

MEASURED = Path(os.environ.get("ORELIGHT_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """More workers than cores, since tests of the daemon spend much of their time waiting."""
    return (os.cpu_count() or 1) + 1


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


@pytest.fixture(scope="session")
def quick_recipe():
    """The path of a recipe that trains on a toy library in a fraction of a second."""
    return Path(__file__).with_name("quick.toml")


@pytest.fixture(scope="session")
def toy_model(quick_recipe):
    """A model of tests/toy.py's classes."""
    from orelight_ground.recipe import load_recipe
    from orelight_ground.training import train
    from tests.toy import toy_library

    return train(toy_library(), load_recipe(quick_recipe)).model


@pytest.fixture(scope="session")
def toy_files(toy_model, tmp_path_factory):
    """`model`, its `train` library, and a `test` library with one 20-shot target a class."""
    from tests.toy import save, toy_library

    folder = tmp_path_factory.mktemp("toy")
    (folder / "toy.orelight").write_bytes(toy_model.data)
    return SimpleNamespace(
        model=folder / "toy.orelight",
        train=save(toy_library(), folder / "train.npz"),
        test=save(toy_library(specimens=1, shots=20, seed=1, blanks=1), folder / "test.npz"),
    )
