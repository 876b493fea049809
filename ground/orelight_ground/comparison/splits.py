"""The two ways to hold frames out: at random within each class, and by specimen."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from orelight.arrays import Ints, Mask, Names
from orelight_ground.training.folds import NEVER_HELD_OUT, grouped_folds

Kind = Literal["random", "grouped"]
KINDS: tuple[Kind, ...] = ("random", "grouped")
_MAX_GROUPED = 5


@dataclass(frozen=True, eq=False)
class Split:
    """Every class has a frame in `train`."""

    kind: Kind
    train: Ints
    test: Ints


def random_splits(labels: Ints, test_share: float, count: int, seed: int) -> list[Split]:
    rng = np.random.default_rng(seed)
    of_class = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    splits = []
    for _ in range(count):
        held = np.zeros(len(labels), dtype=bool)
        for rows in of_class:
            size = min(max(round(test_share * len(rows)), 1), len(rows) - 1)
            held[rng.choice(rows, size, replace=False)] = True
        splits.append(Split("random", np.flatnonzero(~held), np.flatnonzero(held)))
    return splits


def grouped_splits(
    labels: Ints, groups: Names, seed: int, named: Mask | None = None
) -> tuple[list[Split], str]:
    """Splits that test each frame once, the latest block of time first, and how they were made."""
    specimens = [len(set(groups[labels == label])) for label in np.unique(labels)]
    # With more splits than a class has specimens, each split would miss some classes.
    usual = np.median([count for count in specimens if count > 1] or [_MAX_GROUPED])
    folds = grouped_folds(labels, groups, min(int(usual), _MAX_GROUPED), seed, named)
    return _each_fold("grouped", np.arange(len(labels)), folds.of_frame)[::-1], folds.description


def inner_folds(split: Split, labels: Ints, groups: Names, count: int, seed: int) -> list[Split]:
    """Divide a split's training frames in the way that the split itself was made."""
    rows = split.train
    units = groups[rows] if split.kind == "grouped" else rows.astype(str)
    return _each_fold(split.kind, rows, grouped_folds(labels[rows], units, count, seed).of_frame)


def _each_fold(kind: Kind, rows: Ints, of_frame: Ints) -> list[Split]:
    numbers = np.unique(of_frame[of_frame != NEVER_HELD_OUT])
    return [Split(kind, rows[of_frame != fold], rows[of_frame == fold]) for fold in numbers]
