"""A learnt hidden layer between feature selection and logistic regression.

Across many spectrometers no linear weighting of lines separates the classes, because a line's
meaning depends on the others. One ReLU layer learns that, given some thousands of frames.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.neural_network import MLPClassifier

from orelight.arrays import Floats, Ints
from orelight_ground.recipe.tables import Network
from orelight_ground.training.selection import quietly

_LEVELS = 31  # weights are quantised to six bits, which costs no accuracy and fits the uplink


@dataclass(frozen=True)
class HiddenLayer:
    """Each unit's weights are `levels` times its `step`."""

    levels: NDArray[np.int8]
    step: Floats
    bias: Floats

    def __call__(self, features: Floats) -> Floats:
        units: Floats = np.maximum(features @ (self.levels * self.step) + self.bias, 0)
        return units


def fit_hidden_layer(features: Floats, labels: Ints, settings: Network, seed: int) -> HiddenLayer:
    """`features` are centred."""
    scale = 2 * float(features.std(axis=0).mean()) or 1.0
    network = MLPClassifier(
        (settings.units,),
        alpha=settings.penalty,
        batch_size=min(200, len(labels)),
        max_iter=settings.passes,
        random_state=seed,
    )
    with quietly():
        network.fit(features / scale, labels)
    weights = network.coefs_[0] / scale
    step = np.maximum(np.abs(weights).max(axis=0) / _LEVELS, 1e-12).astype(np.float32)
    return HiddenLayer(np.rint(weights / step).astype(np.int8), step, network.intercepts_[0])
