"""Each class's mean spectrum, and how a channel's drift is measured against it and undone."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated

import msgspec
import numpy as np

from orelight.arrays import Floats, Ints
from orelight.stacks import (
    PerFrame,
    any_frame,
    argmax,
    correlate,
    dot,
    larger,
    nonzero,
    pick,
    smaller,
    where,
)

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
        self._half = self._reach - self._limit
        fractions = np.arange(_STEPS_PER_BIN) / _STEPS_PER_BIN
        taps = np.arange(1 - self._half, 1 + self._half)
        self._kernels = list(_gaussian(taps - fractions[:, None], drift.smoothing_bins))

        lag, lines = self._limit + 1, lines_only(means.roots)
        self._patterns = []  # for each channel, a row a class
        for channel in channels:
            part = lines[:, channel][:, lag:-lag]
            part = part - part.mean(axis=1, keepdims=True)
            self._patterns.append(part / nonzero(np.linalg.norm(part, axis=1, keepdims=True)))

    def measure(self, root: Floats, light: PerFrame, like: PerFrame) -> Floats:
        """Each channel's shift in bins, from a signal's square root, its sum and its class."""
        shifts = np.empty((*root.shape[:-1], len(self._channels)))
        for at, (channel, patterns) in enumerate(zip(self._channels, self._patterns, strict=True)):
            shifts[..., at] = self._shift(root[..., channel], patterns[like], light)
        return shifts

    def undo(self, signal: Floats, shifts: Floats) -> Floats:
        reach, bins = self._reach, signal.shape[-1]
        padded = np.zeros((signal.size // bins, bins + 2 * reach), np.float32)
        padded[:, reach:-reach] = signal
        parts = []
        for row, own in enumerate(shifts.reshape(len(padded), -1).tolist()):
            for channel, shift in zip(self._channels, own, strict=True):
                whole, fraction = divmod(round(shift * _STEPS_PER_BIN), _STEPS_PER_BIN)
                first = channel.start + reach + whole - self._half + 1
                span = padded[row, first : channel.stop + reach + whole + self._half]
                parts.append(np.correlate(span, self._kernels[fraction]))
        return (parts[0] if len(parts) == 1 else np.concatenate(parts)).reshape(signal.shape)

    def _shift(self, root: Floats, pattern: Floats, light: PerFrame) -> PerFrame:
        match, bins, last = correlate(root, pattern), root.shape[-1], 2 * self._limit + 2
        at = argmax(match)
        best = pick(match, at)
        found = (best > 0) & (at > 0) & (at < last)
        weak = best * best * bins <= _SIGNIFICANT**2 * light  # a stronger match is no noise
        if any_frame(found & weak):
            steps = root[..., 1:] - root[..., :-1]
            noise = (dot(steps, steps) / (2 * (bins - 1))) ** 0.5
            found &= where(weak, best > _SIGNIFICANT * noise, True)
        at = where(found, at, 1)
        before, after = pick(match, at - 1), pick(match, at + 1)
        shift = at - self._limit - 1 + 0.5 * (before - after) / nonzero(before - 2 * best + after)
        return where(found, larger(smaller(shift, self._limit), -self._limit), 0.0)


def lines_only(roots: Floats) -> Floats:
    """Spectra less all that is broad, since only lines tell where a spectrum lies."""
    rows = np.atleast_2d(roots).take(np.arange(-12, roots.shape[-1] + 12), axis=1, mode="clip")
    return np.reshape([np.correlate(row, _LINES_ONLY) for row in rows], roots.shape)


def _gaussian(offsets: Floats, sigma: float) -> Floats:
    bell = np.exp(-0.5 * np.minimum((offsets / sigma) ** 2, 60))  # no slow subnormal numbers
    kernel: Floats = (bell / bell.sum(axis=-1, keepdims=True)).astype(np.float32)
    return kernel


_LINES_ONLY = _gaussian(np.arange(-12.0, 13.0), 0.7) - _gaussian(np.arange(-12.0, 13.0), 4.0)
