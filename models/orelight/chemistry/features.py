"""From a frame's bins to features that depend little on which spectrometer took it."""

import numpy as np

from orelight.arrays import Floats
from orelight.frame.preprocess import Lines

BLOCK_BINS = 8  # the level of the light is followed in blocks of this many bins
_SMOOTHING_BLOCKS = 3.0
_FLOOR = 0.15  # of the mean level, so that a dark stretch does not blow its noise up
_FLATTENING = 0.6  # at 1 no trace of the response would be left, nor of which lines are strong


class LineFeatures:
    """The square root of the light in lines, with most of the spectrometer's response taken out."""

    def __init__(self, lines: Lines, bins: int) -> None:
        self._lines = lines
        blocks = np.arange(bins // BLOCK_BINS)
        bell = np.exp(-0.5 * np.minimum(((blocks[:, None] - blocks) / _SMOOTHING_BLOCKS) ** 2, 60))
        self._smoothing = (bell / bell.sum(axis=0) / BLOCK_BINS).astype(np.float32)
        self._ones = np.ones(BLOCK_BINS, np.float32)

    def signal(self, bins: Floats) -> Floats:
        """The light in lines, with a mean of 1, for a frame or a stack."""
        return self._lines.isolate(bins, ())

    def __call__(self, bins: Floats) -> Floats:
        if bins.ndim == 2 and len(bins) == 1:  # a frame takes fewer calls than a stack of one
            return self(bins[0])[None]
        signal = self.signal(bins)
        sums = signal.reshape(-1, BLOCK_BINS).dot(self._ones).reshape(*signal.shape[:-1], -1)
        level = sums.dot(self._smoothing)
        level += _FLOOR
        level **= -_FLATTENING
        signal *= level.repeat(BLOCK_BINS, axis=-1)
        features: Floats = np.sqrt(signal, out=signal)
        return features


def sharpness(features: Floats) -> Floats:
    """For each frame of a stack, how much its light changes from bin to bin. Blurring lowers it."""
    light = features * features
    autocorrelation = np.vecdot(light[:, 1:], light[:, :-1]) / (np.vecdot(light, light) + 1e-30)
    return np.asarray(1 - autocorrelation)
