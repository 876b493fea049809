"""The compositions that stand for all the classes, and the kernel that likens one to them."""

from itertools import groupby

import numpy as np

from orelight.arrays import Floats, Ints
from orelight.bundle import ChemistryBundle
from orelight.chemistry.parts import Errors

TRACE = 0.005  # added to every share, so that a trace counts for less than its root would
_FEW = 12  # targets, for which one slow call is quicker than a fast one for each size of class


class Points:
    """Every class's points in one table, with classes of one size side by side.

    shares: points x elements.
    owners: each point's class.
    weights: each point's prior probability.
    """

    def __init__(self, bundle: ChemistryBundle) -> None:
        clouds, correction = bundle.clouds, bundle.correction
        roots = [cloud.roots.values() for cloud in clouds]
        for points, cloud in zip(roots, clouds, strict=True):
            if correction and cloud.examples:
                points[-cloud.examples :] = correction(points[-cloud.examples :])
        order = np.argsort([len(points) for points in roots], kind="stable")
        sizes = [len(roots[at]) for at in order]
        self.shares: Floats = np.vstack([roots[at] for at in order]) ** 2
        self.owners: Ints = np.repeat(order, sizes)
        weights = np.concatenate([clouds[at].weights for at in order])
        self.weights: Floats = (weights / weights.sum()).astype(np.float32)
        self._places = np.argsort(order)
        self._starts = np.cumsum([0, *sizes[:-1]])
        self._sizes = [(size, len(list(alike))) for size, alike in groupby(sizes)]

    def by_class(self, operation: np.ufunc, values: Floats) -> Floats:
        """Reduce points x columns to classes x columns."""
        reduced: Floats
        if values.shape[1] <= _FEW:
            reduced = operation.reduceat(values, self._starts)
        else:
            parts, first = [], 0
            for size, classes in self._sizes:
                alike = values[first : (first := first + size * classes)]
                parts.append(operation.reduce(alike.reshape(classes, size, -1), 1))
            reduced = np.concatenate(parts)
        return reduced.take(self._places, 0)


def kernel(spans: Floats, errors: Errors) -> Floats:
    """The Student-t kernel, from 1 + distance² / degrees, which it overwrites.

    It has a floor, so that it never underflows.
    """
    logs = np.log(spans, spans)
    logs *= -errors.exponent
    densities: Floats = np.exp(logs.clip(-69, np.inf, logs), logs)
    return densities
