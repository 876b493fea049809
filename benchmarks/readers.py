"""Time the text reader against numpy.loadtxt, and measure a streamed library's memory.

python benchmarks/readers.py SCRATCH_FOLDER [--frames 50000]
"""

import argparse
import resource
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np

from orelight_ground.library import load_library, write_npz
from orelight_ground.readers import read_spectra

PIXELS = 40_002


def cpu_ms(job: Callable[[], object]) -> float:
    return 1e3 * min(timeit.repeat(job, timer=time.process_time, number=1, repeat=5))


def time_text(folder: Path, pixels: int, frames: int) -> None:
    """loadtxt is told the layout; the reader has to find it."""
    path = folder / "spectrum.csv"
    counts = np.random.default_rng(0).uniform(0, 65535, (frames, pixels))
    np.savetxt(path, np.vstack([np.linspace(200, 900, pixels), counts]).T, "%.8g", ",")
    ours, plain = (
        cpu_ms(lambda: read_spectra(path)),
        cpu_ms(lambda: np.loadtxt(path, delimiter=",")),
    )
    print(f"{frames} x {pixels:,} as text: {ours:.1f} ms, {ours / plain:.1f} times loadtxt")


def stream(folder: Path, frames: int) -> None:
    rng = np.random.default_rng(0)
    path, labels = folder / "library.npz", (np.arange(frames) % 25).astype(str)
    counts = (rng.random(PIXELS, np.float32) for _ in range(frames))
    write_npz(path, counts, np.linspace(200, 1000, PIXELS), labels, labels)
    start = time.process_time()
    kept = len(load_library(path).distinct())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(
        f"{kept:,} x {PIXELS:,} ({path.stat().st_size / 1e9:.1f} GB) loaded and searched for "
        f"duplicates: {time.process_time() - start:.0f} s, "
        f"{peak / (1e6 if sys.platform == 'darwin' else 1e3):.0f} MB resident at most"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path, help="a folder with 8 GB free")
    parser.add_argument("--frames", type=int, default=50_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.scratch) as name:
        for shape in [(2048, 1), (47_693, 1), (6144, 32)]:
            time_text(Path(name), *shape)
        stream(Path(name), options.frames)
