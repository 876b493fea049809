"""Rzecki et al. (2018): each spectrum is scaled on its own."""

from collections.abc import Sequence
from typing import Literal

import msgspec

from orelight.arrays import Floats


class Scaled(
    msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag_field="kind", tag="scaled"
):
    """Scale to the range [0, 1], or to a mean of 0 and a variance of 1."""

    to: Literal["unit_range", "unit_variance"] = "unit_variance"

    def isolate(self, bins: Floats, channels: Sequence[slice]) -> Floats:
        lifted = bins - bins.min()
        signal: Floats = lifted / (lifted.max() or 1)
        return signal

    def compress(self, signal: Floats) -> Floats:
        if self.to == "unit_range":
            return signal
        features: Floats = (signal - signal.mean()) / (signal.std() or 1)
        return features
