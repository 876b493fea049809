"""The order in which frames earn their bytes. Pure: it reads no log and knows no budget."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from orelight.arrays import Floats
from orelight.verdict import Verdict

_WANTED_BONUS = 3.0
_MIN_NOVELTY = 0.1
_TWIN_CROWDING = 0.9  # under a target's own, so that a find is sampled across its targets


@dataclass(frozen=True)
class Candidate:
    """A target, of whose frames `sent` are on the ground and `waiting` are not."""

    worth: float
    signature: Floats
    spacing: float
    sent: int
    waiting: int


def worth(verdict: Verdict, wanted: Collection[str]) -> float:
    """How much a target's spectra could teach, or 0 if they are not to be sent."""
    if verdict.outcome == "unknown":  # its probabilities mean nothing
        share = float(any(name in wanted for name in verdict.nearest[:1]))
    elif any(name in wanted for name in verdict.mixture or ()):
        share = 1.0
    else:
        share = sum(verdict.probabilities.get(name, 0.0) for name in wanted)
    found = verdict.outcome == "identified" and share >= 0.5
    if not (found or verdict.outcome in ("unknown", "ambiguous")):
        return 0.0
    return math.log2(1 + max(verdict.novelty or 0, _MIN_NOVELTY)) * (1 + _WANTED_BONUS * share)


def rank(candidates: Sequence[Candidate]) -> Iterator[int]:
    """Yield a candidate's number once for each of its waiting frames, the most deserving first.

    A target's claim is its worth over (1 + crowding)², where each frame that has gone before
    crowds the targets that look like it. So the tenth look at one find yields to the first at
    another.
    """
    if not candidates:
        return
    bins = np.array([len(each.signature) for each in candidates])
    signatures = np.zeros((len(candidates), bins.max()), np.float32)
    for row, each in zip(signatures, candidates, strict=True):
        row[: len(each.signature)] = each.signature
    worths = np.array([each.worth for each in candidates])
    waiting = np.array([each.waiting for each in candidates])

    spacings = np.array([each.spacing for each in candidates], np.float32)
    crowds = signatures @ signatures.T
    for row, spacing, size in zip(crowds, spacings, bins, strict=True):  # in place, for the board
        row[:] = _TWIN_CROWDING / (1 + ((1 - row) / spacing) ** 4) * (bins == size)
    np.fill_diagonal(crowds, 1)
    crowding = 1 + np.array([each.sent for each in candidates], np.float32) @ crowds
    for _ in range(waiting.sum()):
        best = int(np.where(waiting > 0, worths / crowding**2, -1).argmax())
        waiting[best] -= 1
        crowding += crowds[best]
        yield best
