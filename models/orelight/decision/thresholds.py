"""What training learnt, on held-out frames, about how far the classifier can be trusted."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from operator import attrgetter

import msgspec

from orelight.arrays import Floats
from orelight.decision.pooling import Pooling


class OperatingPoint(msgspec.Struct, frozen=True):
    """The limits that keep one error rate. No entropy is below a `max_entropy` of -1."""

    error_rate: float
    max_entropy: float
    candidate_mass: float


def operating_point(points: Sequence[OperatingPoint], error_rate: float) -> OperatingPoint:
    """That of the nearest calibrated rate that is no laxer."""
    at = bisect_right(points, error_rate, key=attrgetter("error_rate"))
    return points[at - 1] if at else OperatingPoint(error_rate, -1.0, 1.0)


def lowest_error_rate(points: Sequence[OperatingPoint]) -> float | None:
    """The lowest rate at which any target can be identified."""
    return next((point.error_rate for point in points if point.max_entropy >= 0), None)


class Thresholds(msgspec.Struct, frozen=True):
    """The settings of the decision.

    operating_points: by ascending error rate.
    novelty_limits: the distance that known classes stay within after 1, 2, ... usable frames.
    decoy_limit: the probability of the decoy classes, together, above which a target is unknown.
    patience: usable shots without progress after which a spot is exhausted.
    confusion: row i holds the mean probabilities of held-out frames of class i.
    caveat: why the limits are a cautious guess, if they are.
    twins: row i says how belief in class i is shared with the classes that it is confused with.
    unexplained_limit: the unexplained emission that known classes stay within.
    """

    pooling: Pooling
    operating_points: list[OperatingPoint] = msgspec.field(name="limits")
    novelty_limits: list[float]
    decoy_limit: float
    patience: int
    confusion: Floats = msgspec.field(name="lookalikes")
    caveat: str | None = None
    twins: Floats | None = None
    unexplained_limit: float = msgspec.field(default=math.inf, name="stray_limit")

    def operating_point(self, error_rate: float) -> OperatingPoint:
        return operating_point(self.operating_points, error_rate)

    def novelty_limit(self, frames: int) -> float:
        return self.novelty_limits[min(frames, len(self.novelty_limits)) - 1]
