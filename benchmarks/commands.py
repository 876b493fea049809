"""Time each ground command but `train`, as a user runs it, on a small and a ten times larger input.

python benchmarks/commands.py [COMMAND...]

All the spectra are simulated, on the 11,746 pixels of the Avantes profile.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from orelight import load
from orelight_ground.hil.simulation import simulated_traverse
from orelight_ground.hil.traverse import drive
from orelight_ground.library import load_library
from orelight_sim.rig.rig import Rig

TARGETS = '[targets]\ngypsum = "CaSO4·2H2O"\nhematite = "Fe2O3"\ngalena = "PbS"\nbaryte = "BaSO4"\n'

# A command, how much the small input holds, and of what. It runs in that input's folder, and
# {n} is 1 or 10.
JOBS = [
    ("simulate out.npz --instrument avantes --targets t.toml --specimens {n}", 40, "frames"),
    ("inspect shots.csv", 10, "frames"),
    ("inspect shots.csv --plot out.png", 10, "frames"),
    ("calibrate shots.csv --target gypsum", 10, "frames"),
    ("classify minerals library.npz --each", 160, "frames"),
    ("classify minerals {files}", 10, "files"),
    ("classify minerals shots.csv --plot out.png", 10, "frames"),
    ("evaluate minerals library.npz", 160, "frames"),
    ("evaluate minerals library.npz --report out.html", 160, "frames"),
    ("adapt minerals library.npz -o out.orelight", 160, "frames"),
    ("map minerals scan.npz -o out.html", 160, "spots"),
    ("compare few.npz --quick", 16, "frames"),
    ("hil minerals --replay library.npz", 8, "targets"),
    ("log show state", 25, "targets"),
    ("log replay state", 25, "targets"),
    ("log report state -o out.csv", 25, "targets"),
    ("log report state -o out.html", 25, "targets"),
    ("log unknowns state --all", 25, "targets"),
    ("log name state target-1 --as rock --library found", 25, "targets"),
    ("log export state -o out.npz", 40, "frames"),
]


def seconds(line: str, folder: Path) -> float:
    started = time.perf_counter()
    command = [sys.executable, "-m", "orelight_ground", *line.split()]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"orelight {line} failed:\n{done.stderr}")
    return time.perf_counter() - started


def write_spectra(folder: Path, scale: int) -> None:
    (folder / "t.toml").write_text(TARGETS, "utf-8")
    simulate = "simulate {} --instrument avantes --targets t.toml --specimens {} --shots {}"
    seconds(simulate.format("library.npz", 2 * scale, 20), folder)
    seconds(simulate.format("few.npz", 4 * scale, 1), folder)
    seconds(f"simulate scan.npz --instrument avantes --outcrop {16 * scale}x10", folder)
    library = load_library(folder / "library.npz").take(slice(10 * scale))
    np.savetxt(folder / "shots.csv", np.c_[library.wavelength_nm, library.counts().T], "%.7g", ",")
    for number, frame in enumerate(library.frames()):
        np.savetxt(folder / f"{number}.csv", np.c_[library.wavelength_nm, frame], "%.7g", ",")


def write_log(folder: Path, scale: int) -> None:
    """Traverses of the 25 minerals, and then some recordings."""
    traverses = [simulated_traverse(load("minerals"), seed) for seed in range(scale)]
    with Rig(traverses[0].source, "minerals") as rig:
        list(drive(rig, [stop for traverse in traverses for stop in traverse.stops]))
        for number in range(2 * scale):
            rig.client.record("rock", f"specimen {number}", 20)
        rig.stop_daemon()
        shutil.copytree(rig.state / "log", folder / "state" / "log")


def main(wanted: list[str]) -> None:
    with tempfile.TemporaryDirectory() as name:
        folders = {scale: Path(name, str(scale)) for scale in (1, 10)}
        for scale, folder in folders.items():
            folder.mkdir()
            write_spectra(folder, scale)
            write_log(folder, scale)
        print("| Command | Best of 5 | Target |\n|---|--:|--:|")
        for line, target_s in ("--help", 0.3), ("classify minerals 0.csv", 1):
            best_s = min(seconds(line, folders[1]) for _ in range(5))
            print(f"| `orelight {line}` | {best_s:.2f} s | {target_s} s |", flush=True)
        print("\n| Command | Input | Small | Ten times larger |\n|---|---|--:|--:|")
        for line, size, unit in JOBS:
            if wanted and line.split()[0] not in wanted:
                continue
            times = []
            for scale, folder in folders.items():
                files = " ".join(f"{number}.csv" for number in range(10 * scale))
                times.append(f"{seconds(line.format(n=scale, files=files), folder):.1f} s")
            title = line.format(n="N", files="FILE...")
            print(f"| `{title}` | {size} {unit} | {' | '.join(times)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
