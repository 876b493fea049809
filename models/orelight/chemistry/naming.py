"""From an estimated composition to the probability of each class."""

from typing import NamedTuple

import numpy as np

from orelight.arrays import Floats
from orelight.bundle import ChemistryBundle
from orelight.chemistry.parts import VOLATILES
from orelight.chemistry.points import TRACE, Points, kernel

_SEEN = 0.3  # the share at which an element's detection limit counts half as much


class Naming(NamedTuple):
    """A row a target."""

    likelihoods: Floats  # each class's, times its prior
    distances: Floats  # squared, to each class's nearest point, in error bars
    position: Floats
    precision: Floats


class Namer:
    """A kernel density classifier, whose kernel is each estimate's own error bars."""

    def __init__(self, bundle: ChemistryBundle) -> None:
        self._errors = errors = bundle.errors
        # The network's own error bar is small wherever it sees nothing, even of an element that it
        # would hardly see, such as chlorine. So the detection limit is a part of the error too.
        self._hidden = (errors.detection * bundle.detection_limits) ** 2
        self.points = points = Points(bundle)
        # The squared distance, expanded, is one product with these.
        roots = np.sqrt(points.shares + TRACE)
        terms = np.c_[roots**2, -2 * roots, np.ones(len(roots))] / errors.degrees
        self._terms = terms.astype(np.float32)
        self._weights = points.weights[:, None]
        self._widening = np.ones(roots.shape[1], np.float32)
        self._widening[-len(VOLATILES) :] = errors.oxygen**-2, errors.carbon**-2

        # Each class's mean, least and greatest share of each element.
        weighted = points.by_class(np.add, points.shares * self._weights)
        self.means = weighted / points.by_class(np.add, self._weights)
        self.least = points.by_class(np.minimum, points.shares)
        self.most = points.by_class(np.maximum, points.shares)

    def __call__(self, roots: Floats, sigma: Floats) -> Naming:
        errors, shares, variance = self._errors, roots * roots, sigma * sigma
        position = shares + TRACE
        variance *= errors.scale**2 * (shares + variance) / (position + variance)
        variance += errors.relative**2 * shares + errors.floor**2
        variance += self._hidden * (_SEEN / (shares + _SEEN))
        precision = self._widening / variance
        own = np.vecdot(precision, position)[:, None] + errors.degrees
        np.sqrt(position, out=position)
        spans = self._terms.dot(np.concatenate((precision, precision * position, own), axis=1).T)
        nearest = (self.points.by_class(np.minimum, spans).T - 1) * errors.degrees
        kernels = kernel(spans, errors)
        kernels *= self._weights
        likelihoods = self.points.by_class(np.add, kernels).T.astype(np.float64, order="C")
        return Naming(likelihoods, nearest, position, precision)
