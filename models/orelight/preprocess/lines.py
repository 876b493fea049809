"""For models that travel between spectrometers: keep the lines, and nothing under them."""

from collections.abc import Sequence
from typing import Annotated

import msgspec
import numpy as np

from orelight.arrays import Floats


class Lines(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag_field="kind", tag="lines"):
    """Features are the square root of the light in lines, which is scaled to a mean of 1.

    Whatever is broader than `widest_bins` is removed: dark level, continuum, steps between
    channels and bridged gaps alike, so none of them need be where they were in training.
    """

    widest_bins: Annotated[int, msgspec.Meta(ge=3, le=1000)] = 13

    def isolate(self, bins: Floats, channels: Sequence[slice]) -> Floats:
        # A morphological opening: the highest that a flat bar can be pushed up from below.
        reach = self.widest_bins - 1
        padded = np.empty(len(bins) + 2 * reach, bins.dtype)
        padded[:reach], padded[reach:-reach], padded[-reach:] = bins[0], bins, bins[-1]
        floor = _running(np.minimum, padded, self.widest_bins)
        signal: Floats = bins - _running(np.maximum, floor, self.widest_bins)
        signal *= len(signal) / (float(np.add.reduce(signal)) or 1.0)
        return signal

    def compress(self, signal: Floats) -> Floats:
        features: Floats = np.sqrt(signal)
        return features


def _running(extreme: np.ufunc, values: Floats, width: int) -> Floats:
    """The minimum or maximum of each run of `width` values, by doubling."""
    covered = 1
    while covered < width:
        step = min(covered, width - covered)
        values = extreme(values[:-step], values[step:])
        covered += step
    return values
