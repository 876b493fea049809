"""From raw counts to mended, checked bins, for every kind of model and for training.

Is there a plasma in the frame, and is enough of it left to read? A few passes over a whole stack
show that most frames are plain plasmas. Only the rest are examined, one by one.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from orelight.arrays import Floats
from orelight.axis.binning import Binner
from orelight.frame import noise as levels
from orelight.frame import pixels, quality
from orelight.frame.light_sources import Fraunhofer, GasLines
from orelight.frame.quality import QualityCheck
from orelight.stacks import (
    PerFrame,
    argmax,
    argmin,
    blocks,
    count_above,
    highest,
    larger,
    pick,
    smaller,
    total,
)
from orelight.verdict import Shot

_BLOCK_PIXELS = 2**19  # so that the second pass over the counts finds them in the cache
_WIDEST_SPAN = 1e30  # wider would overflow float32 when summed, and is no count of light
_MIN_CHECKED = 32  # bins
_CLIPPED = 5  # times the noise; a coarsely digitised blank frame has a flat top too
_FLAT_TOP = 0.001  # of the span
_FLAT_TOP_PIXELS = 4
_LINE_BINS = 4  # more than a cosmic ray lights
_CONTRAST = 2.0  # the tallest line over the mean level, above which a frame is no continuum
_GLARE = 0.25  # the tallest line over the span, below which a continuum is no plasma's
_LOCAL_NOISE_SHARE = 0.6  # crowded lines inflate the local noise, so only this much of it counts


class _Signs(NamedTuple):
    """What the quick passes show of a frame, or of each in a stack."""

    peak: PerFrame
    floor: PerFrame
    noise: PerFrame
    has_lines: PerFrame
    low_contrast: PerFrame
    like_a_gas: PerFrame
    may_be_clipped: PerFrame
    may_have_bad_pixels: PerFrame

    def plain(self) -> PerFrame:
        doubt = self.low_contrast | self.like_a_gas | self.may_be_clipped | self.may_have_bad_pixels
        return (self.has_lines > doubt) & (self.peak - self.floor < _WIDEST_SPAN)


class Intake:
    """Takes in the frames of one axis, as counts of any real type.

    own_pixels: how many the model's own axis has. Another axis of as many is taken to be the same
        detector, calibrated anew, and so has the same bad pixels.
    """

    def __init__(
        self, binner: Binner, limits: QualityCheck, bins_nm: Floats, own_pixels: int
    ) -> None:
        self.pixels = binner.pixels
        self._binner = binner
        self._limits = limits
        self._bins = len(bins_nm)
        # The check skips the bins beyond the detector's ends, so that its edge is taken for no
        # line. Where bins are finer than pixels they share their noise, so it skips some of those.
        first, last = np.searchsorted(bins_nm, binner.range_nm).tolist()
        if last - first < _MIN_CHECKED:
            first, last = 0, self._bins
        step = min(math.ceil(0.65 / binner.pixels_per_bin), (last - first) // _MIN_CHECKED or 1)
        self._checked = slice(first, last, step)
        # Steps between those that remain still show less noise than there is, by this much.
        self._min_line = limits.min_line / min(step * binner.pixels_per_bin, 1)
        self._checked_nm = bins_nm[self._checked]
        self._pixels_per_bin = max(binner.pixels_per_bin, 1)
        reach = levels.LINE_REACH_BINS
        self._gases = GasLines(self._checked_nm[reach:-reach], limits.expected)
        self._summits = pixels.Summits(self.pixels)
        self._mend = None
        if limits.bad_pixels and self.pixels == own_pixels:
            self._mend = pixels.Mender(np.array(limits.bad_pixels), self.pixels)

    def one(self, counts: Floats) -> tuple[Shot, Floats]:
        counts = self._counts(counts)
        bins = self._binner(counts)
        signs = self._signs(self._summits(counts), bins)
        return (quality.CLEAN, bins) if signs.plain() else self._examine(counts, bins, signs)

    def each(self, stack: Floats) -> tuple[list[Shot], Floats]:
        bins = np.empty((len(stack), self._bins), np.float32)
        tops = []
        for block in blocks(len(stack), self.pixels, _BLOCK_PIXELS):
            counts = self._counts(stack[block])
            bins[block] = self._binner(counts)  # first, since it reads from memory fastest
            tops.append(self._summits(counts))
        signs = self._signs(np.concatenate(tops), bins)
        shots = [quality.CLEAN] * len(stack)
        rows = np.flatnonzero(~signs.plain())
        doubtful = map(_Signs, *(column[rows].tolist() for column in signs))
        for row, own in zip(rows.tolist(), doubtful, strict=True):
            shots[row], bins[row] = self._examine(self._counts(stack[row]), bins[row], own)
        return shots, bins

    def _counts(self, counts: Floats) -> Floats:
        counts = np.ascontiguousarray(counts, np.float32)
        return self._mend(counts) if self._mend else counts

    def _signs(self, tops: Floats, bins: Floats) -> _Signs:
        bins = bins[..., self._checked]
        limits, length, low = self._limits, bins.shape[-1], argmin(bins)
        peak, shoulder = pixels.peak_and_shoulder(tops)
        floor, noise = pick(bins, low), levels.noise_level(bins)
        heights, span, width = levels.line_heights(bins), peak - floor, self._pixels_per_bin
        tallest = argmax(heights)
        least = larger(pixels.SIGNIFICANT * width**0.5 * noise, pixels.NOTICEABLE * width * span)
        dip = smaller(pick(bins, low - 2), pick(bins, (low + 2) % length)) - floor
        return _Signs(
            peak,
            floor,
            noise,
            count_above(heights, self._min_line * noise) >= _LINE_BINS,
            pick(heights, tallest) < _CONTRAST * (total(bins) / length - floor),
            self._gases.could_lead(tallest),
            (shoulder >= peak - _FLAT_TOP * span) | (peak >= (limits.ceiling or math.inf)),
            (pixels.tallest_spike(tops) > least / 2) | (dip > larger(least / width, 6 * noise)),
        )

    def _examine(self, counts: Floats, bins: Floats, signs: _Signs) -> tuple[Shot, Floats]:
        if not signs.peak - signs.floor < _WIDEST_SPAN:
            return quality.NOT_FINITE, bins
        if signs.may_have_bad_pixels and self._limits.resolved:
            bad = pixels.bad_pixels(counts, noticeable=pixels.NOTICEABLE * self._pixels_per_bin)
            if len(bad):
                counts = pixels.mend(counts, bad)
                bins = self._binner(counts)
                signs = self._signs(self._summits(counts), bins)
                shot = self._judge(counts, bins, signs)
                return replace(shot, mended_pixels=tuple(bad.tolist())), bins
        return self._judge(counts, bins, signs), bins

    def _judge(self, counts: Floats, bins: Floats, signs: _Signs) -> Shot:
        limits = self._limits
        at_ceiling = signs.peak >= (limits.ceiling or math.inf)
        at_top = clipped_pixels(counts, signs.floor, signs.peak) if signs.may_be_clipped else 1
        swamped = at_top > limits.max_saturated * len(counts) and (
            at_ceiling or signs.peak - signs.floor > _CLIPPED * signs.noise > 0
        )
        doubt = signs.low_contrast or signs.like_a_gas or not signs.has_lines
        light = self._light(bins[self._checked], signs) if doubt else "plasma"
        if light not in ("plasma", "none"):
            return Shot(quality.OTHER_LIGHT + light, saturated=swamped, blank=True)
        if swamped:
            return quality.OVEREXPOSED
        if light == "none":
            return quality.NO_PLASMA
        if at_top < _FLAT_TOP_PIXELS:
            return quality.FLAGGED if at_ceiling else quality.CLEAN
        usual = limits.max_clipped is None or at_top <= limits.max_clipped * len(counts)
        return quality.FLAGGED if usual else quality.TOO_BRIGHT

    def _light(self, bins: Floats, signs: _Signs) -> str:
        """What lit the frame: "plasma", "none", or the name of another source."""
        limits, noise, has_lines = self._limits, signs.noise, signs.has_lines
        bare = limits.min_continuum
        heights, reach = levels.line_heights(bins), levels.LINE_REACH_BINS
        like_a_gas = signs.like_a_gas and self._gases.suspects(heights - self._min_line * noise)
        if has_lines and (signs.low_contrast or like_a_gas):
            local = _LOCAL_NOISE_SHARE * levels.local_noise(bins)[reach:-reach]
            significant = heights > self._min_line * np.maximum(local, noise)
            if like_a_gas and (gas := self._gases.source(heights, significant)):
                return gas
            if signs.low_contrast:
                has_lines = np.count_nonzero(significant) >= _LINE_BINS
                faint = highest(heights) < _GLARE * (highest(bins) - signs.floor)
                glare = faint and _slopes(bins, noise)
                if has_lines and glare and bare is None and quality.GLARE not in limits.expected:
                    return quality.GLARE
        if has_lines or (bare is not None and levels.continuum_level(bins, noise) > bare):
            sunlit = signs.low_contrast and self._fraunhofer.seen(bins, noise)
            return quality.SUNLIGHT if sunlit else "plasma"
        return quality.CONTINUUM if _slopes(bins, noise) else "none"

    @cached_property
    def _fraunhofer(self) -> Fraunhofer:
        return Fraunhofer(self._checked_nm)


def _slopes(bins: Floats, noise: float) -> bool:
    """A continuum slopes over much of the axis, unlike the steps between channels' dark levels."""
    apart = len(bins) // 40 + 1
    steep = np.abs(bins[apart:] - bins[:-apart]) > 4 * noise
    return noise > 0 and int(np.count_nonzero(steep[apart:] & steep[:-apart])) > len(bins) / 16


def clipped_pixels(counts: Floats, floor: float, peak: float | None = None) -> int:
    """How many of one frame's pixels share its top, given its lowest level."""
    peak = highest(counts) if peak is None else peak
    return int(np.count_nonzero(counts >= peak - _FLAT_TOP * (peak - floor)))
