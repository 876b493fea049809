"""Check a frame's axis against the lines that its estimated composition should show, and mend it.

A network answers whatever it is shown. On an axis that is off, its answer explains the peaks badly.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from orelight.arrays import Floats, quantile

MAX_SHIFT_NM = 3.6
_WINDOW_BINS = 160  # about the width of a narrow detector channel
_REACH = 3  # bins; each window is compared with its pattern at lags up to this
_CLEAR = 0.35  # a correlation above which a window's best lag is no accident
_SOUND = 0.5  # a fit above which the axis is nearly right, so that no search is needed
_STRONG = 0.7  # of the mean window's share of the lines
_MIN_GAIN = 0.04  # about what mending the weakest of the strong windows adds to the fit
_STEP_COST = 0.25  # the correlation that a change of shift between windows must gain

Estimator = Callable[[Floats], list[Floats]]


class Aligned(NamedTuple):
    """A row a frame. `fit` is the correlation of its lines with the expected ones."""

    features: Floats
    roots: Floats
    sigma: Floats
    fit: Floats
    worst: Floats  # the lowest correlation of any window with strong lines
    shifts_nm: Floats  # the shift that was undone in each window with strong lines


class Aligner:
    """`patterns` maps the roots of a composition to its lines, with nothing broad left in them."""

    def __init__(self, estimate: Estimator, patterns: Floats, widths_nm: Floats) -> None:
        self._estimate = estimate
        bins = patterns.shape[1]
        self._windows = max(round(bins / _WINDOW_BINS), 1)
        self._length = (bins - 2 * _REACH) // self._windows
        self._patterns = patterns[:, _REACH : _REACH + self._windows * self._length]
        self._bins = np.arange(bins)
        self._window_of_bin = ((self._bins - _REACH) // self._length).clip(0, self._windows - 1)
        reach = min(round(MAX_SHIFT_NM / quantile(widths_nm, 0.1)), 40)
        self._widths_nm = widths_nm[_REACH + self._length // 2 :: self._length][: self._windows]
        self._trials = np.arange(-reach, reach + 1, dtype=np.float32)
        self._ones = np.ones(self._length, np.float32)

    def __call__(self, features: Floats) -> Aligned:
        """`features` is a stack, and is overwritten where a shift is undone."""
        found, correlation = self._read(features)
        shifts = _peak_lags(correlation)
        lost = (found.fit < _SOUND) | (found.worst < _CLEAR)
        for row in lost.nonzero()[0].tolist():
            shifts[row] = self._search(features[row])
        if np.count_nonzero(shifts):
            rows = np.flatnonzero(shifts.any(axis=1))
            moved = self._read(self._shifted(features[rows], shifts[rows]), shifts[rows])[0]
            # A search tries so many shifts that it always finds one a little better.
            better = moved.fit > found.fit[rows] + _MIN_GAIN * lost[rows]
            for column, values in zip(found, moved, strict=True):
                column[rows[better]] = values[better]
        return found

    def _read(self, features: Floats, shifts: Floats | float = 0.0) -> tuple[Aligned, Floats]:
        roots, sigma = self._estimate(features)
        correlation, weight = self._match(features, roots)
        unshifted, strong = correlation[..., _REACH], weight > _STRONG / self._windows
        fit, worst = (
            np.vecdot(unshifted, weight),
            np.minimum.reduce(np.where(strong, unshifted, 1), 1),
        )
        shifts_nm = strong * self._widths_nm * shifts
        return Aligned(features, roots, sigma, fit, worst, shifts_nm), correlation

    def _match(self, features: Floats, roots: Floats) -> tuple[Floats, Floats]:
        """Each window's correlation with the expected lines by lag, and its share of the lines.

        The features are squared again, so that lines count for far more than noise does.
        """
        light = np.square(features, order="C")
        frames, size = len(light), light.itemsize
        expected = (roots @ self._patterns).reshape(frames, self._windows, self._length)
        shape = frames, self._windows, 2 * _REACH + 1, self._length
        strides = light.strides[0], self._length * size, size, size
        lagged: Floats = np.ndarray(shape, light.dtype, light, 0, strides)
        seen = lagged[:, :, _REACH]
        spread = np.abs(np.vecdot(seen, seen) - np.vecdot(seen, self._ones) ** 2 / self._length)
        scale = np.sqrt(spread * np.vecdot(expected, expected)) + 1e-6
        correlation = np.vecdot(lagged, expected[:, :, None]) / scale[..., None]
        return correlation, spread / (np.add.reduce(spread, 1)[:, None] + 1e-6)

    def _search(self, features: Floats) -> Floats:
        """Each window's shift, for a frame whose first estimate cannot be trusted.

        Every whole shift gets an estimate of its own. The Viterbi algorithm then finds the best
        path through them, in which neighbouring windows mostly agree, as those of one channel do.
        """
        trials = self._shifted(features[None], self._trials[:, None].repeat(self._windows, axis=1))
        correlation, weight = self._match(trials, self._estimate(trials)[0])
        gains = correlation[..., _REACH] * weight / (weight + 0.2 / self._windows)
        steps = _STEP_COST * np.minimum(np.abs(self._trials[:, None] - self._trials) / 4, 1)
        best, paths = gains[:, 0], []
        for gain in gains.T[1:]:
            paths.append((best - steps).argmax(axis=1))
            best = (best - steps).max(axis=1) + gain
        path = [int(best.argmax())]
        for came_from in reversed(paths):
            path.append(came_from[path[-1]])
        shifts = self._trials[path[::-1]]
        rough = self._shifted(features[None], shifts[None])
        refined: Floats = shifts + _peak_lags(self._match(rough, self._estimate(rough)[0])[0])[0]
        return refined

    def _shifted(self, features: Floats, shifts: Floats) -> Floats:
        whole = np.floor(shifts)
        left = self._bins + whole.astype(np.intp)[:, self._window_of_bin]
        fraction = (shifts - whole)[:, self._window_of_bin]
        left.clip(0, len(self._bins) - 2, out=left)
        left += np.arange(len(features))[:, None] * len(self._bins)
        lower, upper = features.take(left), features.take(left + 1)
        shifted: Floats = lower + fraction * (upper - lower)
        return shifted


def _peak_lags(correlation: Floats) -> Floats:
    """Each window's best lag, to a fraction of a bin; 0 unless it is clear and over half a bin."""
    best = correlation.argmax(axis=2)
    moved = best != _REACH
    if not np.count_nonzero(moved) or not (moved := moved & (correlation.max(2) > _CLEAR)).any():
        return np.zeros(best.shape, np.float32)
    inner = best.clip(1, 2 * _REACH - 1)
    around = np.take_along_axis(correlation, inner[..., None] + [-1, 0, 1], axis=2)
    before, top, after = np.moveaxis(around, 2, 0)
    lags = inner - _REACH + 0.5 * (before - after) / np.minimum(before - 2 * top + after, -1e-9)
    return np.where(moved & (best == inner), lags, 0).astype(np.float32)
