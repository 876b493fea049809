"""Pool the frames of one target into one probability for each class."""

import math
from typing import NamedTuple

import msgspec
import numpy as np

from orelight.arrays import Floats


class Reading(NamedTuple):
    """What the classifier made of one usable frame."""

    probabilities: Floats
    embedding: Floats
    unexplained: float = 0.0  # emission where no class has any
    signal: Floats | None = None
    similarity: Floats | None = None  # the cosine similarity to each class's mean spectrum
    shifts_nm: list[float] = []  # noqa: RUF012

    def towards(self, new: "Reading", step: float) -> "Reading":
        """One step of a running mean over readings."""

        def moved(old: Floats | None, value: Floats | None) -> Floats | None:
            return None if old is None or value is None else old + step * (value - old)

        shifts = zip(self.shifts_nm, new.shifts_nm, strict=True)
        return new._replace(
            embedding=self.embedding + step * (new.embedding - self.embedding),
            signal=moved(self.signal, new.signal),
            similarity=moved(self.similarity, new.similarity),
            shifts_nm=[old + step * (nm - old) for old, nm in shifts],
        )


class Pooling(msgspec.Struct, frozen=True):
    """A logarithmic opinion pool, tempered by the design effect of correlated shots.

    sharpness: multiplies the evidence of one typical frame.
    correlation: between shots at a target; at 1, repeating a shot adds no certainty.
    falloff: how fast a frame's weight falls with its distance from the nearest class.
    floor: added to each probability, which bounds what one frame can say against a class.
    """

    sharpness: float = 1.0
    correlation: float = 1.0
    falloff: float = msgspec.field(default=0.0, name="distrust")
    floor: float = 1e-12

    def evidence(self, probabilities: Floats) -> Floats:
        evidence: Floats = np.log(probabilities + np.float64(self.floor))
        return evidence

    def weight(self, distance: Floats | float) -> Floats | float:
        return 1 / (1 + self.falloff * distance * distance)

    def gain(self, frames: Floats | int) -> Floats | float:
        """The factor on the weighted sum of that many frames' evidence."""
        return self.sharpness / (1 + (frames - 1) * self.correlation)


def pooled(scores: Floats, classes: int) -> tuple[Floats, float, float]:
    """The classes' probabilities, their entropy in nats, and the probability of the decoys.

    `scores` are log-probabilities up to a constant. Any after the first `classes` are decoys:
    things that the classifier was shown so that it knows what is none of its classes.
    """
    log_total = float(np.logaddexp.reduce(scores[:classes]))
    logs = scores[:classes] - log_total
    probabilities = np.exp(logs)
    decoys = 0.0
    if len(scores) > classes:
        decoys = logistic(float(np.logaddexp.reduce(scores[classes:])) - log_total)
    return probabilities, abs(float(probabilities.dot(logs))), decoys


def normalised(weights: Floats) -> tuple[Floats, float]:
    """Weights as probabilities, and their entropy in nats."""
    weights = weights + 1e-12
    weights /= math.fsum(weights.tolist())
    return weights, abs(float(weights.dot(np.log(weights))))


def logistic(log_odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(log_odds / 2)
