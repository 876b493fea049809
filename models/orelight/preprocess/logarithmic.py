"""The default: take out the dark level and the shot's brightness, then take logarithms."""

from collections.abc import Sequence
from typing import Annotated

import msgspec
import numpy as np

from orelight.arrays import Floats, repeated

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
            levels = part[:: len(part) // 513 + 1].copy()
            levels.sort()
            np.subtract(part, levels[int(self.dark_quantile * len(levels))], out=signal[channel])
        np.maximum(signal, repeated((0.0,), len(signal)), out=signal)
        signal *= len(signal) / (float(signal.dot(repeated((1.0,), len(signal)))) or 1.0)
        return signal

    def compress(self, signal: Floats) -> Floats:
        features: Floats = np.log(signal + repeated(self.offsets, len(signal)))
        return features
