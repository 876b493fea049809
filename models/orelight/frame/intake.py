"""From raw counts to checked bins, for every kind of model and for training."""

import numpy as np

from orelight.arrays import Floats
from orelight.axis.binning import Binner
from orelight.frame.quality import QualityCheck
from orelight.stacks import blocks
from orelight.verdict import Shot


class Intake:
    """Takes in the frames of one axis, as counts of any real type."""

    def __init__(self, binner: Binner, quality: QualityCheck, bins: int) -> None:
        self.pixels = binner.pixels
        self._binner = binner
        self._quality = quality
        self._bins = bins

    def one(self, counts: Floats) -> tuple[Shot, Floats]:
        counts = np.ascontiguousarray(counts, np.float32)
        bins = self._binner(counts)
        return self._quality.check(counts, bins), bins

    def each(self, stack: Floats) -> tuple[list[Shot], Floats]:
        shots, bins = [], np.empty((len(stack), self._bins), np.float32)
        for block in blocks(len(stack), self.pixels):
            counts = np.ascontiguousarray(stack[block], np.float32)
            bins[block] = self._binner(counts)
            shots += self._quality.check_each(counts, bins[block])
        return shots, bins
