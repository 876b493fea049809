"""The mixture study of Saeidfirozeh et al.: how a classifier answers a blend of two classes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares
from scipy.special import entr, expit
from sklearn.metrics import roc_auc_score

from orelight.arrays import Floats, Names
from orelight.axis.channels import channel_boundaries
from orelight.errors import OrelightError
from orelight.verdict import fold_label
from orelight_ground.library import Library

SHARES = np.arange(1, 10) / 10
HEADER = ("Crossover", "Sigmoid switch", "Steepness", "Floor", "Entropy at 50%", "AUC")
_PAPERS_PAIR = ("hematite", "gypsum")
_PAIRS = 12
_FIGURES = ("switch", "steepness", "floor", "crossover", "auc")


@dataclass(frozen=True)
class Blends:
    classes: tuple[str, str]
    shares: Floats  # of each frame's light, from the first class
    counts: Floats


@dataclass(frozen=True)
class MixtureStudy:
    """The first class's probability is fitted by `curve`."""

    classes: tuple[str, str]
    shares: Floats
    probabilities: Floats
    rival_probabilities: Floats
    entropies: Floats
    switch: float
    steepness: float
    floor: float
    auc: float  # for telling which class dominates

    def curve(self, shares: Floats) -> Floats:
        return _sigmoid(shares, self.switch, self.steepness, self.floor)

    def by_share(self, values: Floats) -> Floats:
        return np.array([values[self.shares == share].mean() for share in SHARES])

    @property
    def crossover(self) -> float | None:
        """The share at which the first class overtakes the second.

        Unlike the sigmoid's switch, it holds for a class whose lookalike keeps it below 1.
        """
        lead = self.by_share(self.probabilities - self.rival_probabilities)
        at = int(np.argmax(lead > 0))
        return float(np.interp(0, lead[at - 1 : at + 1], SHARES[at - 1 : at + 1])) if at else None

    def row(self) -> list[str]:
        """In the order of `HEADER`."""
        return [
            "-" if self.crossover is None else f"{self.crossover:.0%}",
            f"{self.switch:.0%}" if 0 <= self.switch <= 1 and self.steepness > 1 else "-",
            f"{self.steepness:.1f}",
            f"{self.floor:.2f}",
            f"{self.entropies[self.shares == 0.5].mean():.2f}",
            f"{self.auc:.3f}",
        ]

    def summary(self) -> dict[str, object]:
        fit = {name: getattr(self, name) for name in _FIGURES}
        entropy = self.by_share(self.entropies).tolist()
        return {"classes": self.classes, **fit, "shares": SHARES.tolist(), "entropy": entropy}


def named_pair(names: Sequence[str], classes: Sequence[str]) -> tuple[str, str]:
    """Two classes, as the library spells them."""
    spelling = {fold_label(name): name for name in classes}
    if missing := [name for name in names if fold_label(name) not in spelling]:
        raise OrelightError(
            f"there are no usable frames of {missing[0]!r} to mix. "
            f"The classes are: {', '.join(classes)}."
        )
    first, second = (spelling[fold_label(name)] for name in names)
    if first == second:
        raise OrelightError(f"a mixture needs two different classes, not {first!r} twice.")
    return first, second


def default_pair(counts: Floats, labels: Names) -> tuple[str, str]:
    """The paper's hematite and gypsum, or else the two classes that look least alike."""
    classes = np.unique(labels).tolist()
    if {fold_label(name) for name in classes} >= set(_PAPERS_PAIR):
        return named_pair(_PAPERS_PAIR, classes)
    correlation = np.corrcoef([counts[labels == name].mean(axis=0) for name in classes])
    np.fill_diagonal(correlation, np.inf)
    first, second = divmod(int(correlation.argmin()), len(classes))
    return classes[first], classes[second]


def blend(library: Library, classes: tuple[str, str]) -> Blends:
    """Weighted means of pairs of frames, which keep the dark level of a real frame."""
    ends = []
    for name in classes:
        rows = np.flatnonzero(library.labels == name)
        ends.append(library.take(rows[:: len(rows) // _PAIRS + 1]).counts())
    boundaries = channel_boundaries(library.wavelength_nm)
    frames = []
    for pair in range(max(map(len, ends))):
        first, second = (end[pair % len(end)] for end in ends)
        odds = SHARES / (1 - SHARES) * _light(second, boundaries) / _light(first, boundaries)
        weights = (odds / (1 + odds))[:, None]
        frames.append((weights * first + (1 - weights) * second).astype(np.float32))
    return Blends(classes, np.tile(SHARES, len(frames)), np.vstack(frames))


def study(blends: Blends, scores: Floats, classes: Sequence[str]) -> MixtureStudy:
    """`scores` holds each blend's probabilities for the `classes`."""
    shares = blends.shares
    first, second = (scores[:, classes.index(name)] for name in blends.classes)
    fits = [
        least_squares(
            lambda shape: _sigmoid(shares, *shape) - first,
            [switch, 10.0, 0.01],
            bounds=([-1, 0, 0], [2, 200, 1]),
        )
        for switch in (0.25, 0.5, 0.75)
    ]
    switch, steepness, floor = min(fits, key=lambda fit: fit.cost).x.tolist()
    uneven = shares != 0.5
    auc = float(roc_auc_score(shares[uneven] > 0.5, first[uneven]))
    entropies = entr(scores).sum(axis=1)
    return MixtureStudy(
        blends.classes, shares, first, second, entropies, switch, steepness, floor, auc
    )


def _sigmoid(shares: Floats, switch: float, steepness: float, floor: float) -> Floats:
    curve: Floats = floor + (1 - floor) * expit(steepness * (shares - switch))
    return curve


def _light(frame: Floats, boundaries: list[int]) -> float:
    """The counts above each channel's dark level."""
    above = [
        part.sum() - len(part) * np.quantile(part, 0.05)
        for part in np.split(frame.astype(float), boundaries)
    ]
    return max(float(sum(above)), 1e-30)
