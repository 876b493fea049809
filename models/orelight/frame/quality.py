"""The quality check: is there a plasma in this frame, and is enough of it left to read?"""

import msgspec
import numpy as np

from orelight.arrays import Floats
from orelight.verdict import Shot

CLEAN = Shot()
FLAGGED = Shot(saturated=True)
NOT_FINITE = Shot("the frame holds values that are not finite")
NO_PLASMA = Shot("no plasma")
OVEREXPOSED = Shot("too much of the frame is saturated", saturated=True)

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
        top = counts.argmax()  # which finds a NaN too
        peak = float(counts[top])
        span = peak - float(bins[bins.argmin()])
        if not span < _WIDEST_SPAN:
            return NOT_FINITE
        level, later = peak - _FLAT_TOP * span, counts[top + 1 :]
        # Most frames reach their top only once, which is quicker to see than to count.
        again = len(later) > 0 and later[later.argmax()] >= level
        at_top = np.count_nonzero(counts >= level) if again else 1
        at_ceiling = self.ceiling is not None and peak >= self.ceiling
        noise = noise_level(bins)
        if at_top > self.max_saturated * len(counts) and (
            at_ceiling or span > _CLIPPED * noise > 0
        ):
            return OVEREXPOSED
        has_continuum = (
            self.min_continuum is not None and continuum_level(bins, noise) > self.min_continuum
        )
        if not (has_continuum or self.has_lines(bins, noise)):
            return NO_PLASMA
        return FLAGGED if at_ceiling or at_top >= _FLAT_TOP_PIXELS else CLEAN

    def has_lines(self, bins: Floats, noise: float) -> bool:
        """A line stands above the bins on both sides, which a step between channels does not."""
        reach = _LINE_REACH_BINS
        height = bins[reach:-reach] - np.maximum(bins[: -2 * reach], bins[2 * reach :])
        return bool(np.count_nonzero(height > self.min_line * noise) >= _LINE_BINS)


def noise_level(bins: Floats) -> float:
    """The noise in one bin, from the quietest steps between neighbours. Zero if all are equal."""
    stride = len(bins) // 512 + 1
    steps = np.abs(bins[1::stride] - bins[:-1:stride])
    steps.sort()
    # Clipped or padded stretches have no steps at all, and say nothing about noise.
    flat = int(steps.searchsorted(0, "right")) if steps[0] == 0 else 0
    if flat == len(steps):
        return 0.0
    return float(steps[flat + (len(steps) - flat) // 4]) / _QUARTILE_PER_SIGMA


def continuum_level(bins: Floats, noise: float) -> float:
    """The spread of the frame's levels over its noise: about 2.6 when there is only noise."""
    levels = np.sort(bins)
    tenth = len(levels) // 10
    return float(levels[-tenth - 1] - levels[tenth]) / noise if noise else 0.0
