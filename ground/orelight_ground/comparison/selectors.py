"""The papers' three ways to reduce the features: PCA, a variance threshold (VT) and RF-FS."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.decomposition import PCA, KernelPCA

from orelight.arrays import Floats, Ints
from orelight_ground.recipe import Recipe
from orelight_ground.recipe.search import Selector
from orelight_ground.training.selection import TrainingFold

Transform = Callable[[Floats], Floats]


class Reduction(NamedTuple):
    transform: Transform  # of scaled features
    selected: tuple[Ints, Floats] | None = None  # RF-FS's columns and their importances


def reduction(fold: TrainingFold, selector: Selector, recipe: Recipe) -> Reduction:
    assert recipe.compare
    if selector == "PCA":
        return Reduction(principal_components(fold.table, recipe.compare.pca_variance)[0])
    if selector == "VT":  # on the spread before scaling, after which every variance is 1
        varied = fold.spread >= np.quantile(fold.spread, recipe.compare.vt_quantile)
        return Reduction(lambda scaled: scaled.compress(varied, axis=1))
    if selector == "RF-FS":
        columns, importance = fold.select(recipe.selection)
        return Reduction(lambda scaled: scaled.take(columns, axis=1), (columns, importance))
    return Reduction(lambda scaled: scaled)


def principal_components(table: Floats, share: float) -> tuple[Transform, Floats]:
    """A projection that keeps this share of the variance, and every component's share of it.

    With fewer frames than features, linear kernel PCA is the same projection and far quicker.
    """
    centre, unit = table.mean(axis=0), np.ptp(table) or 1  # squared counts can overflow float32
    wide = len(table) < table.shape[1]
    pca = KernelPCA(len(table), copy_X=False) if wide else PCA(svd_solver="covariance_eigh")
    with np.errstate(invalid="ignore"):  # identical frames have no variance to share
        pca.fit((table - centre) / unit)
    variances = np.maximum(pca.eigenvalues_ if wide else pca.explained_variance_, 1e-30)
    shares = variances / variances.sum()
    count = max(int(np.searchsorted(shares.cumsum(), share)) + 1, 2)
    return lambda rows: pca.transform((rows - centre) / unit)[:, :count] * unit, shares
