"""From an estimated composition to the probability of each class, and of mixtures of two."""

from typing import NamedTuple

import numpy as np

from orelight.arrays import Floats, Ints
from orelight.bundle import ChemistryBundle
from orelight.chemistry.parts import VOLATILES
from orelight.decision.mixture import Mixture
from orelight.decision.pooling import logistic

_TRACE = 0.005  # added to every share, so that a trace counts for less than its root would
_SEEN = 0.3  # the share at which an element's detection limit counts half as much
_MIXED = 0.6  # the prior odds of a mixture of two, against one class
_MIN_SHARE = 0.15
_PARTS_TRIED = 32
_PAIRS = np.array(np.tril_indices(_PARTS_TRIED, -1))[::-1]  # those of the first n parts lead
_SHARE_ERROR = 0.06


class Naming(NamedTuple):
    """A row a target."""

    likelihoods: Floats  # each class's, times its prior
    distances: Floats  # squared, to each class's nearest point, in error bars
    position: Floats
    precision: Floats


class Namer:
    """A kernel density classifier, whose kernel is each estimate's own error bars."""

    def __init__(self, bundle: ChemistryBundle) -> None:
        clouds, correction = bundle.clouds, bundle.correction
        self._errors = errors = bundle.errors
        # The network's own error bar is small wherever it sees nothing, even of an element that it
        # would hardly see, such as chlorine. So the detection limit is a part of the error too.
        self._hidden = (errors.detection * bundle.detection_limits) ** 2
        roots = [cloud.roots.values() for cloud in clouds]
        for points, cloud in zip(roots, clouds, strict=True):
            if correction and cloud.examples:
                points[-cloud.examples :] = correction(points[-cloud.examples :])
        sizes = [len(each) for each in roots]
        self._starts: Ints = np.cumsum([0, *sizes[:-1]])
        self._owners = np.repeat(np.arange(len(clouds)), sizes)
        self._shares: Floats = np.vstack(roots) ** 2
        self._by_element = np.ascontiguousarray(self._shares.T)
        weights = np.concatenate([cloud.weights for cloud in clouds])
        self._weights = (weights / weights.sum()).astype(np.float32)
        self._priors = np.add.reduceat(self._weights, self._starts)
        points = np.sqrt(self._shares + _TRACE)
        self._terms = np.ascontiguousarray(np.c_[points**2, -2 * points].T, np.float32)
        self._widening = np.ones(points.shape[1], np.float32)
        self._widening[-len(VOLATILES) :] = errors.oxygen**-2, errors.carbon**-2

        # Each class's mean, least and greatest share of each element.
        weighted = np.add.reduceat(self._shares * self._weights[:, None], self._starts)
        self.means: Floats = weighted / self._priors[:, None]
        self.least: Floats = np.minimum.reduceat(self._shares, self._starts)
        self.most: Floats = np.maximum.reduceat(self._shares, self._starts)

    def __call__(self, roots: Floats, sigma: Floats) -> Naming:
        errors, shares, variance = self._errors, roots * roots, sigma * sigma
        position = shares + _TRACE
        variance *= errors.scale**2 * (shares + variance) / (position + variance)
        variance += errors.relative**2 * shares + errors.floor**2
        variance += self._hidden * (_SEEN / (shares + _SEEN))
        precision = self._widening / variance
        own = np.vecdot(precision, position)
        np.sqrt(position, out=position)
        distances = np.concatenate((precision, precision * position), axis=1).dot(self._terms)
        distances += own[:, None]
        nearest = np.minimum.reduceat(distances, self._starts, axis=1)
        kernels = self._kernel(distances)
        kernels *= self._weights
        return Naming(np.add.reduceat(kernels, self._starts, axis=1), nearest, position, precision)

    def unmix(self, position: Floats, precision: Floats) -> tuple[Mixture, Floats] | None:
        """For one target: the likeliest pair of classes, and each class's likelihood as the larger
        part of any pair. A mixture's composition lies on the straight line between its parts."""
        # Only a point that the composition has room for can be a part. Each class offers its best.
        room = np.reciprocal((position + 1.5 * precision**-0.5) ** 2)
        excess = (self._by_element * room[:, None]).max(axis=0)
        least = np.minimum.reduceat(excess, self._starts)
        best = np.flatnonzero(excess == least[self._owners])
        best = best[np.argsort(excess[best] / self._priors[self._owners[best]] ** 0.15)]
        parts = best[excess[best] < 1 / _MIN_SHARE][:_PARTS_TRIED]
        shares, owners = self._shares[parts], self._owners[parts]
        a, b = _PAIRS[:, : len(parts) * (len(parts) - 1) // 2]
        base = shares.take(b, 0)
        between, offset = shares.take(a, 0) - base, position**2 - _TRACE - base
        weighted = between * (precision / position**2)
        share = np.vecdot(weighted, offset) / (np.vecdot(weighted, between) + 1e-9)
        # Two classes that lie within the error bars of each other are twins, not a mixture.
        points = np.sqrt(shares + _TRACE)
        apart = ((points.take(a, 0) - points.take(b, 0)) ** 2).dot(
            precision
        ) > self._errors.max_distance**2
        pairs = np.flatnonzero((abs(share - 0.5) <= 0.5 - _MIN_SHARE) & apart)
        if not len(pairs):
            return None
        a, b, share = owners[a[pairs]], b[pairs], share[pairs]
        mixed = np.sqrt(shares[b] + share[:, None] * between[pairs] + _TRACE)
        distances, b = ((mixed - position) ** 2).dot(precision), owners[b]
        likelihoods = _MIXED * self._priors[a] * self._priors[b] * self._kernel(distances.copy())
        lead = logistic((share - 0.5) / _SHARE_ERROR)
        leading = np.bincount(
            np.concatenate((a, b)), (np.array([lead, 1 - lead]) * likelihoods).ravel(), len(least)
        )
        top = int(likelihoods.argmax())
        first, second, larger = int(a[top]), int(b[top]), float(share[top])
        if larger < 0.5:
            first, second, larger = second, first, 1 - larger
        return Mixture(first, second, larger, float(distances[top]) ** 0.5), leading.astype(float)

    def _kernel(self, distances: Floats) -> Floats:
        """Overwrites the squared distances. They are capped, so that no kernel underflows."""
        distances *= 1 / self._errors.degrees
        distances += 1
        np.minimum(distances, 1e30 ** (1 / self._errors.exponent), out=distances)
        distances **= -self._errors.exponent
        return distances
