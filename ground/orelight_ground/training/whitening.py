"""The embedding: the few directions in which the classes differ, in units of their own scatter."""

import numpy as np

from orelight.arrays import Floats, Ints
from orelight.decision.novelty import Geometry


class Whitener:
    """One eigendecomposition of the within-class covariance serves every shrinkage."""

    def __init__(self, features: Floats, labels: Ints, weights: Floats) -> None:
        self._means = class_means(features, labels, weights)
        residuals = (features - self._means[labels]) * np.sqrt(weights)[:, None]
        covariance = (residuals.T @ residuals).astype(np.float64) / weights.sum()
        variances, self._axes = np.linalg.eigh(covariance)
        self._variances = np.maximum(variances, 0)
        # With one frame a class there is no scatter at all, and the classes' own spread stands in.
        self._typical = max(
            float(variances.mean()), 1e-6 * float(self._means.var(axis=0).mean()), 1e-30
        )

    def projection(self, shrinkage: float) -> Floats:
        """Features x (classes - 1)."""
        variances = (1 - shrinkage) * self._variances + shrinkage * self._typical
        whitening = self._axes / np.sqrt(variances)
        means = (self._means - self._means.mean(axis=0)) @ whitening
        directions = np.linalg.svd(means, full_matrices=False)[2][: len(means) - 1]
        return rounded(whitening @ directions.T)


def rounded(matrix: Floats) -> Floats:
    """As float32 with 11 significant bits, which compresses to what a bundle has room for."""
    mantissa, exponent = np.frexp(matrix)
    short: Floats = np.ldexp(mantissa.astype(np.float16).astype(np.float32), exponent)
    return short


def fit_geometry(
    embedding: Floats, labels: Ints, weights: Floats, classes: int, envelope: Floats | None
) -> Geometry:
    """A class far from its neighbours gets more room: little else could be mistaken for it.

    The radii scale with the embedding, so distances from different folds can be compared.
    """
    centres = class_means(embedding, labels, weights)
    squares = ((embedding - centres[labels]) ** 2).sum(axis=1)
    scatter = np.bincount(labels, weights * squares) / np.bincount(labels, weights)
    apart = ((centres[:, None] - centres) ** 2).sum(axis=2)
    room = np.sort(apart, axis=1)[:, 1] + scatter + 1e-12
    radii = (room * np.median(room)) ** 0.25
    return Geometry(centres[:classes], radii[:classes].astype(np.float32), envelope)


def class_means(values: Floats, labels: Ints, weights: Floats) -> Floats:
    rows = [labels == label for label in range(labels.max() + 1)]
    return np.array([weights[row] @ values[row] / weights[row].sum() for row in rows])
