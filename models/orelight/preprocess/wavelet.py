"""Saeidfirozeh et al. (2026): wavelet denoising, then a wavelet baseline."""

from collections.abc import Sequence
from typing import Annotated

import msgspec
import numpy as np

from orelight.arrays import Floats

_Depth = Annotated[int, msgspec.Meta(ge=1, le=20)]


class Wavelet(
    msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag_field="kind", tag="wavelet"
):
    """The paper gives no depths. Ours are cut to what a short frame allows.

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

        deepest = pywt.dwt_max_level(len(bins), self.wavelet)
        spectrum = np.array(bins)  # PyWavelets refuses a read-only buffer
        if self.threshold:  # a threshold of 0 would give 0/0
            rough, *details = pywt.wavedec(
                spectrum, self.wavelet, level=min(self.denoise_depth, deepest)
            )
            details = [pywt.threshold(detail, self.threshold, "soft") for detail in details]
            spectrum = pywt.waverec([rough, *details], self.wavelet)[: len(bins)]
        depth = min(
            self.baseline_depth, deepest, (len(bins) // self.baseline_knots).bit_length() - 1
        )
        rough, *details = pywt.wavedec(spectrum, self.wavelet, level=max(depth, 1))
        baseline = pywt.waverec([rough, *map(np.zeros_like, details)], self.wavelet)[: len(bins)]
        signal: Floats = np.maximum(spectrum - baseline, 0)
        return signal

    def compress(self, signal: Floats) -> Floats:
        return signal
