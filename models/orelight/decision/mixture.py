"""Tell when two classes explain a target better than one, and share the signal between them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from orelight.arrays import Floats
from orelight.decision.thresholds import Geometry
from orelight.frame.class_means import ClassMeans

_DISTINCT = 0.9  # classes that share more of their light than this cannot be unmixed
_SAME = 0.05  # classes that differ by less than this share of the usual are one family
_LEFT_UNEXPLAINED = 0.95  # of what one class leaves unexplained
_CLOSER = 0.9  # of the distance to the nearest single class
_SMALLEST_SHARE = 0.1
_PAIRS_TRIED = 3


class Mixture(NamedTuple):
    dominant: int
    second: int
    share: float  # of the dominant class
    distance: float  # in the embedding, from where such a mixture would lie


class Unmixer:
    """Pairs are proposed by their spectra, and confirmed where the classifier sees them."""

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

    def suspects(self, likeness: Floats) -> bool:
        """The cheap test: would a second class explain much of what the first does not?"""
        first = likeness.argmax()
        best = float(likeness[first])
        gains = (likeness - best * self._overlap[first]) * self._spread[first]
        gain = float(gains[gains.argmax()])
        return gain > 0 and gain * gain > (1 - _LEFT_UNEXPLAINED) * (1 - best * best)

    def find(
        self, signal: Floats, likeness: Floats, embedding: Floats, distance: float
    ) -> Mixture | None:
        a, b = self._pairs
        overlap, inverse = self._overlap[a, b], self._inverse[a, b]
        of_a = (likeness[a] - overlap * likeness[b]) * inverse
        of_b = (likeness[b] - overlap * likeness[a]) * inverse
        fit = np.where((of_a > 0) & (of_b > 0), of_a * likeness[a] + of_b * likeness[b], 0)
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
        if best and best.distance < _CLOSER * distance and best.share <= 1 - _SMALLEST_SHARE:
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
