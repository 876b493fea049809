"""Tell when two classes explain a target better than one, and share the signal between them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from orelight.arrays import Floats
from orelight.decision.novelty import Geometry
from orelight.decision.pooling import Reading, logistic
from orelight.frame.drift import ClassMeans

_DISTINCT = 0.9  # classes with a higher cosine similarity cannot be unmixed
_SAME = 0.05  # classes are one family below this share of the median cosine distance
_LEFT_UNEXPLAINED = 0.95  # of what one class leaves unexplained
_CLOSER = 0.9  # of the distance to the nearest single class
_MIN_SHARE = 0.1
_PAIRS_TRIED = 3


class Mixture(NamedTuple):
    dominant: int
    second: int
    share: float  # of the dominant class
    distance: float  # in the embedding, from where such a mixture would lie


def worth_unmixing(novelty: float, decoys: float, emission: float) -> bool:
    """Whether two classes might explain a target that one class explains with this novelty.

    Within half its limit, one class is explanation enough. A mixture may look like a decoy, but
    seldom at 95%. No mixture of known classes gives unexplained emission.
    """
    return novelty > 0.5 and decoys < 0.95 and emission <= 1


def mixture_weights(mixture: Mixture, confusion: Floats, decoys: float) -> Floats:
    """For each class, how likely it is to be the larger part of the mixture.

    Shares are good to about 0.04, so only near a half is there doubt about which part leads. As
    far as the target looks like a decoy it may be one compound, and then neither leads clearly.
    """
    lead = logistic((mixture.share - 0.5) / 0.04)
    lead += decoys * (mixture.share - lead)
    dominant, second = confusion[[mixture.dominant, mixture.second]].astype(np.float64)
    weights: Floats = lead * dominant + (1 - lead) * second
    return weights


class Unmixer:
    """Linear unmixing proposes pairs by their spectra, and the embedding tests them."""

    def __init__(
        self, means: ClassMeans, geometry: Geometry, embed: Callable[[Floats], Floats]
    ) -> None:
        self._signals = means.signals
        self._geometry = geometry
        self._embed = embed
        self._overlap = means.roots @ means.roots.T
        distinct = self._overlap < _DISTINCT
        self._inverse = distinct / np.where(distinct, 1 - self._overlap**2, 1)
        self._spread = np.sqrt(self._inverse)
        self._pairs = np.nonzero(np.triu(distinct))
        apart = 1 - self._overlap
        self._family = (
            (apart <= _SAME * np.sort(apart, axis=None)[apart.size // 2]).argmax(axis=1).tolist()
        )
        # A mean spectrum is smoother than any frame, so it lies a little off its class's centre.
        self._offsets = geometry.centres - np.array([embed(signal) for signal in self._signals])

    def _suspects(self, similarity: Floats) -> bool:
        """The cheap test: would a second class explain much of what the first does not?"""
        first = similarity.argmax()
        best = float(similarity[first])
        gains = (similarity - best * self._overlap[first]) * self._spread[first]
        gain = float(gains[gains.argmax()])
        return gain > 0 and gain * gain > (1 - _LEFT_UNEXPLAINED) * (1 - best * best)

    def find(self, mean: Reading, distance: float) -> Mixture | None:
        """The best pair for a target's mean reading, if it beats the nearest class's `distance`."""
        signal, similarity, embedding = mean.signal, mean.similarity, mean.embedding
        if signal is None or similarity is None or not self._suspects(similarity):
            return None
        a, b = self._pairs
        overlap, inverse = self._overlap[a, b], self._inverse[a, b]
        of_a = (similarity[a] - overlap * similarity[b]) * inverse
        of_b = (similarity[b] - overlap * similarity[a]) * inverse
        fit = np.where((of_a > 0) & (of_b > 0), of_a * similarity[a] + of_b * similarity[b], 0)
        tried: dict[frozenset[int], tuple[float, Mixture]] = {}
        for pair in np.argsort(-fit, kind="stable").tolist():
            if fit[pair] <= 0 or len(tried) == _PAIRS_TRIED:
                break
            first, second = int(a[pair]), int(b[pair])
            families = frozenset((self._family[first], self._family[second]))
            if families not in tried:
                mixture = self._try(first, second, signal, embedding)
                tried[families] = mixture.distance * abs(1 - fit[pair]), mixture
        _, best = min(tried.values(), default=(0, None))
        if best and best.distance < _CLOSER * distance and best.share <= 1 - _MIN_SHARE:
            return best
        return None

    def _try(self, a: int, b: int, signal: Floats, embedding: Floats) -> Mixture:
        first, second = self._signals[a], self._signals[b]
        share = _share(signal, first / first.sum(), second / second.sum())
        expected = self._embed(share * first + (1 - share) * second)
        expected += share * self._offsets[a] + (1 - share) * self._offsets[b]
        radius = share * self._geometry.radii[a] + (1 - share) * self._geometry.radii[b]
        distance = float(np.linalg.norm(embedding - expected) / radius)
        return (
            Mixture(a, b, share, distance) if share >= 0.5 else Mixture(b, a, 1 - share, distance)
        )


def _share(signal: Floats, first: Floats, second: Floats) -> float:
    """The share of the light that is the first class's, by maximum likelihood.

    Each bin's light is divided in the ratio of the two means there. Unlike least squares, this
    hardly depends on the spectrometer's response curve.
    """
    difference = first - second
    second = second + np.float32(1e-3 / len(second))
    share = 0.5
    for _ in range(4):  # Newton's method on a concave function of one variable
        ratio = difference / (second + share * difference)
        weighted = signal * ratio
        step = float(weighted.sum() / (weighted.dot(ratio) or 1))
        share = min(max(share + step, share / 4), 1 - (1 - share) / 4)
    return share
