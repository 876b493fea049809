"""Reduce a frame to the model's bins. It comes first, so that every later step is cheap."""

import math

import msgspec
import numpy as np

from orelight.arrays import Floats
from orelight.errors import AxisError

_GAP_IN_PIXELS = 5


class Binning(msgspec.Struct, frozen=True):
    """`bins` runs of `width` pixels each, from pixel `first` of the model's own axis."""

    first: int
    width: int
    bins: int
    min_coverage: float

    @property
    def pixels(self) -> slice:
        return slice(self.first, self.first + self.width * self.bins)

    def centres_nm(self, wavelength_nm: Floats) -> Floats:
        centres: Floats = wavelength_nm[self.pixels].reshape(self.bins, self.width).mean(axis=1)
        return centres


class OwnAxis:
    """Averages frames that are on the model's own axis, by one matrix product."""

    def __init__(self, binning: Binning, pixels: int) -> None:
        self.pixels = pixels
        self._used = binning.pixels
        self._mean = np.full(binning.width, 1 / binning.width, dtype=np.float32)

    def __call__(self, counts: Floats) -> Floats:
        if len(self._mean) == 1:
            return counts[self._used]
        bins: Floats = counts[self._used].reshape(-1, len(self._mean)).dot(self._mean)
        return bins


class OtherAxis:
    """Averages frames from another axis, by a sparse product that is worked out once.

    Gaps between channels are bridged by a straight line, which holds no emission lines.
    """

    def __init__(self, binning: Binning, own_nm: Floats, other_nm: Floats) -> None:
        self.pixels = len(other_nm)
        source_nm, order = np.unique(other_nm, return_index=True)
        _check_suits(source_nm, own_nm, binning)

        # Sample each of our pixels often enough that no pixel of a finer axis is skipped.
        ratio = np.median(np.diff(own_nm)) / np.percentile(np.diff(source_nm), 10)
        samples = 1 if ratio < 1.2 else min(math.ceil(2 * ratio), 64)
        position = (
            binning.first
            - 0.5
            + (np.arange(binning.bins * binning.width * samples) + 0.5) / samples
        )
        sample_nm = np.interp(position, np.arange(len(own_nm)), own_nm)
        at = np.interp(sample_nm, source_nm, np.arange(len(source_nm)))
        left = np.minimum(at.astype(np.int64), len(source_nm) - 2)
        cell = np.arange(len(at)) // (binning.width * samples) * len(source_nm) + left
        firsts = np.flatnonzero(np.diff(cell, prepend=-1))  # merged first, to sort far fewer
        right, cell = np.add.reduceat(at - left, firsts), cell[firsts]
        cells, term = np.unique(np.r_[cell, cell + 1], return_inverse=True)
        shares = np.r_[np.diff(firsts, append=len(at)) - right, right]
        weight = np.bincount(term, shares) / (binning.width * samples)

        self._index = order[cells % len(source_nm)]
        self._weight = weight.astype(np.float32)
        self._starts = np.searchsorted(cells // len(source_nm), np.arange(binning.bins))

    def __call__(self, counts: Floats) -> Floats:
        terms = counts.take(self._index)
        terms *= self._weight
        bins: Floats = np.add.reduceat(terms, self._starts)
        return bins


def _check_suits(source_nm: Floats, own_nm: Floats, binning: Binning) -> None:
    centres_nm = binning.centres_nm(own_nm)
    bin_nm = float(np.median(np.diff(centres_nm)))
    needs = f"{centres_nm[0]:.0f}-{centres_nm[-1]:.0f} nm"
    covers = f"{source_nm[0]:.0f}-{source_nm[-1]:.0f} nm"
    advice = "Train one for this spectrometer: orelight train --help"

    within = (centres_nm > source_nm[0] - bin_nm) & (centres_nm < source_nm[-1] + bin_nm)
    if within.mean() < binning.min_coverage:
        raise AxisError(f"the spectrum covers {covers}, but the model needs {needs}.\n{advice}")
    step = np.diff(source_nm)
    spacing_nm = step[np.clip(np.searchsorted(source_nm, centres_nm) - 1, 0, len(step) - 1)]
    typical_nm = float(np.median(spacing_nm))
    pitch_nm = max(float(np.median(step)), bin_nm)
    covered = within & (spacing_nm < _GAP_IN_PIXELS * pitch_nm)
    if covered.mean() < binning.min_coverage:
        raise AxisError(
            f"the spectrum covers {covers} with gaps, which leave {covered.mean():.0%} of the "
            f"{needs} that the model needs.\n{advice}"
        )
    if typical_nm > 3 * bin_nm:
        raise AxisError(
            f"the spectrum has a point every {typical_nm:.2g} nm, which is too coarse: the model "
            f"needs one at least every {3 * bin_nm:.2g} nm.\n{advice}"
        )
