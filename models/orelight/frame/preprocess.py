"""The ways to turn a frame's bins into features. A recipe names one by its `kind`.

Each has two steps, which keep the number of bins. `isolate(bins, channels)` leaves the emission,
still linear in light, so that drift and mixtures can be measured on it. `compress(signal)` turns
that into what the classifier reads. Both take a frame or a stack, and neither changes its argument.
"""

from collections.abc import Sequence
from typing import Annotated, Literal

import msgspec
import numpy as np

from orelight.arrays import Floats, repeated
from orelight.stacks import across, highest, lowest, nonzero, per_frame, total

_Offset = Annotated[float, msgspec.Meta(gt=0)]


class Logarithmic(
    msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag_field="kind", tag="logarithmic"
):
    """The default. Features are log(signal + offset), where the signal has a mean of 1.

    The bins take the `offsets` in turn. A line then appears at more than one compression, which
    lets a linear model undo saturation and self-absorption.
    """

    dark_quantile: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.05
    offsets: Annotated[tuple[_Offset, ...], msgspec.Meta(min_length=1)] = (0.05, 1.0)

    def isolate(self, bins: Floats, channels: Sequence[slice]) -> Floats:
        signal = np.empty_like(bins)
        for channel in channels:
            part = bins[..., channel]
            levels = part[..., :: part.shape[-1] // 513 + 1].copy()
            levels.sort()
            dark = levels[..., int(self.dark_quantile * levels.shape[-1]), None]
            np.subtract(part, dark, out=signal[..., channel])
        np.maximum(signal, repeated((0.0,), signal.shape[-1]), out=signal)
        return _to_unit_mean(signal)

    def compress(self, signal: Floats) -> Floats:
        lifted = signal + repeated(self.offsets, signal.shape[-1])
        features: Floats = np.log(lifted, lifted)
        return features


class Lines(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag_field="kind", tag="lines"):
    """For models that travel between spectrometers: the square root of the light in lines.

    Whatever is broader than `widest_bins` is removed: dark level, continuum, steps between
    channels and bridged gaps alike, so none of them need be where they were in training.
    """

    widest_bins: Annotated[int, msgspec.Meta(ge=3, le=1000)] = 13

    def isolate(self, bins: Floats, channels: Sequence[slice]) -> Floats:
        # A white top-hat: the bins less their morphological opening.
        reach = self.widest_bins - 1
        padded = np.empty((*bins.shape[:-1], bins.shape[-1] + 2 * reach), bins.dtype)
        padded[..., reach:-reach] = bins
        padded[..., :reach], padded[..., -reach:] = bins[..., :1], bins[..., -1:]
        # The padding keeps frames apart, so a stack can be opened as one long row.
        floor = _running(np.minimum, padded.ravel(), self.widest_bins)
        opened = _running(np.maximum, floor, self.widest_bins)
        if bins.ndim > 1:
            opened = np.ndarray(bins.shape, opened.dtype, opened, 0, padded.strides)
        return _to_unit_mean(bins - opened)

    def compress(self, signal: Floats) -> Floats:
        features: Floats = np.sqrt(signal)
        return features


def _to_unit_mean(signal: Floats) -> Floats:
    signal *= across(signal.shape[-1] / nonzero(total(signal)))
    return signal


def _running(extreme: np.ufunc, values: Floats, width: int) -> Floats:
    """The minimum or maximum of each run of `width` values, by doubling."""
    covered = 1
    while 2 * covered < width:
        values = extreme(values[:-covered], values[covered:])
        covered *= 2
    extremes: Floats = extreme(values[: covered - width], values[width - covered :])
    return extremes


_Depth = Annotated[int, msgspec.Meta(ge=1, le=20)]


class Wavelet(
    msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag_field="kind", tag="wavelet"
):
    """Saeidfirozeh et al. (2026): wavelet denoising, then a wavelet baseline.

    The paper gives no depths. Ours are cut to what a short frame allows.

    baseline_knots: the fewest coefficients that the baseline keeps, to follow the continuum.
    threshold: the soft threshold in counts. Training derives it from the library if it is None.
    """

    wavelet: Annotated[str, msgspec.Meta(pattern=r"^(db|sym|coif)[2-9]$")] = "db4"
    denoise_depth: _Depth = 4
    baseline_depth: _Depth = 8
    baseline_knots: Annotated[int, msgspec.Meta(ge=1)] = 32
    threshold: Annotated[float, msgspec.Meta(ge=0)] | None = None

    def isolate(self, bins: Floats, channels: Sequence[slice]) -> Floats:
        import pywt

        length = bins.shape[-1]
        deepest = pywt.dwt_max_level(length, self.wavelet)
        spectrum = np.array(bins)  # PyWavelets refuses a read-only buffer
        if self.threshold:  # a threshold of 0 would give 0/0
            rough, *details = pywt.wavedec(
                spectrum, self.wavelet, level=min(self.denoise_depth, deepest)
            )
            details = [pywt.threshold(detail, self.threshold, "soft") for detail in details]
            spectrum = pywt.waverec([rough, *details], self.wavelet)[..., :length]
        depth = min(self.baseline_depth, deepest, (length // self.baseline_knots).bit_length() - 1)
        rough, *details = pywt.wavedec(spectrum, self.wavelet, level=max(depth, 1))
        baseline = pywt.waverec([rough, *map(np.zeros_like, details)], self.wavelet)[..., :length]
        signal: Floats = np.maximum(spectrum - baseline, 0)
        return signal

    def compress(self, signal: Floats) -> Floats:
        return signal


class Scaled(
    msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag_field="kind", tag="scaled"
):
    """Rzecki et al. (2018): scale to the range [0, 1], or to a mean of 0 and a variance of 1."""

    to: Literal["unit_range", "unit_variance"] = "unit_variance"

    def isolate(self, bins: Floats, channels: Sequence[slice]) -> Floats:
        lifted = bins - across(lowest(bins))
        signal: Floats = lifted / across(nonzero(highest(lifted)))
        return signal

    def compress(self, signal: Floats) -> Floats:
        if self.to == "unit_range":
            return signal
        spread = across(nonzero(per_frame(signal.std(axis=-1))))
        features: Floats = (signal - signal.mean(axis=-1, keepdims=True)) / spread
        return features


Preprocess = Lines | Logarithmic | Scaled | Wavelet
