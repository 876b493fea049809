"""Pool the frames of one target into class probabilities, an entropy and a novelty."""

import math
from typing import NamedTuple

import numpy as np

from orelight.arrays import Floats
from orelight.decision.mixture import Mixture, Unmixer
from orelight.decision.thresholds import Calibration, Geometry

_ORDINARY = 0.5  # a novelty up to which one class is explanation enough
_UNSURE = 0.05  # nats
_MIN_STRAY = 0.01
_STEEPNESS = 2  # stray light within its limit should hardly count as novelty
_SURELY_DECOY = 0.95  # a mixture may look like a decoy, but seldom this much
_SHARE_ERROR = 0.04  # the scale of the error in a mixture's shares


class Reading(NamedTuple):
    """What the classifier made of one usable frame."""

    probabilities: Floats
    embedding: Floats
    stray: float = 0.0
    signal: Floats | None = None
    likeness: Floats | None = None
    shifts_nm: list[float] = []  # noqa: RUF012


class Belief(NamedTuple):
    probabilities: Floats
    entropy: float
    novelty: float
    distances: Floats
    mixture: Mixture | None


class Evidence:
    """Shots at a target are correlated, so their evidence grows more slowly than its sum."""

    def __init__(
        self, geometry: Geometry, calibration: Calibration, unmixer: Unmixer | None = None
    ) -> None:
        self._geometry = geometry
        self._calibration = calibration
        self._unmixer = unmixer
        self.frames = 0
        self._weight = self._log_stray = 0.0
        self._score: Floats
        self.mean: Reading

    def add(self, reading: Reading) -> Belief:
        pooling = self._calibration.pooling
        distances = self._geometry.distances(reading.embedding)
        distance = float(distances[distances.argmin()])
        weight = float(pooling.weight(distance))
        self.frames += 1
        self._weight += weight
        # A geometric mean, so that one cosmic ray does not make a target unknown.
        self._log_stray += math.log(reading.stray / self._calibration.stray_limit + _MIN_STRAY)
        if self.frames == 1:
            self._score, self.mean = pooling.evidence(reading.probabilities) * weight, reading
        else:
            self._score += pooling.evidence(reading.probabilities) * weight
            self.mean = _towards(self.mean, reading, weight / self._weight)
            distances = self._geometry.distances(self.mean.embedding)
            distance = float(distances[distances.argmin()])
        return self._believe(self._score * pooling.gain(self.frames), distances, distance)

    def _believe(self, score: Floats, distances: Floats, distance: float) -> Belief:
        calibration = self._calibration
        limit = calibration.novelty_limit(self.frames)
        stray = math.exp(_STEEPNESS * self._log_stray / self.frames)
        classes = len(distances)
        known = score[:classes]
        log_total = float(np.logaddexp.reduce(known))
        known -= log_total
        probabilities = np.exp(known)
        entropy = abs(float(probabilities.dot(known)))
        decoys = 0.0
        if len(score) > classes:  # the rest are decoys: things that are none of our classes
            decoys = _logistic(float(np.logaddexp.reduce(score[classes:])) - log_total)
        # What lies between classes is more often new than what lies as far out beside one.
        limit /= (1 + entropy / _UNSURE) ** 0.1
        doubtful = distance > _ORDINARY * limit and decoys < _SURELY_DECOY and stray <= 1
        mixture = self._unmix(distance) if doubtful else None
        if mixture and mixture.distance <= limit:
            lead = _logistic((mixture.share - 0.5) / _SHARE_ERROR)
            lead += decoys * (mixture.share - lead)  # it may be one compound, with neither in it
            rows = calibration.lookalikes.astype(np.float64)
            blend = lead * rows[mixture.dominant] + (1 - lead) * rows[mixture.second]
            novelty = max(mixture.distance / limit, stray)
            return Belief(*_with_entropy(blend), novelty, distances, mixture)

        distance = float(distances[probabilities.argmax()])
        novelty = max(distance / limit, stray, decoys / calibration.decoy_limit)
        if calibration.twins is not None:
            probabilities, entropy = _with_entropy(probabilities.dot(calibration.twins))
        return Belief(probabilities, entropy, novelty, distances, None)

    def _unmix(self, distance: float) -> Mixture | None:
        signal, likeness = self.mean.signal, self.mean.likeness
        if self._unmixer is None or signal is None or likeness is None:
            return None
        if not self._unmixer.suspects(likeness):
            return None
        return self._unmixer.find(signal, likeness, self.mean.embedding, distance)


def _logistic(log_odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(log_odds / 2)


def _with_entropy(weights: Floats) -> tuple[Floats, float]:
    """Weights as probabilities, and their entropy in nats."""
    weights += 1e-12
    weights /= math.fsum(weights.tolist())
    return weights, abs(float(weights.dot(np.log(weights))))


def _towards(mean: Reading, new: Reading, step: float) -> Reading:
    def moved(old: Floats | None, value: Floats | None) -> Floats | None:
        return None if old is None or value is None else old + step * (value - old)

    return Reading(
        new.probabilities,
        mean.embedding + step * (new.embedding - mean.embedding),
        new.stray,
        moved(mean.signal, new.signal),
        moved(mean.likeness, new.likeness),
        [old + step * (nm - old) for old, nm in zip(mean.shifts_nm, new.shifts_nm, strict=True)],
    )
