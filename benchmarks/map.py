"""The time and peak memory of `orelight map`, writing a page, a picture and a table.

python benchmarks/map.py [FOLDER]

The largest scan takes 4.7 GB in FOLDER, by default the temporary one. It is a simulated outcrop
of 32 x 32 spots, tiled.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from orelight_ground.library import write_npz
from orelight_ground.text.terminal import table
from orelight_sim.outcrop import Outcrop, OutcropSource, ScanPlan
from orelight_sim.spectrometer.instrument import load_instrument
from orelight_sim.targets.materials import load_targets

COLUMNS = 320


def measure(folder, source, tile, spots):
    y, x = np.divmod(np.arange(spots), COLUMNS)
    frames = (tile[at] for at in y % 32 * 32 + x % 32)
    scan = folder / "scan.npz"
    write_npz(scan, frames, source.wavelength_nm, ["-"] * spots, positions=np.column_stack([x, y]))
    outputs = [word for kind in ("html", "png", "csv") for word in ("-o", folder / f"map.{kind}")]
    command = [sys.executable, "-m", "orelight_ground", "map", "minerals", scan, *outputs]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    child = subprocess.Popen(command, env=os.environ | {"OMP_NUM_THREADS": "1"}, **quiet)
    _, child.returncode, usage = os.wait4(child.pid, 0)
    assert child.returncode == 0
    scan.unlink()
    seconds, page_mb = usage.ru_utime + usage.ru_stime, (folder / "map.html").stat().st_size / 1e6
    return f"{spots:,}", f"{seconds:.1f}", f"{usage.ru_maxrss * 1024 / 1e6:.0f}", f"{page_mb:.1f}"


if __name__ == "__main__":
    source = OutcropSource(Outcrop(load_targets()), load_instrument("avantes"))
    tile = list(ScanPlan(source).frames())
    with tempfile.TemporaryDirectory(dir=sys.argv[1] if sys.argv[1:] else None) as name:
        rows = [measure(Path(name), source, tile, spots) for spots in (1_280, 25_000, 100_000)]
    table(["spots", "CPU (s)", "peak memory (MB)", "page (MB)"], rows)
