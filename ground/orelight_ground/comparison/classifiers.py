"""The papers' nine classifiers. Each is fitted by a function that returns its scorer.

A scorer gives a row of scores a frame, which sum to 1. Only those of LR and RF are probabilities.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC, NuSVC
from sklearn.tree import DecisionTreeClassifier

from orelight.arrays import Floats, Ints
from orelight_ground.comparison.grids import Setting
from orelight_ground.training.selection import quietly

_MAX_SVM_STEPS = 100_000  # libsvm has no limit, and overlapping classes can keep it for hours


class Points:
    """Frames, with their cached products and distances to the training frames, `known`."""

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

    def distances(self, exponent: int, columns: int) -> Floats:
        """The Minkowski distances over the first `columns`, or their squares, which rank alike."""
        key = exponent, columns
        if key == (2, self.features.shape[1]):
            return self.squared_distances
        if key not in self._distances:
            own, known = self.features[:, :columns], self.known[:, :columns]
            self._distances = {key: cdist(own, known, "minkowski", p=exponent)}
        return self._distances[key]


Scorer = Callable[[Points], Floats]


@quietly()
def fit(classifier: str, setting: Setting, train: Points, labels: Ints, seed: int) -> Scorer:
    """The setting must be feasible, and every class up to the largest label must have a frame."""
    return CLASSIFIERS[classifier](train, labels, seed, **dict(setting))


def _tree(train: Points, labels: Ints, seed: int, max_features: float | str) -> Scorer:
    return _fitted(
        DecisionTreeClassifier(max_features=max_features, random_state=seed), train, labels
    )


def _forest(
    train: Points, labels: Ints, seed: int, max_features: float | str, trees: int
) -> Scorer:
    """A larger forest reuses the last one's trees, since the same seed would grow the same ones."""
    forest = train.forest
    if forest is None or forest.max_features != max_features or forest.n_estimators >= trees:
        forest = RandomForestClassifier(
            max_features=max_features, random_state=seed, warm_start=True
        )
    train.forest = forest.set_params(n_estimators=trees)
    return _fitted(forest, train, labels)


def _logistic(train: Points, labels: Ints, seed: int, penalty: str, c: float) -> Scorer:
    if penalty == "l2":
        return _fitted(LogisticRegression(C=c, max_iter=200, tol=1e-3), train, labels)
    sparse = LogisticRegression(C=c, l1_ratio=1, solver="liblinear", tol=1e-3, random_state=seed)
    return _fitted(OneVsRestClassifier(sparse), train, labels)


def _perceptron(train: Points, labels: Ints, seed: int, neurons: int, **options: str) -> Scorer:
    return _fitted(MLPClassifier((neurons,), random_state=seed, **options), train, labels)


def _svm(train: Points, labels: Ints, seed: int, kernel: str, c: float) -> Scorer:
    gamma = 1 / (train.features.shape[1] * float(train.features.var(dtype=float)) or 1)
    return _machine(SVC(C=c), partial(_kernel, kernel, gamma), train, labels)


def _nu_svm(train: Points, labels: Ints, seed: int, gamma: float, nu: float) -> Scorer:
    try:
        return _machine(NuSVC(nu=nu), partial(_kernel, "rbf", gamma), train, labels)
    except ValueError:  # two classes overlap so far that this nu leaves them no margin
        return lambda points: np.zeros((len(points.features), labels.max() + 1))


def _neighbours(
    train: Points, labels: Ints, seed: int, neighbours: int, exponent: int = 2, components: int = 0
) -> Scorer:
    votes = 1 + 1e-3 * 0.5 ** np.arange(neighbours)  # a tie goes to the nearer neighbour

    def score(points: Points) -> Floats:
        distances = points.distances(exponent, components or train.features.shape[1])
        nearest = np.argsort(distances, axis=1)[:, :neighbours]
        shares: Floats = votes @ np.eye(labels.max() + 1)[labels[nearest]] / votes.sum()
        return shares

    return score


def _parzen(train: Points, labels: Ints, seed: int, spread: float, *, per_class: bool) -> Scorer:
    """A PNN compares the classes' mean kernels. A GRNN regresses on their indicators."""
    members = np.eye(labels.max() + 1)[labels]
    if per_class:
        members /= members.sum(axis=0)

    def score(points: Points) -> Floats:
        sums = softmax(points.squared_distances / (-2 * spread**2), axis=1) @ members
        shares: Floats = sums / sums.sum(axis=1, keepdims=True)
        return shares

    return score


def _fitted(estimator: Any, train: Points, labels: Ints) -> Scorer:
    estimator.fit(train.features, labels)
    return lambda points: estimator.predict_proba(points.features)


def _machine(machine: Any, kernel: Scorer, train: Points, labels: Ints) -> Scorer:
    """Fit an SVM on a precomputed kernel, which BLAS computes many times faster than libsvm."""
    machine.set_params(kernel="precomputed", max_iter=_MAX_SVM_STEPS).fit(kernel(train), labels)

    def score(points: Points) -> Floats:
        margins = machine.decision_function(kernel(points))
        shares: Floats = softmax(np.c_[-margins, margins] if margins.ndim == 1 else margins, axis=1)
        return shares

    return score


def _kernel(kind: str, gamma: float, points: Points) -> Floats:
    if kind == "linear":
        return points.products
    if kind == "rbf":
        bell: Floats = np.exp(-gamma * points.squared_distances)
        return bell
    scaled: Floats = gamma * points.products
    return scaled**3 if kind == "poly" else np.tanh(scaled)


CLASSIFIERS: dict[str, Callable[..., Scorer]] = {
    "DT": _tree,
    "RF": _forest,
    "SVM": _svm,
    "nu-SVM": _nu_svm,
    "kNN": _neighbours,
    "PNN": partial(_parzen, per_class=True),
    "GRNN": partial(_parzen, per_class=False),
    "MLP": _perceptron,
    "LR": _logistic,
}
