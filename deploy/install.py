"""Install this kit's Orelight, or upgrade to it: sudo python3 install.py

The config, the models, the log and the laser's counts are never replaced.
"""

# This uses only the standard library, and syntax that Python 3.7 has, so that a board with
# the wrong Python gets a refusal and not a traceback.
from __future__ import annotations

import argparse
import fcntl
import json
import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

KIT = Path(__file__).resolve().parent
KIT_FORMAT = 1
USER = "orelight"
SERVICE = "orelightd.service"
SERIAL_RULE = "70-orelight-serial.rules"
PROGRAM, SETTINGS, STATE = "/opt/orelight", "/etc/orelight", "/var/lib/orelight"


class Refusal(Exception):
    """Its text gives the cause and the way out."""


def check_board(kit: dict[str, str]) -> None:
    # The kernel's name is no guide: 32-bit Raspberry Pi OS boots a 64-bit kernel.
    if sys.maxsize < 2**32:
        raise Refusal(
            "this is a 32-bit system, for which there is no onnxruntime. Install a 64-bit OS"
        )
    if int(kit["format"]) > KIT_FORMAT:
        raise Refusal(f"the kit has format {kit['format']}, newer than this installer's")
    machine, python = platform.machine(), ".".join(platform.python_version_tuple()[:2])
    if machine != kit["arch"]:
        raise Refusal(f"this kit is for {kit['arch']}. Build one with: make kit ARCH={machine}")
    library, version = platform.libc_ver()
    if library != "glibc" or _numbers(version) < _numbers(kit["glibc"]):
        raise Refusal(f"this needs Linux with glibc {kit['glibc']} or later, such as Debian 12")
    if python != kit["python"]:
        rebuild = f", or build another kit: make kit BOARD_PYTHON={python}"
        raise Refusal(
            f"this kit is for Python {kit['python']}, not {python}. Run it with "
            f"python{kit['python']}{rebuild if _numbers(python) >= [3, 11] else ''}"
        )


def check_system() -> None:
    if os.geteuid():
        raise Refusal("run this as root, with sudo, or try it without root: --prefix FOLDER")
    if not shutil.which("systemctl"):
        raise Refusal(
            "this system has no systemd. Use --prefix FOLDER, and start orelightd yourself"
        )
    if Path(sys.base_prefix).parts[1:2] in (("home",), ("root",)):
        raise Refusal("the service cannot see a Python in a home folder. Use /usr/bin/python3")


class Installation:
    """Each release has a folder of its own, and one link makes it current once it has passed."""

    def __init__(self, prefix: Path | None) -> None:
        self.on_system = prefix is None
        self.root = prefix.resolve() if prefix else Path("/")
        self.program, self.settings = self.path(PROGRAM), self.path(SETTINGS)
        self.config = self.settings / "orelightd.toml"
        # On disk, so that an install which was cut short still restarts the service next time.
        self.changed = self.program / "changed"

    def path(self, absolute: str) -> Path:
        return self.root / absolute.lstrip("/")

    def install(self, name: str, serial_port: str | None) -> bool:
        """False if there was nothing to do."""
        self.program.mkdir(parents=True, exist_ok=True)
        fcntl.flock(os.open(self.program, os.O_RDONLY), fcntl.LOCK_EX)  # one installer at a time
        serial_rule = rule_for(serial_port) if serial_port else None
        if self.on_system:
            run("systemd-sysusers", "--inline", f'u {USER} - "Orelight daemon" {STATE}')
        release = self.program / "releases" / name
        build_release(release)
        self.offer(self.settings / "model.orelight", (KIT / "model.orelight").read_bytes())
        self.offer(self.config, self.localised("orelightd.toml"))
        self.check(release)

        self.write(self.path("/etc/systemd/system") / SERVICE, self.localised(SERVICE))
        rules, usb_rule = self.path("/etc/udev/rules.d"), "70-orelight-avaspec.rules"
        self.write(rules / usb_rule, (KIT / usb_rule).read_bytes())
        if serial_rule:
            self.write(rules / SERIAL_RULE, serial_rule.encode())
        current, previous = self.program / "current", self.program / "previous"
        if current.exists() and current.resolve() != release.resolve():
            self.link(previous, current.readlink())
        self.link(current, release)
        for command in ("orelight", "orelightd"):
            self.link(self.path("/usr/local/bin") / command, current / "bin" / command)
        if self.on_system:
            self.start()
        for old in release.parent.iterdir():
            if old.resolve() not in (current.resolve(), previous.resolve()):
                (old / "complete").unlink(missing_ok=True)
                shutil.rmtree(old)
        changed = self.changed.exists()
        self.changed.unlink(missing_ok=True)
        return changed

    def check(self, release: Path) -> None:
        """In a child, as the service's user: a wheel that this CPU cannot run kills its process."""
        try:
            command = release / "bin" / "orelightd", self.config, "--check"
            run(*command, user=USER if self.on_system else None)
        except Refusal as refusal:
            raise Refusal(
                f"{refusal}\nThis release was not put into service. Mend that, and run this again"
            ) from None

    def start(self) -> None:
        """A restart disarms the laser, so a service that has not changed is left running."""
        run("systemctl", "enable", SERVICE)
        if not Path("/run/systemd/system").is_dir():  # an image that is yet to be booted
            return
        run("systemctl", "daemon-reload")
        if self.changed.exists():
            run("udevadm", "control", "--reload")
            run("udevadm", "trigger", "--subsystem-match=usb", "--subsystem-match=tty")
        run("systemctl", "restart" if self.changed.exists() else "start", SERVICE)

    def localised(self, name: str) -> bytes:
        folders = re.compile("|".join([PROGRAM, SETTINGS, STATE]))
        text = (KIT / name).read_text("utf-8")
        return folders.sub(lambda match: str(self.path(match[0])), text).encode()

    def offer(self, path: Path, content: bytes) -> None:
        """Once there, the file is the owner's. A different one from the kit goes beside it."""
        if not path.exists():
            self.write(path, content)
        elif path.read_bytes() != content:
            _replace(path.with_name(f"{path.name}.new"), content)
            print(f"kept {path}; the kit's differs, and is beside it as {path.name}.new")

    def write(self, path: Path, content: bytes) -> None:
        if not (path.exists() and path.read_bytes() == content):
            self.changed.touch()
            _replace(path, content)

    def link(self, path: Path, target: Path) -> None:
        if not (path.is_symlink() and path.readlink() == target):
            draft = _draft(path)
            draft.symlink_to(target)
            self.changed.touch()
            draft.replace(path)


