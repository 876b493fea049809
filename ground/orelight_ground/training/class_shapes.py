"""Terms for logistic regression that let each class scatter in its own way.

One class may fade along a run while its neighbour stays put. A straight boundary halfway between
their centres then hands the faded frames to the neighbour.
"""

from dataclasses import dataclass

import numpy as np

from orelight.arrays import Floats, Ints
from orelight_ground.training.whitening import class_means, rounded

MAX_CLASSES = 40  # the terms grow with the cube of the number of classes
TAIL = 10.0  # degrees of freedom of a Student's t: faint frames stray far from every class
_OWN_SHARE = 0.9  # of a large class's covariance; the rest is the one that all classes share


@dataclass(frozen=True)
class ClassShapes:
    """The terms are log(TAIL + the squared Mahalanobis distance), one for each class."""

    whitening: Floats  # every class's own whitening matrix, side by side
    offset: Floats
    sums: Floats  # adds up each class's squares
    log_volumes: Floats

    def __call__(self, embedding: Floats) -> Floats:
        terms: Floats = np.log((embedding @ self.whitening + self.offset) ** 2 @ self.sums + TAIL)
        return terms

    def weights(self) -> Floats:
        """The logistic weights that are exact for such classes, with the intercepts last."""
        power = (TAIL + len(self.whitening)) / 2
        weights: Floats = np.c_[-power * np.eye(len(self.log_volumes)), -self.log_volumes]
        return weights


def fit_class_shapes(embedding: Floats, labels: Ints, weights: Floats) -> ClassShapes:
    centres = class_means(embedding, labels, weights).astype(np.float64)
    residuals = (embedding - centres[labels]) * np.sqrt(weights)[:, None]
    classes, size = centres.shape
    shared = residuals.T @ residuals / weights.sum() + 1e-6 * np.eye(size)
    matrices = []
    for label in range(classes):
        own, frames = residuals[labels == label], float(weights[labels == label].sum())
        share = _OWN_SHARE * frames / (frames + 2 * size)
        covariance = share * own.T @ own / frames + (1 - share) * shared
        matrices.append(rounded(np.triu(np.linalg.inv(np.linalg.cholesky(covariance)).T)))
    offsets = [-centre @ matrix for centre, matrix in zip(centres, matrices, strict=True)]
    return ClassShapes(
        np.hstack(matrices),
        np.concatenate(offsets).astype(np.float32),
        np.repeat(np.eye(classes, dtype=np.float32), size, axis=0),
        np.array([-np.log(matrix.diagonal()).sum() for matrix in matrices], dtype=np.float64),
    )
