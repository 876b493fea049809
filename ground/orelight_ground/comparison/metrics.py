"""Both papers' measures, all from one confusion matrix.

A row is a true class. The last column counts frames that got no label, which are wrong.
"""

from typing import NamedTuple

import numpy as np

from orelight.arrays import Floats, Ints


class OneAgainstRest(NamedTuple):
    """Rzecki's ACC, SEN and SPE for each class; NaN for one that was not tested."""

    acc: Floats
    sen: Floats
    spe: Floats


def confusion(truths: Ints, scores: Floats) -> Ints:
    """`scores` has a column a class, and a row of zeros where there is no label."""
    classes = scores.shape[1]
    said = np.where(scores.any(axis=1), scores.argmax(axis=1), classes)
    cells = np.bincount(truths * (classes + 1) + said, minlength=classes * (classes + 1))
    return cells.reshape(classes, classes + 1)


def accuracy(truths: Ints, scores: Floats) -> float:
    return float(np.mean((scores.argmax(axis=1) == truths) & scores.any(axis=1)))


def one_against_rest(matrix: Ints) -> OneAgainstRest:
    right, true, said = _margins(matrix)
    total = true.sum()
    rejected = np.where(true > 0, total - true - said + right, np.nan)
    return OneAgainstRest(
        (right + rejected) / total,
        np.where(true > 0, right / np.maximum(true, 1), np.nan),
        rejected / np.maximum(total - true, 1),
    )


def measures(matrix: Ints) -> dict[str, float]:
    """Shares from 0 to 1. Averages are over the classes that were tested."""
    right, true, said = _margins(matrix)
    total, tested = true.sum(), true > 0
    answers = matrix.sum(axis=0).astype(float)
    agreement = right.sum() * total - true @ said  # beyond what chance would give
    acc, sen, spe = (float(np.nanmean(values)) for values in one_against_rest(matrix))
    disputed_pairs = _pairs(true) + _pairs(answers) - 2 * _pairs(matrix)
    return {
        "accuracy": float(right.sum() / total),
        "precision": float(np.mean(right[tested] / np.maximum(said[tested], 1))),
        "recall": sen,
        "f1": float(true @ (2 * right / np.maximum(true + said, 1)) / total),
        "balanced_accuracy": sen,
        "mcc": _ratio(
            agreement, np.sqrt((total**2 - true @ true) * (total**2 - answers @ answers))
        ),
        "acc": acc,
        "sen": sen,
        "spe": spe,
        "mean": (acc + sen + spe) / 3,
        "kappa": _ratio(agreement, total**2 - true @ said),
        "dp": 1 - _ratio(disputed_pairs, total * (total - 1) / 2),
    }


def _margins(matrix: Ints) -> tuple[Floats, Floats, Floats]:
    cells = matrix.astype(float)
    return cells.diagonal(), cells.sum(axis=1), cells.sum(axis=0)[:-1]


def _pairs(counts: Floats | Ints) -> float:
    return float((counts * (counts - 1.0)).sum() / 2)


def _ratio(top: float, bottom: float) -> float:
    return float(top / bottom) if bottom else 0.0
