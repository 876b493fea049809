"""Each class's mean spectrum, and how a channel's drift is measured against it and undone."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated

import msgspec
import numpy as np

from orelight.arrays import Floats, Ints

_STEPS_PER_BIN = 64
_SIGNIFICANT = 4.0  # standard deviations of a match with pure noise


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


class Drift(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One Gaussian kernel both shifts and smooths, so the blur does not depend on the shift."""

    max_shift_bins: Annotated[int, msgspec.Meta(ge=0, le=50)] = 3
    smoothing_bins: Annotated[float, msgspec.Meta(ge=0.5, le=20)] = 0.7

    @property
    def reach_bins(self) -> int:
        """How many bins at either end of a frame a corrected shift can spoil."""
        return self.max_shift_bins + math.ceil(3.5 * self.smoothing_bins)


class Aligner:
    def __init__(self, drift: Drift, means: ClassMeans, channels: Sequence[slice]) -> None:
        self._limit, self._reach = drift.max_shift_bins, drift.reach_bins
        self._channels = channels
        self._margin = np.zeros(self._reach, dtype=np.float32)
        self._half = self._reach - self._limit
        fractions = np.arange(_STEPS_PER_BIN) / _STEPS_PER_BIN
        taps = np.arange(1 - self._half, 1 + self._half)
        self._kernels = list(_gaussian(taps - fractions[:, None], drift.smoothing_bins))

        # Only lines tell where a spectrum lies, so the patterns leave out all that is broad.
        near = np.arange(-12.0, 13.0)
        lines_only = _gaussian(near, 0.7) - _gaussian(near, 4.0)
        lag = self._limit + 1
        self._patterns = []
        for root in means.roots:
            lines = np.convolve(np.pad(root, 12, "edge"), lines_only, "valid")
            parts = [lines[channel][lag:-lag] for channel in channels]
            parts = [part - part.mean() for part in parts]
            self._patterns.append([part / (np.linalg.norm(part) or 1) for part in parts])

    def measure(self, root: Floats, light: float, like: int) -> list[float]:
        """Each channel's shift in bins, from a signal's square root, its sum and its class."""
        patterns = zip(self._channels, self._patterns[like], strict=True)
        return [self._shift(root[channel], pattern, light) for channel, pattern in patterns]

    def undo(self, signal: Floats, shifts: Sequence[float]) -> Floats:
        padded = np.concatenate((self._margin, signal, self._margin))
        parts = []
        for channel, shift in zip(self._channels, shifts, strict=True):
            whole, fraction = divmod(round(shift * _STEPS_PER_BIN), _STEPS_PER_BIN)
            centre = self._reach + whole
            span = padded[
                channel.start + centre - self._half + 1 : channel.stop + centre + self._half
            ]
            parts.append(np.correlate(span, self._kernels[fraction]))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _shift(self, root: Floats, pattern: Floats, light: float) -> float:
        match: list[float] = np.correlate(root, pattern).tolist()
        best = max(match)
        at = match.index(best)
        if best <= 0 or not 0 < at < len(match) - 1:
            return 0.0
        if best * best * len(root) <= _SIGNIFICANT**2 * light:  # a stronger match is no noise
            steps = root[1:] - root[:-1]
            if best <= _SIGNIFICANT * math.sqrt(float(steps.dot(steps)) / (2 * len(steps))):
                return 0.0
        before, after = match[at - 1], match[at + 1]
        shift = at - self._limit - 1 + 0.5 * (before - after) / (before - 2 * best + after)
        return max(-self._limit, min(self._limit, shift))


def _gaussian(offsets: Floats, sigma: float) -> Floats:
    bell = np.exp(-0.5 * np.minimum((offsets / sigma) ** 2, 60))  # no slow subnormal numbers
    kernel: Floats = (bell / bell.sum(axis=-1, keepdims=True)).astype(np.float32)
    return kernel
