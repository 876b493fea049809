"""What a library shows of its detector: its hot and dead pixels, and where it saturates."""

import numpy as np

from orelight.arrays import Floats
from orelight.frame.pixels import lone_pixels
from orelight_ground.library import Library

_SAMPLE_FRAMES = 150
_LISTED = 8


def bad_pixels(library: Library) -> tuple[list[int], bool]:
    """The pixels that are hot or dead throughout, and whether lines are wider than they."""
    if len(library) < 4:
        return [], True
    classes, labels = np.unique(library.labels, return_inverse=True)
    each = max(_SAMPLE_FRAMES // len(classes), 3)
    own = [np.flatnonzero(labels == label) for label in range(len(classes))]
    rows = [some[:: -(-len(some) // each)] for some in own[: _SAMPLE_FRAMES // each]]
    sample = library.take(np.sort(np.concatenate(rows)))
    counts = sample.counts()
    finite = np.abs(counts).max(axis=1) < 1e30
    counts, names = counts[finite], sample.labels[finite]
    if len(counts) < 4:
        return [], True
    varies = np.pad(np.ptp(counts, axis=0) > 0, 2)
    stuck = ~varies[2:-2] & varies[:-4] & varies[4:] & (varies[1:-3] | varies[3:-1])
    stuck &= len(counts) >= 20 and stuck.mean() < 0.01  # coarse counts repeat by chance
    # Lines come and go, so a fault shows best against the least light that each pixel gets.
    faint = np.sort(counts, axis=0)[len(counts) // 10]
    bad = np.union1d(lone_pixels(faint, widest=2), np.flatnonzero(stuck))
    # Where most classes have lone pixels of their own, those are lines.
    narrow = [
        len(np.setdiff1d(lone_pixels(np.median(counts[names == name], axis=0)), bad)) > 0
        for name in np.unique(names)
        if np.count_nonzero(names == name) > 2
    ]
    if sum(narrow) > 0.7 * len(narrow):
        return np.flatnonzero(stuck).tolist(), False
    return bad.tolist(), True


def mending_notice(wavelength_nm: Floats, bad: list[int]) -> str:
    some = ", ".join(f"{pixel} ({wavelength_nm[pixel]:.2f} nm)" for pixel in bad[:_LISTED])
    return (
        f"hot or dead pixels are mended, here and in every later frame ({len(bad):,}): "
        f"{some}{', ...' if len(bad) > _LISTED else ''}"
    )


def ceiling(peaks: Floats) -> float | None:
    """A detector that saturates softly shows it by its frames' peaks piling up at the top."""
    if len(peaks) < 50:
        return None
    top = float(np.percentile(peaks, 99.5))
    highest = np.mean(peaks > 0.9 * top)
    next_highest = np.mean(peaks > 0.7 * top) - highest
    spread = np.percentile(peaks, 10) < 0.5 * top  # a steady source piles up too
    return 0.9 * top if spread and highest > max(0.05, 1.5 * next_highest) else None
