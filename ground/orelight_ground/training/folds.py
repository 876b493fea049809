"""Validation folds by specimen, or by blocks of time for a class that has only one specimen."""

from dataclasses import dataclass

import numpy as np

from orelight.arrays import Ints, Mask, Names

NEVER_HELD_OUT = -1
_MAX_HELD_OUT = 0.8


@dataclass(frozen=True)
class Folds:
    of_frame: Ints  # the fold in which each frame is held out
    description: str


def grouped_folds(
    labels: Ints | Names, groups: Names, count: int, seed: int, named: Mask | None = None
) -> Folds:
    """Frames must be in firing order. Every class keeps some frames in every training fold.

    Groups that are not `named` are files, which may be of one run, so neighbours stay together.
    """
    rng = np.random.default_rng(seed)
    of_frame = np.full(len(labels), NEVER_HELD_OUT)
    by_specimen = by_time = turn = 0
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        _, firsts, specimen_of = np.unique(groups[rows], return_index=True, return_inverse=True)
        if len(firsts) > 1:
            if named is None or named[rows].all():
                of_frame[rows] = (rng.permutation(len(firsts))[specimen_of] + turn) % count
                turn += len(firsts)
            else:
                of_frame[rows] = firsts.argsort().argsort()[specimen_of] * count // len(firsts)
            if named is None or named[rows].any():
                by_specimen += 1
            else:
                by_time += 1
            # Holding out a specimen that is most of its class would leave too little to train on.
            dominant = np.bincount(specimen_of)[specimen_of] > _MAX_HELD_OUT * len(rows)
            of_frame[rows[dominant]] = NEVER_HELD_OUT
        elif len(rows) > 1:
            by_time += 1
            of_frame[rows] = np.arange(len(rows)) * count // len(rows)
    return Folds(of_frame, _describe(by_specimen, by_time))


def thinned(rows: Ints, labels: Ints, most: int) -> Ints:
    """About `most` of the rows, evenly spaced within each class. A small class loses none."""
    if len(rows) <= most:
        return rows
    of_class = [rows[labels[rows] == label] for label in np.unique(labels[rows])]
    each = max(most // len(of_class), 2)
    spaced = [own[np.unique(np.linspace(0, len(own) - 1, each).astype(int))] for own in of_class]
    return np.sort(np.concatenate(spaced))


def _describe(by_specimen: int, by_time: int) -> str:
    if by_specimen and by_time:
        return (
            f"by specimen for {by_specimen} of the classes, and by blocks of time for the "
            f"{by_time} with one specimen"
        )
    if by_time:
        return "by blocks of time, because each class is one specimen"
    return "by specimen" if by_specimen else "not possible, because each class has one frame"
