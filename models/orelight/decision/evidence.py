"""What a target's frames so far say of it: pooling, then novelty, then the test for a mixture."""

from typing import NamedTuple

from orelight.arrays import Floats
from orelight.decision.mixture import Mixture, Unmixer, mixture_weights, worth_unmixing
from orelight.decision.novelty import Geometry, distance_limit, emission_novelty
from orelight.decision.pooling import Reading, normalised, pooled
from orelight.decision.thresholds import Thresholds


class Belief(NamedTuple):
    probabilities: Floats
    entropy: float
    novelty: float
    distances: Floats
    mixture: Mixture | None


class Evidence:
    """The running sums of one target."""

    def __init__(
        self, geometry: Geometry, thresholds: Thresholds, unmixer: Unmixer | None = None
    ) -> None:
        self._geometry = geometry
        self._thresholds = thresholds
        self._unmixer = unmixer
        self.frames = 0
        self._weight = 0.0
        self._unexplained: list[float] = []
        self._score: Floats
        self.mean: Reading

    def add(self, reading: Reading) -> Belief:
        pooling = self._thresholds.pooling
        distances = self._geometry.distances(reading.embedding)
        weight = float(pooling.weight(float(distances[distances.argmin()])))
        self.frames += 1
        self._weight += weight
        self._unexplained.append(reading.unexplained / self._thresholds.unexplained_limit)
        if self.frames == 1:
            self._score, self.mean = pooling.evidence(reading.probabilities) * weight, reading
        else:
            self._score += pooling.evidence(reading.probabilities) * weight
            self.mean = self.mean.towards(reading, weight / self._weight)
            distances = self._geometry.distances(self.mean.embedding)
        return self._belief(self._score * pooling.gain(self.frames), distances)

    def _belief(self, scores: Floats, distances: Floats) -> Belief:
        thresholds = self._thresholds
        probabilities, entropy, decoys = pooled(scores, len(distances))
        limit = distance_limit(thresholds.novelty_limit(self.frames), entropy)
        emission = emission_novelty(self._unexplained)

        nearest = float(distances[distances.argmin()])
        if self._unmixer and worth_unmixing(nearest / limit, decoys, emission):
            mixture = self._unmixer.find(self.mean, nearest)
            if mixture and mixture.distance <= limit:
                weights = mixture_weights(mixture, thresholds.confusion, decoys)
                novelty = max(mixture.distance / limit, emission)
                return Belief(*normalised(weights), novelty, distances, mixture)

        distance = float(distances[probabilities.argmax()])
        novelty = max(distance / limit, emission, decoys / thresholds.decoy_limit)
        if thresholds.twins is not None:
            probabilities, entropy = normalised(probabilities.dot(thresholds.twins))
        return Belief(probabilities, entropy, novelty, distances, None)
