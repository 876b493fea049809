"""What is learnt from training frames before a classifier: scaling, SMOTE and feature selection."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning

from orelight.arrays import Floats, Ints, Mask
from orelight_ground.recipe.tables import Selection

_PARTITIONS = 3


@contextmanager
def quietly() -> Iterator[None]:
    """Silence two of scikit-learn's warnings that say nothing about the result.

    Iterations are capped on purpose, and a library with a spectrum or two a class is not the
    regression problem that scikit-learn suspects.
    """
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        warnings.filterwarnings("ignore", "The number of unique classes", UserWarning)
        yield


class TrainingFold:
    """Scales `features` in place. `table` and `labels` hold those frames, then any from SMOTE."""

    def __init__(
        self, features: Floats, labels: Ints, standardise: bool, smote: bool, seed: int
    ) -> None:
        self._seed = seed
        self.centre = features.mean(axis=0, dtype=np.float64).astype(np.float32)
        features -= self.centre
        self.spread = np.sqrt(np.einsum("ij,ij->j", features, features, dtype=float) / len(labels))
        self.scale = np.ones_like(self.centre)
        if standardise:
            self.scale[:] = 1 / np.where(self.spread > 1e-30, self.spread, 1)
            features *= self.scale
        self.table, self.labels = _smote(features, labels, seed) if smote else (features, labels)

    def scaled(self, features: Floats, columns: Ints | slice = slice(None)) -> Floats:
        """Scale other frames alike. `columns` says which features they hold."""
        scaled: Floats = (features - self.centre[columns]) * self.scale[columns]
        return scaled

    @quietly()
    def select(self, settings: Selection, among: Ints | slice = slice(None)) -> tuple[Ints, Floats]:
        """Random-forest feature selection (RF-FS): the best columns first, and their importances.

        Importance is the mean decrease in impurity. Columns that no tree used come last, ordered
        by how near they lie to important ones.
        """
        table, importances = self.table[:, among], []
        subsets = self._class_subsets(settings)
        for number, rows in enumerate(subsets):
            labels = self.labels[rows]
            forest = RandomForestClassifier(
                max(settings.trees // len(subsets), 1),
                max_samples=min(settings.frames_per_tree or len(labels), len(labels)),
                n_jobs=-1,
                random_state=(self._seed + number) % 2**32,
            )
            importances.append(forest.fit(table[rows], labels).feature_importances_)
        importance = np.mean(importances, axis=0)
        nearby = np.convolve(importance, np.hanning(9), "same")
        best = np.lexsort((-nearby, -importance))[: max(settings.features)]
        return np.arange(len(self.centre))[among][best], importance[best]

    def _class_subsets(self, settings: Selection) -> list[Mask | slice]:
        """The rows of each forest. Several random partitions let each class meet other rivals."""
        classes = np.unique(self.labels)
        parts = math.ceil(len(classes) / (settings.classes_per_tree or len(classes)))
        if parts == 1:
            return [slice(None)]
        rng = np.random.default_rng(self._seed)
        partitions = (np.array_split(rng.permutation(classes), parts) for _ in range(_PARTITIONS))
        return [np.isin(self.labels, part) for partition in partitions for part in partition]


@quietly()
def _smote(features: Floats, labels: Ints, seed: int) -> tuple[Floats, Ints]:
    """Fill each class of two or more frames up to the largest. The real frames stay first."""
    from imblearn.over_sampling import SMOTE

    present, sizes = np.unique(labels, return_counts=True)
    for neighbours in range(1, 6):  # a small class has fewer than the usual five
        short = (np.minimum(sizes - 1, 5) == neighbours) & (sizes < sizes.max())
        if short.any():
            wanted = dict.fromkeys(present[short].tolist(), int(sizes.max()))
            sampler = SMOTE(sampling_strategy=wanted, k_neighbors=neighbours, random_state=seed)
            features, labels = sampler.fit_resample(features, labels)
    return features, labels
