"""Carry counts from one wavelength axis to another, for libraries and live frames alike."""

import math

import numpy as np

from orelight.arrays import Floats, Ints, quantile
from orelight.axis.channels import ascending_pixels, pixel_widths
from orelight.stacks import windows

_TILE = 8  # bins; small dense products are several times quicker than a sparse one


class Resampler:
    """A banded matrix that is worked out once, and then applied to frames (... x pixels).

    Each new pixel is the mean of the old spectrum across it, and each run of `width` new pixels is
    averaged into one bin. Gaps are bridged by a straight line, which holds no emission lines.
    """

    def __init__(self, from_nm: Floats, to_nm: Floats, width: int = 1) -> None:
        self.pixels = len(from_nm)
        order = ascending_pixels(from_nm)
        source_nm, widths_nm = from_nm[order], pixel_widths(to_nm)
        self.range_nm = float(source_nm[0]), float(source_nm[-1])
        pitch_nm = np.interp(to_nm, source_nm, pixel_widths(source_nm))
        self.pixels_per_bin = width * quantile(widths_nm / pitch_nm)

        # Sample each new pixel often enough that no pixel of a finer axis is skipped.
        ratio = quantile(widths_nm) / quantile(np.diff(source_nm), 0.1)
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

        weights = np.bincount(term, shares) / (width * samples)
        self._bins = len(to_nm) // width
        self._order = None if np.array_equal(order, np.arange(self.pixels)) else order
        self._tiles = _tiles(*np.divmod(cells, len(source_nm)), weights, len(source_nm))

    def __call__(self, counts: Floats) -> Floats:
        frames = counts.reshape(-1, self.pixels)
        if self._order is not None:
            frames = frames.take(self._order, axis=1)
        bins = np.empty((len(frames), -(-self._bins // _TILE), _TILE), np.float32)
        for places, starts, weights in self._tiles:
            runs = windows(frames, weights.shape[1])[:, starts]
            bins[:, places] = (runs.swapaxes(0, 1) @ weights).swapaxes(0, 1)
        return bins.reshape(*counts.shape[:-1], bins.shape[1] * _TILE)[..., : self._bins]


def _tiles(
    bins: Ints, pixels: Ints, weights: Floats, length: int
) -> list[tuple[Ints, Ints, Floats]]:
    """Cut a banded matrix into dense tiles of a few bins, grouped by how many pixels they span.

    Each group has its tiles' places, their first pixels, and weights (tiles x pixels x bins).
    """
    tile = bins // _TILE
    firsts = np.flatnonzero(np.diff(tile, prepend=-1))
    starts = np.minimum.reduceat(pixels, firsts)
    spans = np.maximum.reduceat(pixels, firsts) + 1 - starts
    sizes = np.log2(spans.max() / spans).astype(int)
    groups: list[tuple[Ints, Ints, Floats]] = []
    for size in np.flatnonzero(np.bincount(sizes)):
        places, own = np.flatnonzero(sizes == size), sizes[tile] == size
        span = spans[places].max()
        starts[places] = np.minimum(starts[places], length - span)
        dense = np.zeros((len(places), span, _TILE), np.float32)
        rows = np.searchsorted(places, tile[own])
        dense[rows, pixels[own] - starts[tile[own]], bins[own] % _TILE] = weights[own]
        groups.append((places, starts[places], dense))
    return groups
