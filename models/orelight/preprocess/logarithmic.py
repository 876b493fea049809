"""The default: take out the dark level and the shot's brightness, then take logarithms."""

from collections.abc import Sequence
from functools import cache
from typing import Annotated

import msgspec
import numpy as np

from orelight.arrays import Floats

_Offset = Annotated[float, msgspec.Meta(gt=0)]


class Logarithmic(
    msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag_field="kind", tag="logarithmic"
):
    """Features are log(signal + offset), where the signal has a mean of 1.

    The bins take the `offsets` in turn. A line then appears at more than one compression, which
    lets a linear model undo saturation and self-absorption.
    """

    dark_quantile: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.05
    offsets: Annotated[tuple[_Offset, ...], msgspec.Meta(min_length=1)] = (0.05, 1.0)

    def isolate(self, bins: Floats, channels: Sequence[slice]) -> Floats:
        signal = np.empty_like(bins)
        for channel in channels:
            part = bins[channel]
            levels = part[:: len(part) // 1025 + 1].copy()
            levels.sort()
            np.subtract(part, levels[int(self.dark_quantile * len(levels))], out=signal[channel])
        np.maximum(signal, 0, out=signal)
        signal *= len(signal) / (float(np.add.reduce(signal)) or 1.0)
        return signal

    def compress(self, signal: Floats) -> Floats:
        features: Floats = np.log(signal + _in_turn(self.offsets, len(signal)))
        return features


@cache
def _in_turn(offsets: tuple[float, ...], bins: int) -> Floats:
    return np.resize(np.array(offsets, dtype=np.float32), bins)
