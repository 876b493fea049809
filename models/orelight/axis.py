"""Wavelength axes: checked, stored as a few knots, and split into detector channels."""

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from orelight.arrays import Floats
from orelight.errors import AxisError

MOST_PIXELS = 2_000_000
_KNOT_TOLERANCE_PIXELS = 0.05
_SEAM_WINDOW = 32
_NARROWEST_CHANNEL = 128


class Knots(msgspec.Struct, frozen=True):
    """An axis as straight segments, true to a twentieth of a pixel."""

    pixel: list[int]
    wavelength_nm: list[float]

    @classmethod
    def through(cls, wavelength_nm: Floats) -> "Knots":
        step = np.diff(wavelength_nm)
        tolerance = _KNOT_TOLERANCE_PIXELS * np.minimum(np.r_[step[0], step], np.r_[step, step[-1]])
        kept = {0, len(wavelength_nm) - 1}
        spans = [(0, len(wavelength_nm) - 1)]
        while spans:
            first, last = spans.pop()
            inside = slice(first, last + 1)
            line = np.linspace(wavelength_nm[first], wavelength_nm[last], last - first + 1)
            if (np.abs(line - wavelength_nm[inside]) > tolerance[inside]).any():
                middle = (first + last) // 2
                kept.add(middle)
                spans += [(first, middle), (middle, last)]
        pixel = sorted(kept)
        return cls(pixel, wavelength_nm[pixel].tolist())

    def expand(self) -> Floats:
        if not 0 < self.pixel[-1] < MOST_PIXELS:
            raise AxisError(f"an axis may have at most {MOST_PIXELS:,} pixels")
        return np.interp(np.arange(self.pixel[-1] + 1), self.pixel, self.wavelength_nm)


def checked_axis(wavelength: ArrayLike) -> Floats:
    """Return a float64 copy of an axis that a caller gave, in any order."""
    try:
        axis = np.array(wavelength, dtype=np.float64)
    except (TypeError, ValueError):
        raise AxisError("the wavelengths must be numbers, in nm") from None
    if axis.ndim != 1 or not 2 <= len(axis) <= MOST_PIXELS:
        raise AxisError(f"the wavelengths must be one row of 2 to {MOST_PIXELS:,} values, in nm")
    if not np.isfinite(axis).all():
        raise AxisError("the wavelengths include values that are not finite")
    return axis


def find_seams(wavelength_nm: Floats) -> list[int]:
    """The first pixel of each channel after the first: where the axis jumps or changes pitch."""
    step = np.diff(wavelength_nm)
    window = _SEAM_WINDOW
    if len(step) < 2 * _NARROWEST_CHANNEL:
        return []
    # Averaging over a window keeps an axis that was rounded for export from looking ragged.
    pitch = (wavelength_nm[window:] - wavelength_nm[:-window]) / window
    before, after, own = pitch[: -window - 1], pitch[window + 1 :], step[window:-window]
    change = np.abs(np.log(after / before))
    gap = own > 2.5 * np.maximum(before, after)
    strength = np.where(gap, 100 + own, change)
    strength[: _NARROWEST_CHANNEL - window] = strength[window - _NARROWEST_CHANNEL :] = 0
    seams = []
    while strength[best := int(strength.argmax())] > 0.05:
        seams.append(best + window + 1)
        strength[max(best - _NARROWEST_CHANNEL, 0) : best + _NARROWEST_CHANNEL] = 0
    return sorted(seams)
