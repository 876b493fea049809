"""Random-forest feature selection (RF-FS), and the balancing that may come before it."""

import warnings

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from orelight.arrays import Floats, Ints
from orelight_ground.recipe.tables import Selection

# A library with a spectrum or two a class looks to scikit-learn like a regression, in every tree.
warnings.filterwarnings("ignore", "The number of unique classes", UserWarning)


def importances(features: Floats, labels: Ints, settings: Selection, seed: int) -> Floats:
    """Each feature's mean decrease in impurity."""
    forest = RandomForestClassifier(
        settings.trees,
        max_samples=min(settings.frames_per_tree or len(labels), len(labels)),
        n_jobs=-1,
        random_state=seed,
    )
    importance: Floats = forest.fit(features, labels).feature_importances_
    return importance


def ranked(importance: Floats) -> Ints:
    """The most important first. Features that no tree used follow, the nearest to a line first."""
    nearby = np.convolve(importance, np.hanning(9), "same")
    return np.lexsort((-nearby, -importance))


def smote(features: Floats, labels: Ints, seed: int) -> tuple[Floats, Ints]:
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
