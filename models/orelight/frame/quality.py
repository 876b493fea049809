"""The quality check: is there a plasma in this frame, and is enough of it left to read?"""

import msgspec
import numpy as np

from orelight.arrays import Floats
from orelight.stacks import PerFrame, count_above, highest, lowest, nonzero, per_frame, pick, where
from orelight.verdict import Shot

CLEAN = Shot()
FLAGGED = Shot(saturated=True)
NOT_FINITE = Shot("the frame holds values that are not finite")
NO_PLASMA = Shot("no plasma")
OVEREXPOSED = Shot("too much of the frame is saturated", saturated=True)

_SHOTS = CLEAN, FLAGGED, NO_PLASMA, OVEREXPOSED, NOT_FINITE

_WIDEST_SPAN = 1e30  # wider would overflow float32 when summed, and is no count of light
_CLIPPED = 5  # times the noise; a coarsely digitised blank frame has a flat top too
_FLAT_TOP = 0.001  # of the span
_FLAT_TOP_PIXELS = 4
_LINE_REACH_BINS = 6
_LINE_BINS = 4  # more than a cosmic ray or a hot pixel lights
_QUARTILE_PER_SIGMA = 0.4506  # lower quartile of the step between two Gaussian samples


class QualityCheck(msgspec.Struct, frozen=True):
    """Limits are in units of the frame's own noise, so the unit of the counts does not matter.

    min_line: how far lines must stand above their surroundings.
    min_continuum: how bright a bare continuum must be; None where plasma always shows lines.
    ceiling: the count at which the library's detector starts to saturate, if it showed one.
    max_saturated: the share of pixels at the top beyond which too little is left.
    """

    min_line: float = 12.0
    min_continuum: float | None = msgspec.field(default=None, name="min_glow")
    ceiling: float | None = None
    max_saturated: float = 0.1

    def check(self, counts: Floats, bins: Floats) -> Shot:
        """Judge one frame, given as float32 counts and as the model's bins."""
        return self.check_each(counts, bins)[0]

    def check_each(self, counts: Floats, bins: Floats) -> list[Shot]:
        """Judge a frame, or each of a stack."""
        peak = highest(counts)
        span = peak - lowest(bins)
        at_top = count_above(counts, peak - _FLAT_TOP * span)
        at_ceiling = self.ceiling is not None and peak >= self.ceiling
        noise = noise_level(bins)
        clipped = at_ceiling | ((span > _CLIPPED * noise) & (noise > 0))
        lit = self.has_lines(bins, noise)
        if self.min_continuum is not None:
            lit |= continuum_level(bins, noise) > self.min_continuum
        at_top = where(span > 0, at_top, counts.shape[-1])
        code = where(lit, 1 * (at_ceiling | (at_top >= _FLAT_TOP_PIXELS)), 2)
        code = where(clipped & (at_top > self.max_saturated * counts.shape[-1]), 3, code)
        code = where(span < _WIDEST_SPAN, code, 4)
        return [_SHOTS[code]] if counts.ndim == 1 else [_SHOTS[each] for each in code.tolist()]

    def has_lines(self, bins: Floats, noise: PerFrame) -> PerFrame:
        """A line stands above the bins on both sides, which a step between channels does not."""
        reach = _LINE_REACH_BINS
        sides = np.maximum(bins[..., : -2 * reach], bins[..., 2 * reach :])
        return count_above(bins[..., reach:-reach] - sides, self.min_line * noise) >= _LINE_BINS


def noise_level(bins: Floats) -> PerFrame:
    """The noise in one bin, from the quietest steps between neighbours. Zero if all are equal."""
    stride = bins.shape[-1] // 512 + 1
    steps = np.abs(bins[..., 1::stride] - bins[..., :-1:stride])
    steps.sort()
    # Clipped or padded stretches have no steps at all, and say nothing about noise.
    last, moving = steps.shape[-1] - 1, count_above(steps, 0.0)
    return (
        pick(steps, where(moving > 0, last + 1 - moving + moving // 4, last)) / _QUARTILE_PER_SIGMA
    )


def continuum_level(bins: Floats, noise: PerFrame) -> PerFrame:
    """The spread of the frame's levels over its noise: about 2.6 when there is only noise."""
    levels = np.sort(bins)
    tenth = levels.shape[-1] // 10
    spread = per_frame(levels[..., -tenth - 1] - levels[..., tenth])
    return where(noise > 0, spread / nonzero(noise), 0.0)
