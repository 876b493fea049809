"""Each class's mean spectrum, at a byte a bin. Drift, mixtures and plots are measured on them."""

from functools import cached_property

import msgspec
import numpy as np

from orelight.arrays import Floats, Ints


class ClassMeans(msgspec.Struct, frozen=True, dict=True):
    """`levels` (classes x bins) is the square root of the signal, from 0 to 255 at `peaks`."""

    levels: Ints
    peaks: list[float]

    @classmethod
    def of(cls, signals: Floats) -> "ClassMeans":
        peaks = np.maximum(signals.max(axis=1), 1e-30)
        levels = np.rint(255 * np.sqrt(np.maximum(signals, 0) / peaks[:, None]))
        return cls(levels.astype(np.uint8), peaks.tolist())

    @cached_property
    def signals(self) -> Floats:
        signals: Floats = (self.levels / 255) ** 2 * np.array(self.peaks)[:, None]
        return signals.astype(np.float32)

    @cached_property
    def roots(self) -> Floats:
        """Square roots of unit length: the dot product of two is their cosine similarity."""
        lengths = np.maximum(np.linalg.norm(self.levels, axis=1, keepdims=True), 1)
        roots: Floats = (self.levels / lengths).astype(np.float32)
        return roots
