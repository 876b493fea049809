"""Carry counts from one wavelength axis to another, for libraries and live frames alike."""

import math

import numpy as np

from orelight.arrays import Floats
from orelight.axis.channels import ascending_pixels, pixel_widths


class Resampler:
    """A sparse matrix that is worked out once, and then applied to frames (... x pixels).

    Each new pixel is the mean of the old spectrum across it, and each run of `width` new pixels is
    averaged into one bin. Gaps are bridged by a straight line, which holds no emission lines.
    """

    def __init__(self, from_nm: Floats, to_nm: Floats, width: int = 1) -> None:
        self.pixels = len(from_nm)
        order = ascending_pixels(from_nm)
        source_nm, widths_nm = from_nm[order], pixel_widths(to_nm)
        pitch_nm = np.interp(to_nm, source_nm, pixel_widths(source_nm))
        self.pixels_per_bin = float(width * np.median(widths_nm / pitch_nm))

        # Sample each new pixel often enough that no pixel of a finer axis is skipped.
        ratio = np.median(widths_nm) / np.percentile(np.diff(source_nm), 10)
        samples = 1 if ratio < 1.2 else min(math.ceil(2 * ratio), 64)
        across = (np.arange(samples) + 0.5) / samples - 0.5
        sample_nm = (to_nm[:, None] + widths_nm[:, None] * across).ravel()
        at = np.interp(sample_nm, source_nm, np.arange(len(source_nm)))
        left = np.minimum(at.astype(np.int64), len(source_nm) - 2)
        cell = np.arange(len(at)) // (width * samples) * len(source_nm) + left
        firsts = np.flatnonzero(np.diff(cell, prepend=-1))  # merged first, to sort far fewer
        right, cell = np.add.reduceat(at - left, firsts), cell[firsts]
        cells, term = np.unique(np.r_[cell, cell + 1], return_inverse=True)
        shares = np.r_[np.diff(firsts, append=len(at)) - right, right]

        self._index = order[cells % len(source_nm)]
        self._weight = (np.bincount(term, shares) / (width * samples)).astype(np.float32)
        self._starts = np.searchsorted(cells // len(source_nm), np.arange(len(to_nm) // width))

    def __call__(self, counts: Floats) -> Floats:
        terms = counts.take(self._index, axis=-1)
        terms *= self._weight
        bins: Floats = np.add.reduceat(terms, self._starts, axis=-1)
        return bins
