"""Find hot and dead pixels, and mend them.

A spectrometer spreads every line over neighbouring pixels. So a pixel that departs from both its
neighbours, while they stay level with theirs, shows the detector or a cosmic ray, and not light.
"""

import numpy as np

from orelight.arrays import Floats, Ints
from orelight.frame.noise import noise_level
from orelight.stacks import PerFrame, argmax, highest, larger, lowest, pick

SIGNIFICANT = 8.0  # times the noise
NOTICEABLE = 0.002  # of the frame's span, in one bin
_ABRUPT = {1: 6.0, 2: 15.0}  # by the pixels in a run: its step over the steps just outside it
_REACH = 8  # pixels on each side that show the local noise
_UNRESOLVED = 0.9  # of a line's light in two pixels; a line two pixels wide has about 0.77 there
_STRETCHES = 40
_SHORT = 4096  # pixels; with so few, each one matters and a close look is cheap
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
    if len(counts) <= 2 * _REACH:
        return np.arange(0)
    least = max(SIGNIFICANT * noise_level(counts), noticeable * (highest(counts) - lowest(counts)))
    sample = np.sort(counts[:: len(counts) // 1024 + 1])
    floor = sample[len(sample) // 50]
    padded = np.concatenate([counts[_REACH + 1 : 0 : -1], counts, counts[-2 : -_REACH - 3 : -1]])
    steps = padded[1:] - padded[:-1]
    sizes = np.abs(steps)
    entries = np.flatnonzero(sizes[_REACH : -_REACH - 1] > least) + _REACH
    found = []
    for width in range(1, widest + 1):
        at = entries[entries - _REACH + width <= len(counts)]
        into, out_of = steps[at], steps[at + width]
        height = np.minimum(sizes[at], sizes[at + width])
        level = height > np.maximum(least, np.abs(into + out_of))  # the two neighbours are alike
        lone = level & (height > _ABRUPT[width] * np.maximum(sizes[at - 1], sizes[at + width + 1]))
        outside = np.concatenate([np.arange(-_REACH, 0), np.arange(_REACH) + width + 1])
        rough = np.sort(sizes[at[lone, None] + outside])[:, _REACH]
        lone[lone] = height[lone] > 1.5 * _ABRUPT[width] * rough
        if width == 1:  # even on a line's flank, no light puts one pixel far below the dark level
            below = floor - padded[at + 1]
            lone |= (below > least) & (np.minimum(-into, out_of) > 0.8 * below)
        found += [at[lone] - _REACH + pixel for pixel in range(width)]
    return found[0] if widest == 1 else np.unique(np.concatenate(found))


def mend(counts: Floats, pixels: Ints) -> Floats:
    """A copy of a frame or a stack, with a straight line drawn across those ascending pixels."""
    return Mender(pixels, counts.shape[-1])(counts)


class Mender:
    """Works out once from which good neighbours each bad pixel is interpolated."""

    def __init__(self, pixels: Ints, length: int) -> None:
        # Pixels ascend, so those of one run are at a constant distance from their own index.
        run = pixels - np.arange(len(pixels))
        left = pixels[np.searchsorted(run, run)] - 1
        right = pixels[np.searchsorted(run, run, "right") - 1] + 1
        self._pixels = pixels
        self._left = np.where(left < 0, right, left)
        self._right = np.where(right < length, right, left)
        apart = np.maximum(self._right - self._left, 1)
        self._share = ((pixels - self._left) / apart).astype(np.float32)

    def __call__(self, counts: Floats) -> Floats:
        mended, left = counts.copy(), counts[..., self._left]
        mended[..., self._pixels] = left + self._share * (counts[..., self._right] - left)
        return mended


class Summits:
    """Finds the top of each stretch of a frame, and the two pixels on either side of it.

    That one pass over the pixels shows the frame's peak, its flat tops and its hot pixels.
    """

    def __init__(self, pixels: int) -> None:
        longest = 4 if pixels <= _SHORT else pixels // _STRETCHES
        length = min(range(longest, longest // 2, -1), key=lambda length: pixels % length)
        self._shape = pixels // length, length
        self._whole = pixels // length * length
        starts = np.r_[0 : self._whole : length, self._whole : pixels]  # the rest stand alone
        self._offsets = starts + np.arange(-2, 3)[:, None]

    def __call__(self, counts: Floats) -> Floats:
        """For a frame, 5 x stretches; for a stack, that for each frame."""
        if counts.ndim == 1:
            at = np.zeros(self._offsets.shape[1], np.intp)
            counts[: self._whole].reshape(self._shape).argmax(1, at[: self._shape[0]])
            tops: Floats = counts.take(self._offsets + at, None, None, "clip")
            return tops
        at = np.zeros((len(counts), self._offsets.shape[1]), np.intp)
        stretches = counts[:, : self._whole].reshape(-1, *self._shape)
        for frame, found in zip(stretches, at[:, : self._shape[0]], strict=True):
            frame.argmax(1, found)  # NumPy would copy a whole stack to search it
        around = self._offsets + at[:, None]
        around.clip(0, counts.shape[1] - 1, out=around)
        around += np.arange(0, counts.size, counts.shape[1])[:, None, None]
        return np.asarray(counts.take(around))


def peak_and_shoulder(tops: Floats) -> tuple[PerFrame, PerFrame]:
    """A frame's highest summit, or NaN if it holds one, and the higher of its neighbours."""
    middles = tops[..., 2, :]
    at = argmax(middles)
    return pick(middles, at), larger(pick(tops[..., 1, :], at), pick(tops[..., 3, :], at))


def tallest_spike(tops: Floats) -> PerFrame:
    """About how far the loneliest of a frame's summits stands above its neighbours."""
    return highest(np.minimum.reduce(_LONE.dot(tops) if tops.ndim == 2 else _LONE @ tops, -2))


def _has_unresolved_lines(counts: Floats) -> bool:
    """Whether the frame's peaks often fall within two pixels, as they do once it is binned."""
    floor = lowest(counts)
    least = max(2 * SIGNIFICANT * noise_level(counts), 0.05 * (highest(counts) - floor))
    inner = counts[2:-2]
    at = (
        np.flatnonzero((inner > floor + least) & (inner > counts[1:-3]) & (inner >= counts[3:-1]))
        + 2
    )
    around = counts[at + np.arange(-2, 3)[:, None]]
    light = (around - around.min(axis=0)).T
    light = light[light[:, 2] > least]
    pair = light[:, 2] + np.maximum(light[:, 1], light[:, 3])
    beyond = np.where(light[:, 1] > light[:, 3], light[:, 0], light[:, 4])
    shares = pair / (light[:, 1:4].sum(axis=1) + beyond)
    return int(np.count_nonzero(shares > _UNRESOLVED)) > max(len(shares) / 3, 2)
