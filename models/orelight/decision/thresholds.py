"""What training learnt, on held-out frames, about how far the classifier can be trusted."""

import math
from bisect import bisect_right

import msgspec
import numpy as np

from orelight.arrays import Floats, repeated


class Geometry(msgspec.Struct, frozen=True):
    """Where the classes lie in the embedding, and how much room each is given.

    envelope: for each feature, about the most that any class shows. The embedding ignores lines
        that no class has, and it is this that notices them.
    """

    centres: Floats
    radii: Floats
    envelope: Floats | None = None

    def stray(self, features: Floats) -> float:
        """How far one frame's features rise above the envelope, taken together."""
        if self.envelope is None:
            return 0.0
        excess = np.maximum(features, self.envelope)
        excess -= self.envelope
        return math.sqrt(excess.dot(excess))

    def distances(self, embedding: Floats) -> Floats:
        """The distance to each class, in units of its radius."""
        offsets = self.centres - embedding
        offsets *= offsets
        distances: Floats = np.sqrt(offsets.dot(repeated((1.0,), len(embedding)))) / self.radii
        return distances


class Pooling(msgspec.Struct, frozen=True):
    """How frames' log-probabilities add up.

    sharpness: multiplies the evidence of one typical frame.
    correlation: between shots at a target; at 1, repeating a shot adds no certainty.
    distrust: how fast a frame's weight falls with its distance from the nearest class.
    floor: added to each probability, which bounds what one frame can say against a class.
    """

    sharpness: float = 1.0
    correlation: float = 1.0
    distrust: float = 0.0
    floor: float = 1e-12

    def evidence(self, probabilities: Floats) -> Floats:
        evidence: Floats = np.log(probabilities + np.float64(self.floor))
        return evidence

    def weight(self, distance: Floats | float) -> Floats | float:
        return 1 / (1 + self.distrust * distance * distance)

    def gain(self, frames: Floats | int) -> Floats | float:
        """The factor on the weighted sum of that many frames' evidence."""
        return self.sharpness / (1 + (frames - 1) * self.correlation)


class Limits(msgspec.Struct, frozen=True):
    """The limits that keep one error rate. No entropy is below a `max_entropy` of -1."""

    error_rate: float
    max_entropy: float
    candidate_mass: float


class Calibration(msgspec.Struct, frozen=True):
    """limits: by ascending error rate.
    novelty_limits: the distance that known classes stay within after 1, 2, ... usable frames.
    decoy_limit: the probability of the decoy classes, together, above which a target is unknown.
    patience: usable shots without progress after which a spot is exhausted.
    lookalikes: row i holds the mean probabilities of held-out frames of class i.
    caveat: why the limits are a cautious guess, if they are.
    stray_limit: the `Geometry.stray` that known classes stay within.
    twins: row i says how belief in class i is shared with the classes that it is confused with.
    """

    pooling: Pooling
    limits: list[Limits]
    novelty_limits: list[float]
    decoy_limit: float
    patience: int
    lookalikes: Floats
    caveat: str | None = None
    twins: Floats | None = None
    stray_limit: float = math.inf

    def limits_for(self, error_rate: float) -> Limits:
        """Those of the nearest calibrated rate that is no laxer."""
        at = bisect_right(self.limits, error_rate, key=lambda limits: limits.error_rate)
        return self.limits[at - 1] if at else Limits(error_rate, -1.0, 1.0)

    def novelty_limit(self, frames: int) -> float:
        return self.novelty_limits[min(frames, len(self.novelty_limits)) - 1]
