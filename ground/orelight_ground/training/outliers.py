"""The quality filter of Saeidfirozeh et al.: frames whose noise or tallest peak stands out."""

import numpy as np

from orelight.arrays import Floats, Ints, Mask, Names

NOISE_POINTS = 50
TOO_NOISY = "far noisier than the rest"
TOO_INTENSE = "a peak far taller than the rest"
_SIGMA_PER_DEVIATION = 1.4826
_MIN_SPREAD = 0.05  # of a logarithm: frames within a few per cent of each other are all alike


def noise_levels(frames: Floats) -> Floats:
    """The standard deviation of each frame's first points."""
    noise: Floats = frames[:, :NOISE_POINTS].std(axis=1, dtype=np.float64)
    return noise


def outliers(frames: Floats, rows: Ints, labels: Names, sigmas: float) -> dict[int, str]:
    """Those of the `rows` whose noise or tallest peak stands out, and why.

    A frame must stand out from its own class as well as from the library. Otherwise a class
    with a line in the first points, or one that is simply bright, would be lost whole.
    """
    found: dict[int, str] = {}
    if not len(rows):
        return found
    labels = labels[rows]
    peaks = np.array([np.ptp(frames[row]) for row in rows])
    noise = noise_levels(frames[rows, :NOISE_POINTS])
    for why, values in ((TOO_INTENSE, peaks), (TOO_NOISY, noise)):
        levels = np.log(np.maximum(values, 1e-30))
        high = _high(levels, sigmas)
        for label in np.unique(labels[high]):
            high[labels == label] &= _high(levels[labels == label], sigmas)
        found |= dict.fromkeys(rows[high].tolist(), why)
    return found


def _high(levels: Floats, sigmas: float) -> Mask:
    offsets = levels - np.median(levels)
    spread = max(_SIGMA_PER_DEVIATION * float(np.median(np.abs(offsets))), _MIN_SPREAD)
    high: Mask = offsets > sigmas * spread
    return high
