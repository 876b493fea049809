"""What goes into a kit. `make test-arm` builds and runs a whole one."""

import shutil
import subprocess
from importlib.metadata import version

import pytest

from deploy import build_kit
from orelight.errors import OrelightError
from orelight_flight.config import load_config


def test_the_board_gets_the_versions_that_were_tested_and_no_ground_library():
    pins = build_kit.flight_requirements("aarch64", "3.11")
    for name in ("numpy", "onnxruntime", "pyusb", "zstandard"):
        assert f"{name}=={version(name)}" in pins
    assert not [pin for pin in pins if pin.startswith(("scikit", "scipy", "matplotlib", "onnx="))]


def test_the_config_is_valid_and_must_keep_to_the_folders_of_the_service(tmp_path):
    path = build_kit.DEPLOY / "orelightd.toml"
    assert load_config(path).state.name == "orelight"
    (tmp_path / "other.toml").write_text(build_kit.board_config(path).replace("/var/lib", "/home"))
    with pytest.raises(OrelightError, match='must have state = "/var/lib/orelight"'):
        build_kit.board_config(tmp_path / "other.toml")


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_the_unit_passes_systemd_analyze_verify():
    command = ["systemd-analyze", "verify", build_kit.DEPLOY / "orelightd.service"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0
    assert "orelightd" not in done.stdout + done.stderr  # a misspelt key is only a warning
