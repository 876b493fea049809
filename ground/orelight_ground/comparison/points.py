"""Frames as a classifier sees them. Whatever several settings need of them is worked out once."""

from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.ensemble import RandomForestClassifier

from orelight.arrays import Floats


class Points:
    """Products and distances are to the training frames, `known`: by default these very rows."""

    def __init__(self, features: Floats, known: Floats | None = None) -> None:
        self.features = features
        self.known = features if known is None else known
        self.forest: RandomForestClassifier | None = None  # the last one grown on these rows
        self._distances: dict[tuple[int, int], Floats] = {}

    @cached_property
    def products(self) -> Floats:
        products: Floats = self.features.astype(float) @ self.known.astype(float).T
        return products

    @cached_property
    def squared_distances(self) -> Floats:
        own, known = (np.square(x, dtype=float).sum(axis=1) for x in (self.features, self.known))
        squares: Floats = np.maximum(own[:, None] + known - 2 * self.products, 0)
        return squares

    def remoteness(self, exponent: int, columns: int) -> Floats:
        """Ordered as the Minkowski distance over the first columns is."""
        key = exponent, columns
        if key == (2, self.features.shape[1]):
            return self.squared_distances
        if key not in self._distances:
            own, known = self.features[:, :columns], self.known[:, :columns]
            self._distances = {key: cdist(own, known, "minkowski", p=exponent)}
        return self._distances[key]
