"""Wavelength axes: checked, stored as a few knots, and split into detector channels."""

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from orelight.arrays import Floats, Ints, Mask
from orelight.errors import AxisError

MAX_PIXELS = 2_000_000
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
        if not 0 < self.pixel[-1] < MAX_PIXELS:
            raise AxisError(f"an axis may have at most {MAX_PIXELS:,} pixels")
        return np.interp(np.arange(self.pixel[-1] + 1), self.pixel, self.wavelength_nm)


def checked_axis(wavelength: ArrayLike) -> Floats:
    """Return a float64 copy of an axis that a caller gave, in any order."""
    try:
        axis = np.array(wavelength, dtype=np.float64)
    except (TypeError, ValueError):
        raise AxisError("the wavelengths must be numbers, in nm") from None
    if axis.ndim != 1 or not 2 <= len(axis) <= MAX_PIXELS:
        raise AxisError(f"the wavelengths must be one row of 2 to {MAX_PIXELS:,} values, in nm")
    if not np.isfinite(axis).all():
        raise AxisError("the wavelengths include values that are not finite")
    return axis


def is_gap(wavelength_nm: Floats) -> Mask:
    """For each step of an ascending axis, whether it leaves a stretch unseen."""
    steps_nm = np.diff(wavelength_nm)
    gap: Mask = steps_nm > 20 * np.median(steps_nm)
    return gap


def channel_boundaries(wavelength_nm: Floats) -> list[int]:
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


_SHORTEST_CHANNEL = 8


def ascending_pixels(wavelength_nm: Floats) -> Ints:
    """Choose the pixels, in order, that make a strictly ascending axis.

    Interleaving two detectors would make a comb of their different responses. So where channels
    overlap, each keeps the half nearer its own middle, and no count is altered.
    """
    if (np.diff(wavelength_nm) > 0).all():
        return np.arange(len(wavelength_nm))
    runs = _sweeps(wavelength_nm)
    if len(runs) * _SHORTEST_CHANNEL > len(wavelength_nm):  # shuffled rows, not channels
        return np.unique(wavelength_nm, return_index=True)[1]
    kept, *rest = sorted(runs, key=lambda run: (wavelength_nm[run[0]], -wavelength_nm[run[-1]]))
    for run in rest:
        old_nm, new_nm = wavelength_nm[kept], wavelength_nm[run]
        if new_nm[-1] > old_nm[-1]:
            seam_nm = (new_nm[0] + old_nm[-1]) / 2
            kept = np.concatenate([kept[old_nm <= seam_nm], run[new_nm > seam_nm]])
        else:  # one channel inside another: the finer one is the reason it was fitted
            below, above = kept[old_nm < new_nm[0]], kept[old_nm > new_nm[-1]]
            if len(below) + len(run) + len(above) > len(kept):
                kept = np.concatenate([below, run, above])
    return kept[np.unique(wavelength_nm[kept], return_index=True)[1]]


def _sweeps(wavelength_nm: Floats) -> list[Ints]:
    """Split the pixels wherever the axis turns back, and give each part in ascending order."""
    signs = np.sign(np.diff(wavelength_nm))
    moving = np.flatnonzero(signs)
    turns = moving[1:][signs[moving][1:] != signs[moving][:-1]]
    starts = [0]
    for turn in turns.tolist():
        if turn > starts[-1]:  # otherwise this is the first step of a new part
            starts.append(turn + 1)
    runs = np.split(np.arange(len(wavelength_nm)), starts[1:])
    return [run if wavelength_nm[run[0]] <= wavelength_nm[run[-1]] else run[::-1] for run in runs]
