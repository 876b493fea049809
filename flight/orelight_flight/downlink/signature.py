"""How alike two spectra are, judged by their lines alone and not by any model's classes."""

import numpy as np

from orelight.arrays import Floats
from orelight.axis.binning import Binning, OwnAxis
from orelight.frame.preprocess import Lines
from orelight.model import Model

_MAX_BINS = 2048
_LINES = Lines(widest_bins=25)
# Shots at one alloy differ by about the first, and specimens of a mineral by under the second.
_SPACING_LIMITS = (0.003, 0.12)


def signature(counts: Floats) -> Floats:
    """A unit vector. One minus the dot product of two is their distance, from 0 to 1."""
    width = -(-len(counts) // _MAX_BINS)
    binner = OwnAxis(Binning(0, width, len(counts) // width, 1.0), len(counts))
    roots = np.sqrt(_LINES.isolate(binner(counts.astype(np.float32)), []))
    return roots / (float(np.linalg.norm(roots)) or 1.0)


def class_spacing(model: Model) -> float:
    """The distance that makes two spectra different things, for those who trained this model.

    It is small among brasses and large among minerals. The square of the classes' median distance
    is an empirical rule, which fits both and is not swayed by a pair of twins.
    """
    signatures = np.array([signature(model.class_mean(name)) for name in model.classes])
    distances = (1 - signatures @ signatures.T)[np.triu_indices(len(signatures), 1)]
    return float(np.clip(np.median(distances) ** 2, *_SPACING_LIMITS))
