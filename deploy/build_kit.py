"""Build a kit that installs Orelight on a board with no network and no compiler."""

import argparse
import hashlib
import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

import orelight
from orelight.atomic_write import atomic_write
from orelight.errors import OrelightError

DEPLOY = Path(__file__).parent
PROJECT = tomllib.loads((DEPLOY.parent / "pyproject.toml").read_text("utf-8"))["project"]
KIT_FORMAT = 1
GLIBC_MINOR = 28  # the oldest that onnxruntime's wheels run on


def build_kit(arch: str, python: str, model: str, config: Path, output: Path) -> Path:
    """Write the kit's archive in the folder `output`, and return its path."""
    bundle = orelight.load(model).data
    name = f"orelight-{PROJECT['version']}-{arch}-py{python}"
    with tempfile.TemporaryDirectory() as scratch:
        kit = Path(scratch, name)
        kit.mkdir()
        (kit / "model.orelight").write_bytes(bundle)
        (kit / "orelightd.toml").write_text(board_config(config), "utf-8", newline="\n")
        for path in (DEPLOY / "install.py", DEPLOY / "orelightd.service", *DEPLOY.glob("*.rules")):
            shutil.copy(path, kit)
        download_wheels(kit / "wheels", arch, python)
        _pip("wheel", "--no-deps", "--wheel-dir", kit / "wheels", DEPLOY.parent)
        write_manifest(kit, arch, python)
        output.mkdir(parents=True, exist_ok=True)
        archive = output / f"{name}.tar"  # the wheels are compressed already
        with atomic_write(archive) as file, tarfile.open(fileobj=file, mode="w") as tar:
            tar.add(kit, name, filter=_owned_by_root)
    return archive


def board_config(path: Path) -> str:
    """The installer checks the rest, on the board, where the config's keys and devices are."""
    try:
        keys = tomllib.loads(text := path.read_text("utf-8-sig"))
    except ValueError as error:
        raise OrelightError(f"{path} is not TOML: {error}") from error
    for key, value in {"state": "/var/lib/orelight", "model": "model.orelight"}.items():
        if keys.get(key) != value:
            raise OrelightError(f'{path} must have {key} = "{value}", as deploy/orelightd.toml has')
    return text


def flight_requirements(arch: str, python: str) -> list[str]:
    """All that the board needs, each pinned to the version installed here if there is one.

    pip would judge conditions such as `python_version < "3.12"` by this machine, not by the board.
    """
    board = {
        "os_name": "posix",
        "sys_platform": "linux",
        "platform_system": "Linux",
        "platform_machine": arch,
        "python_version": python,
        "python_full_version": f"{python}.0",
        "extra": "",
    }
    pins: dict[str, str] = {}
    waiting = [*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["usb"]]
    while waiting:
        needed = Requirement(waiting.pop())
        name = canonicalize_name(needed.name)
        if name not in pins and (needed.marker is None or needed.marker.evaluate(board)):
            pins[name] = f"{name}{needed.specifier}"
            with suppress(metadata.PackageNotFoundError):
                pins[name] = f"{name}=={metadata.version(name)}"
                waiting += metadata.requires(name) or []
    return sorted(pins.values())


def download_wheels(folder: Path, arch: str, python: str) -> None:
    """pip comes along, since Debian's Python has neither it nor ensurepip."""
    tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, GLIBC_MINOR + 1))]
    board = [f"--python-version={python}", *(f"--platform={tag}_{arch}" for tag in tags)]
    wanted = ["pip", *flight_requirements(arch, python)]
    _pip("download", "--only-binary=:all:", "--dest", folder, *board, *wanted)


def write_manifest(kit: Path, arch: str, python: str) -> None:
    """The release is named after the wheels' hashes, so the same wheels are the same release."""
    pins = ""
    for wheel in sorted((kit / "wheels").iterdir()):
        name, version, *_ = parse_wheel_filename(wheel.name)
        pins += (
            f"{name}=={version} --hash=sha256:{hashlib.sha256(wheel.read_bytes()).hexdigest()}\n"
        )
    (kit / "requirements.txt").write_text(pins, "utf-8", newline="\n")
    release = f"{PROJECT['version']}-{hashlib.sha256(pins.encode()).hexdigest()[:12]}"
    manifest = {"format": KIT_FORMAT, "release": release, "arch": arch, "python": python}
    (kit / "kit.json").write_text(json.dumps(manifest | {"glibc": f"2.{GLIBC_MINOR}"}) + "\n")


def _pip(*arguments: object) -> None:
    command = [sys.executable, "-m", "pip", *map(str, arguments), "--disable-pip-version-check"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        last_words = "\n".join(done.stderr.strip().splitlines()[-5:])
        raise OrelightError(f"pip {arguments[0]} failed:\n{last_words}")


def _owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """Or, unpacked by root, the installer would belong to whoever has this user's number."""
    member.uid = member.gid = 0
    member.uname = member.gname = "root"
    member.mode = 0o755 if member.isdir() else 0o644
    return member


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", choices=["aarch64", "x86_64"], default="aarch64")
    parser.add_argument("--python", default="3.11", help="the board's version (default: 3.11)")
    parser.add_argument("--model", default="minerals", help="a bundle, or a shipped name")
    parser.add_argument("--config", type=Path, default=DEPLOY / "orelightd.toml")
    parser.add_argument("--output", type=Path, default=Path("dist"), metavar="FOLDER")
    options = parser.parse_args()
    if not re.fullmatch(r"3\.(1[1-9]|[2-9]\d)", options.python):
        parser.error("--python must be 3.11 or later, such as 3.13")
    try:
        print(build_kit(**vars(options)))
    except (OrelightError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
