"""What is learnt from a training fold before its classifier: scaling, SMOTE and selection."""

from dataclasses import dataclass

import numpy as np

from orelight.arrays import Floats, Ints
from orelight_ground.recipe import Recipe
from orelight_ground.recipe.search import Selector
from orelight_ground.training.selection import importances, ranked, smote


@dataclass(frozen=True)
class Reduction:
    """Keeps some columns, or projects onto some axes."""

    columns: Ints | slice
    importance: Floats | None = None
    axes: Floats | None = None

    def __call__(self, scaled: Floats) -> Floats:
        if self.axes is not None:
            return scaled @ self.axes
        return np.ascontiguousarray(scaled[:, self.columns])


class TrainingFold:
    """Takes over `features`. `table` and `labels` hold the real frames, then any from SMOTE."""

    def __init__(
        self, features: Floats, labels: Ints, recipe: Recipe, balance: bool, seed: int
    ) -> None:
        self._recipe, self._seed = recipe, seed
        self._centre = features.mean(axis=0, dtype=np.float64).astype(np.float32)
        features -= self._centre
        self._spread = np.sqrt(np.square(features, dtype=np.float64).mean(axis=0))
        self._scale = np.ones_like(self._centre)
        if recipe.prepare.standardise:
            self._scale[:] = 1 / np.where(self._spread > 1e-30, self._spread, 1)
            features *= self._scale
        self.table, self.labels = smote(features, labels, seed) if balance else (features, labels)

    def scaled(self, features: Floats) -> Floats:
        scaled: Floats = (features - self._centre) * self._scale
        return scaled

    def reduction(self, selector: Selector) -> Reduction:
        settings, selection = self._recipe.compare, self._recipe.selection
        assert settings
        if selector == "PCA":
            return Reduction(slice(None), axes=principal_axes(self.table, settings.pca_variance)[0])
        if selector == "VT":  # on the spread before scaling, after which every variance is 1
            least = np.quantile(self._spread, settings.vt_quantile)
            return Reduction(np.flatnonzero(self._spread >= least))
        if selector == "RF-FS":
            importance = importances(self.table, self.labels, selection, self._seed)
            best = ranked(importance)[: max(selection.features)]
            return Reduction(best, importance[best])
        return Reduction(slice(None))


def principal_axes(table: Floats, share: float) -> tuple[Floats, Floats]:
    """The fewest axes (two at least) that hold this share of the variance, and every axis's share.

    Only the smaller of the table's two Gram matrices is decomposed, which for a few hundred
    spectra of 47,693 pixels is far quicker than its SVD.
    """
    centred = table - table.mean(axis=0)
    centred /= np.abs(centred).max() or 1  # raw counts can overflow float32 when squared
    wide = len(table) < table.shape[1]
    variances, vectors = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    variances = np.maximum(variances[::-1], 1e-30)
    shares = variances / variances.sum()
    axes = vectors[:, ::-1][:, : max(int(np.searchsorted(shares.cumsum(), share)) + 1, 2)]
    if wide:
        axes = centred.T @ axes
        axes /= np.maximum(np.linalg.norm(axes, axis=0), 1e-30)
    return np.ascontiguousarray(axes), shares
