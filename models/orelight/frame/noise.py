"""A frame's noise, and how far its lines and its continuum stand above it."""

import numpy as np

from orelight.arrays import Floats
from orelight.stacks import PerFrame, any_frame, count_above, nonzero, per_frame, pick, where

LINE_REACH_BINS = 6
_QUARTILE_PER_SIGMA = 0.4506  # lower quartile of the step between two Gaussian samples
_MEDIAN_PER_SIGMA = 0.9539
_STRETCH_BINS = 48


def noise_level(bins: Floats) -> PerFrame:
    """The noise in one bin, from the quietest steps between neighbours. Zero if all are equal."""
    stride = bins.shape[-1] // 512 + 1
    steps = bins[..., 1::stride] - bins[..., :-1:stride]
    np.abs(steps, steps).sort()
    at = length = steps.shape[-1]
    at //= 4
    # Clipped or padded stretches have no steps at all, and say nothing about noise.
    if any_frame(pick(steps, 0) == 0):
        moving = count_above(steps, 0.0)
        at = length - moving + moving // 4 - (moving == 0)
    return pick(steps, at) / _QUARTILE_PER_SIGMA


def local_noise(bins: Floats) -> Floats:
    """The noise at each bin of one frame. It rises with the light, and falls where that clips."""
    steps = np.abs(np.diff(bins))
    length = min(_STRETCH_BINS, len(steps))
    stretches = np.resize(steps[::-1], -(-len(bins) // length) * length).reshape(-1, length)
    levels = np.pad(np.sort(stretches)[:, length // 2], 1, "edge")
    levels = np.maximum(np.maximum(levels[:-2], levels[2:]), levels[1:-1])
    noise: Floats = np.repeat(levels, length)[: len(bins)][::-1] / _MEDIAN_PER_SIGMA
    return noise


def line_heights(bins: Floats) -> Floats:
    """How far each inner bin stands above the bins on both sides, which a step does not."""
    reach = LINE_REACH_BINS
    sides = np.maximum(bins[..., : -2 * reach], bins[..., 2 * reach :])
    return np.subtract(bins[..., reach:-reach], sides, sides)


def continuum_level(bins: Floats, noise: PerFrame) -> PerFrame:
    """The spread of the frame's levels over its noise: about 2.6 when there is only noise."""
    levels = np.sort(bins)
    tenth = levels.shape[-1] // 10
    spread = per_frame(levels[..., -tenth - 1] - levels[..., tenth])
    return where(noise > 0, spread / nonzero(noise), 0.0)
