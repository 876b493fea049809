"""Find hot and dead pixels, and mend them.

A spectrometer spreads every line over neighbouring pixels. So a pixel that departs from both its
neighbours, while they stay level with theirs, shows the detector or a cosmic ray, and not light.
"""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from orelight.arrays import Floats, Ints
from orelight.frame.noise import noise_level
from orelight.stacks import PerFrame, highest

SIGNIFICANT = 8.0  # times the noise
NOTICEABLE = 0.002  # of the frame's span, in one bin
_ABRUPT = {1: 6.0, 2: 15.0}  # by the pixels in a run: its step over the steps just outside it
_REACH = 8  # pixels on each side that show the local noise
_UNRESOLVED = 0.9  # of a line's light in two pixels; a line two pixels wide has about 0.77 there
_STRETCHES = 48
_SHORT = 4096  # pixels; with so few, each one matters and a close look is cheap
_AROUND = np.arange(-2, 3)[:, None]
# From five pixels in a row. All six are large only if the middle one stands up alone.
_LONE = np.array([[0, -1, 1, 0, 0], [6, -7, 1, 0, 0], [-6, 5, 1, 0, 0]], np.float32)
_LONE = np.vstack([_LONE, _LONE[:, ::-1]])


def bad_pixels(counts: Floats, widest: int = 1, noticeable: float = NOTICEABLE) -> Ints:
    """The hot and dead pixels of one frame, in runs of up to `widest`, which may be 1 or 2.

    There are none where the lines are too narrow to be told from them.
    """
    found = lone_pixels(counts, widest, noticeable)
    return found[:0] if len(found) and _has_unresolved_lines(mend(counts, found)) else found


def lone_pixels(counts: Floats, widest: int = 1, noticeable: float = NOTICEABLE) -> Ints:
    least = max(SIGNIFICANT * noise_level(counts), noticeable * float(np.ptp(counts)))
    steps = np.diff(np.pad(counts, _REACH + 2, "reflect"))
    floor = np.partition(counts, len(counts) // 50)[len(counts) // 50]
    found = []
    for width in range(1, widest + 1):
        first = np.flatnonzero(np.abs(steps[_REACH + 1 : -_REACH - 1 - width]) > least)
        around = sliding_window_view(steps, 2 * _REACH + width + 1)[first + 1]
        into, out_of = around[:, _REACH], around[:, _REACH + width]
        height = np.minimum(np.abs(into), np.abs(out_of))
        outside = np.abs(np.delete(around, range(_REACH, _REACH + width + 1), axis=1))
        beside = outside[:, _REACH - 1 : _REACH + 1].max(axis=1)
        rough = np.maximum(beside, 1.5 * np.sort(outside)[:, _REACH])
        lone = (into * np.sign(out_of) < 0) & (height > np.maximum(least, _ABRUPT[width] * rough))
        lone &= height > np.abs(into + out_of)  # the two neighbours are about level
        if width == 1:  # even on a line's flank, no light puts one pixel far below the dark level
            below = floor - counts[first]
            lone |= (below > least) & (height > 0.8 * below) & (into < 0) & (out_of > 0)
        found += [first[lone] + pixel for pixel in range(width)]
    return np.unique(np.concatenate(found))


def mend(counts: Floats, pixels: Ints) -> Floats:
    """A copy of a frame or a stack, with a straight line drawn across those pixels."""
    return Mender(pixels, counts.shape[-1])(counts)


class Mender:
    """Works out once from which good neighbours each bad pixel is interpolated."""

    def __init__(self, pixels: Ints, length: int) -> None:
        good = np.delete(np.arange(length), pixels)
        after = np.searchsorted(good, pixels)
        self._pixels = pixels
        self._left, self._right = good[np.maximum(after - 1, 0)], good.take(after, mode="clip")
        apart = np.maximum(self._right - self._left, 1)
        self._share = ((pixels - self._left) / apart).astype(np.float32)

    def __call__(self, counts: Floats) -> Floats:
        mended, left = counts.copy(), counts[..., self._left]
        mended[..., self._pixels] = left + self._share * (counts[..., self._right] - left)
        return mended


def summits(counts: Floats) -> Floats:
    """The five pixels round the top of each stretch of the axis (... x 5 x stretches).

    Looking only there for hot pixels and flat tops takes one pass over the frame.
    """
    length, starts = _stretches(counts.shape[-1])
    stretches = counts[..., : length * starts.shape[1]].reshape(*counts.shape[:-1], -1, length)
    at = stretches.argmax(axis=-1)[..., None, :] + starts
    if counts.ndim == 1:
        return np.asarray(counts.take(at, mode="wrap"))
    at %= counts.shape[1]
    at += (np.arange(len(counts)) * counts.shape[1])[:, None, None]
    return np.asarray(counts.take(at))


def tallest_spike(tops: Floats) -> PerFrame:
    """About how far the loneliest of a frame's `summits` stands above its neighbours."""
    return highest(np.minimum.reduce(_LONE @ tops, axis=-2))


@cache
def _stretches(pixels: int) -> tuple[int, Ints]:
    """A length that leaves few pixels over, and the offsets of each stretch's five pixels."""
    longest = 4 if pixels <= _SHORT else pixels // _STRETCHES
    length = min(range(longest, longest // 2, -1), key=lambda length: pixels % length)
    return length, _AROUND + length * np.arange(pixels // length)


def _has_unresolved_lines(counts: Floats) -> bool:
    """Whether the frame's peaks often fall within two pixels, as they do once it is binned."""
    around = sliding_window_view(counts, 5)
    around = around[(counts[2:-2] > counts[1:-3]) & (counts[2:-2] >= counts[3:-1])]
    light = around - around.min(axis=1, keepdims=True)
    light = light[light[:, 2] > max(2 * SIGNIFICANT * noise_level(counts), 0.05 * np.ptp(counts))]
    pair = light[:, 2] + np.maximum(light[:, 1], light[:, 3])
    beyond = np.where(light[:, 1] > light[:, 3], light[:, 0], light[:, 4])
    shares = pair / (light[:, 1:4].sum(axis=1) + beyond)
    return int(np.count_nonzero(shares > _UNRESOLVED)) > max(len(shares) / 3, 2)
