"""How much independent evidence a library holds for each class.

Shots at one spot resemble each other, so holding some out shows little about the next target. What
counts is a held-out specimen or, in a class that has only one, each target's worth of its run.
"""

from dataclasses import dataclass

import numpy as np

from orelight.arrays import Ints, Mask, Names
from orelight.policy import Policy
from orelight_ground.library import Library

TARGET_SHOTS = Policy().max_shots


@dataclass(frozen=True)
class Support:
    """Each array has an entry a class."""

    specimens: Ints
    targets: Ints  # held out, and independent of each other and of what was trained on

    @property
    def validated(self) -> Mask:
        validated: Mask = self.targets > 0
        return validated


def runs(library: Library) -> Names:
    """Each frame's specimen. A class's files that name none are counted as one specimen."""
    return np.where(library.named, library.groups, library.labels)


def shot_numbers(run_of: Names) -> Ints:
    """Each frame's place in its run, however the runs are interleaved."""
    order = np.argsort(run_of, kind="stable")
    numbers = np.empty(len(order), dtype=int)
    numbers[order] = np.arange(len(order)) - np.searchsorted(run_of[order], run_of[order])
    return numbers


def count_support(labels: Ints, run_of: Names, shots: Ints, held: Ints, classes: int) -> Support:
    """The first three have an entry a usable frame, and `held` lists the frames held out."""
    specimens, targets = np.zeros(classes, dtype=int), np.zeros(classes, dtype=int)
    for label in range(classes):
        own = held[labels[held] == label]
        specimens[label] = len(set(run_of[labels == label].tolist()))
        if specimens[label] > 1:
            targets[label] = len(set(run_of[own].tolist()))
        elif len(own):
            targets[label] = _targets_in_run(shots[own] - shots[own].min())
    return Support(specimens, targets)


def _targets_in_run(shots: Ints) -> int:
    """A run that is one target long counts for none, since its folds all share that spot."""
    spanned = (int(shots.max()) + 1 + TARGET_SHOTS // 2) // TARGET_SHOTS
    targets = min(spanned, len(np.unique(shots // TARGET_SHOTS)))
    return targets if targets > 1 else 0