def build_release(release: Path) -> None:
    """A virtual environment cannot be moved, so it is built in place and marked when whole."""
    if (release / "complete").exists():
        return
    print(f"installing Orelight {release.name}", flush=True)
    shutil.rmtree(release, ignore_errors=True)
    run(sys.executable, "-m", "venv", "--without-pip", release)
    pips = sorted((KIT / "wheels").glob("pip-*.whl"))
    if not pips:
        raise Refusal("the kit is incomplete. Copy and unpack it again")
    pip = release / "bin" / "python", "-I", pips[-1] / "pip", "--isolated", "--no-cache-dir"
    offline = "--no-index", "--find-links", KIT / "wheels"
    pinned = "--require-hashes", "--requirement", KIT / "requirements.txt"
    run(*pip, "install", *offline, *pinned)
    run("sync", "--file-system", release)
    _replace(release / "complete", b"")


def rule_for(port: str) -> str:
    """The udev rule that names the adapter which is now at `port`."""
    lines = run("udevadm", "info", "--query=property", f"--name={port}").splitlines()
    properties = dict(line.partition("=")[::2] for line in lines)
    rule = (KIT / SERIAL_RULE).read_text("utf-8")
    for key in re.findall(r"@(\w+)@", rule):
        if not re.fullmatch(r"[\w#+.:=@-]+", properties.get(key, "")):
            raise Refusal(
                f"{port} is no USB adapter, so its name is stable. Put that in the config"
            )
        rule = rule.replace(f"@{key}@", properties[key])
    return rule


def run(*command: object, user: str | None = None) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(
        words,
        capture_output=True,
        text=True,
        cwd="/",
        # pip reads the system's own settings even with --isolated, and they may name an index.
        env={"PATH": os.environ.get("PATH", os.defpath), "PIP_CONFIG_FILE": os.devnull},
        user=user,
        group=user,
        extra_groups=[] if user else None,
    )
    if done.returncode:
        last_words = "\n".join(done.stderr.strip().splitlines()[-8:])
        raise Refusal(f"{Path(words[0]).name} failed, with status {done.returncode}:\n{last_words}")
    return done.stdout


def _replace(path: Path, content: bytes) -> None:
    draft = _draft(path)
    with draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def _draft(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.tmp")
    draft.unlink(missing_ok=True)
    return draft


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")[:2]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--prefix", type=Path, metavar="FOLDER", help="install under it, with no user or service"
    )
    parser.add_argument(
        "--serial-port", metavar="DEVICE", help="name this USB adapter /dev/orelight-serial"
    )
    options = parser.parse_args()
    os.umask(0o022)
    try:
        if not (KIT / "kit.json").exists():
            raise Refusal("this is not in a kit. Build one with: make kit")
        kit = json.loads((KIT / "kit.json").read_text())
        check_board(kit)
        installation = Installation(options.prefix)
        if installation.on_system:
            check_system()
        changed = installation.install(kit["release"], options.serial_port)
    except (Refusal, OSError, ValueError) as error:
        sys.exit("error: " + str(error).replace("\n", "\n       "))
    print(f"Orelight {kit['release']} is {'now' if changed else 'already'} installed")
    if changed:
        as_user = f"sudo -u {USER} " if installation.on_system else ""
        orelight = installation.path("/usr/local/bin/orelight")
        print(f"check the board with: {as_user}{orelight} selftest {installation.config}")
        if installation.on_system:
            print(f"admit each operator with: sudo usermod -aG {USER} NAME")


if __name__ == "__main__":
    main()
