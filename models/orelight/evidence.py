"""Pool the frames of one target into class probabilities, an entropy and a novelty."""

import math
from typing import NamedTuple

import numpy as np

from orelight.arrays import Floats
from orelight.calibration import Calibration, Geometry
from orelight.mixture import Mixture, Unmixer

_ORDINARY = 0.5  # a novelty up to which one class is explanation enough
_UNSURE = 0.05  # nats
_LEAST_STRAY = 0.01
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
        self._log_stray += math.log(reading.stray / self._calibration.stray_limit + _LEAST_STRAY)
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
        decoys = 0.0
        if len(score) > len(distances):  # the rest are decoys: things that are none of our classes
            decoys = float(_normalised(score)[0][len(distances) :].sum())
            score = score[: len(distances)]
        probabilities, entropy = _normalised(score)
        # What lies between classes is more often new than what lies as far out beside one.
        limit /= (1 + entropy / _UNSURE) ** 0.1
        doubtful = distance > _ORDINARY * limit and decoys < _SURELY_DECOY and stray <= 1
        mixture = self._unmix(distance) if doubtful else None
        if mixture and mixture.distance <= limit:
            lead = 1 / (1 + math.exp((0.5 - mixture.share) / _SHARE_ERROR))
            lead += decoys * (mixture.share - lead)  # it may be one compound, with neither in it
            rows = calibration.lookalikes.astype(np.float64)
            blend = lead * rows[mixture.dominant] + (1 - lead) * rows[mixture.second]
            probabilities, entropy = _normalised(np.log(blend + 1e-12))
            return Belief(
                probabilities, entropy, max(mixture.distance / limit, stray), distances, mixture
            )

        distance = float(distances[probabilities.argmax()])
        novelty = max(distance / limit, stray, decoys / calibration.decoy_limit)
        if calibration.twins is not None:
            probabilities, entropy = _normalised(np.log(probabilities @ calibration.twins + 1e-12))
        return Belief(probabilities, entropy, novelty, distances, None)

    def _unmix(self, distance: float) -> Mixture | None:
        signal, likeness = self.mean.signal, self.mean.likeness
        if self._unmixer is None or signal is None or likeness is None:
            return None
        if not self._unmixer.suspects(likeness):
            return None
        return self._unmixer.find(signal, likeness, self.mean.embedding, distance)


def _normalised(score: Floats) -> tuple[Floats, float]:
    """The softmax of a score, and its entropy in nats."""
    score = score - score[score.argmax()]
    probabilities = np.exp(score)
    total = math.fsum(probabilities.tolist())
    probabilities /= total
    return probabilities, math.log(total) - float(probabilities.dot(score))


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
