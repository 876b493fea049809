"""The installer, on scratch prefixes, with kits whose one small wheel stands in for Orelight."""

import ensurepip
import os
import platform
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from deploy import build_kit, install

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the kit is for Linux")

PYTHON = "{}.{}".format(*sys.version_info)
BOARD = {"format": 1, "arch": platform.machine(), "python": PYTHON, "glibc": "2.28"}


def make_kit(folder, program):
    """Its `orelightd` and `orelight` run that line of Python."""
    shutil.copytree(build_kit.DEPLOY, folder)
    (folder / "wheels").mkdir()
    shutil.copy(next(Path(ensurepip.__path__[0]).glob("_bundled/pip-*.whl")), folder / "wheels")
    files = {
        "METADATA": "Metadata-Version: 2.1\nName: orelight\nVersion: 1\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "entry_points.txt": "[console_scripts]\norelightd = small:main\norelight = small:main\n",
        "RECORD": "",
    }
    with zipfile.ZipFile(folder / "wheels/orelight-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("small.py", f"def main():\n    {program}\n")
        for name, text in files.items():
            wheel.writestr(f"orelight-1.dist-info/{name}", text)
    (folder / "model.orelight").write_text(program)
    build_kit.write_manifest(folder, platform.machine(), PYTHON)
    pins = (folder / "requirements.txt").read_text().splitlines()
    (folder / "requirements.txt").write_text(pins[0])  # installing pip itself takes seconds
    return folder


def run_installer(kit, prefix, *options, status=0, **environment):
    command = [sys.executable, kit / "install.py", "--prefix", prefix, *options]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
    return done.stdout + done.stderr


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def in_service(prefix):
    return subprocess.check_output([prefix / "usr/local/bin/orelightd"], text=True).strip()


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return make_kit(tmp_path_factory.mktemp("kits") / "first", "print('first')")


@pytest.fixture(scope="module")
def installed(first):
    """A prefix with the first kit installed, and a backup of it."""
    run_installer(first, prefix := first.with_name("the board"))
    return prefix, shutil.copytree(prefix, first.with_name("backup"), symlinks=True)


@pytest.fixture
def board(installed):
    """As just installed. It is restored in place, since an environment cannot be moved."""
    prefix, backup = installed
    shutil.rmtree(prefix)
    return shutil.copytree(backup, prefix, symlinks=True)


def test_installing_twice_changes_nothing(first, board):
    before = snapshot(board)
    assert "already installed" in run_installer(first, board)
    assert snapshot(board) == before and in_service(board) == "first"


def test_an_upgrade_keeps_the_config_models_logs_and_laser_counts(first, board, tmp_path):
    state, settings = board / "var/lib/orelight", board / "etc/orelight"
    for name in ("counter", "models/index", "log/verdicts/1.mcap"):
        (state / name).parent.mkdir(parents=True, exist_ok=True)
        (state / name).write_text(name)
    (settings / "orelightd.toml").write_text("# the owner's own")
    before = snapshot(state) | snapshot(settings)
    for name in ("second", "third"):
        assert "kept" in run_installer(make_kit(tmp_path / name, f"print('{name}')"), board)
        assert in_service(board) == name
        assert before.items() <= (snapshot(state) | snapshot(settings)).items()
    assert (settings / "model.orelight.new").read_text() == "print('third')"
    assert len(list((board / "opt/orelight/releases").iterdir())) == 2
    assert "installing" not in run_installer(tmp_path / "second", board)
    assert in_service(board) == "second"


def test_a_release_that_is_damaged_or_crashes_is_not_put_into_service(board, tmp_path):
    kit = make_kit(tmp_path / "kit", "import os; os.kill(os.getpid(), 9)")
    wheel = kit / "wheels/orelight-1-py3-none-any.whl"
    whole = wheel.read_bytes()
    wheel.write_bytes(whole + b"\0")
    assert "HASHES" in run_installer(kit, board, status=1)
    wheel.write_bytes(whole)
    assert "not put into service" in run_installer(kit, board, status=1)
    assert in_service(board) == "first"


def test_the_serial_adapter_gets_a_stable_name_that_later_installs_keep(first, board, tmp_path):
    udevadm = tmp_path / "udevadm"
    properties = "ID_SERIAL=FTDI_A1\nID_USB_INTERFACE_NUM=00"
    udevadm.write_text(f'#!/bin/sh\nif [ "$3" = --name=usb ]; then echo "{properties}"; fi')
    udevadm.chmod(0o755)
    path = f"{tmp_path}:{os.environ['PATH']}"
    assert "no USB adapter" in run_installer(first, board, "--serial-port=x", status=1, PATH=path)
    run_installer(first, board, "--serial-port=usb", PATH=path)
    run_installer(first, board)
    rule = (board / "etc/udev/rules.d/70-orelight-serial.rules").read_text()
    assert '=="FTDI_A1"' in rule and '=="00"' in rule and 'SYMLINK+="orelight-serial"' in rule


def test_a_32_bit_system_is_refused_even_on_a_64_bit_kernel(monkeypatch):
    monkeypatch.setattr(sys, "maxsize", 2**31 - 1)
    with pytest.raises(install.Refusal, match=r"32-bit.*Install a 64-bit OS"):
        install.check_board(BOARD)


@pytest.mark.parametrize(
    ("kit", "reason"),
    [
        ({"arch": "riscv64"}, "make kit ARCH="),
        ({"python": "3.99"}, "Run it with python3.99"),
        ({"glibc": "2.999"}, "glibc 2.999 or later"),
        ({"format": 2}, "format 2, newer"),
    ],
)
def test_a_kit_for_another_board_is_refused(kit, reason):
    install.check_board(BOARD)
    with pytest.raises(install.Refusal, match=reason):
        install.check_board(BOARD | kit)
