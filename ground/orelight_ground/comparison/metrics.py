"""Both papers' measures. `scores` has a column a class, and a row of zeros for a refused frame."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn import metrics

from orelight.arrays import Floats, Ints
from orelight_ground.evaluation import scores as grading
from orelight_ground.training.selection import quietly


class OneAgainstRest(NamedTuple):
    """Rzecki's ACC, SEN and SPE for each class; NaN for one that was not tested."""

    acc: Floats
    sen: Floats
    spe: Floats


def predicted(scores: Floats, refused: Any = None) -> Any:
    """Each frame's class, or `refused`."""
    return np.where(scores.any(axis=1), scores.argmax(axis=1), refused)


def accuracy(truths: Ints, scores: Floats) -> float:
    return grading.accuracy(truths, predicted(scores)) or 0.0


@quietly()
def confusion(truths: Ints, scores: Floats) -> Ints:
    """A row is a true class, and the last column counts refused frames."""
    last = scores.shape[1]
    matrix: Ints = metrics.confusion_matrix(truths, predicted(scores, last), labels=range(last + 1))
    return matrix[:-1]


def one_against_rest(matrix: Ints) -> OneAgainstRest:
    right, true, said = matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)[:-1]
    total = true.sum()
    rejected = np.where(true > 0, total - true - said + right, np.nan)
    return OneAgainstRest(
        (right + rejected) / total,
        np.where(true > 0, right / np.maximum(true, 1), np.nan),
        rejected / np.maximum(total - true, 1),
    )


def measures(truths: Ints, scores: Floats) -> dict[str, float]:
    """Of frames that `grade` scores. Averages are over the classes that were tested."""
    said = predicted(scores, -1)
    tested = {"labels": np.unique(truths), "zero_division": 0}
    acc, sen, spe = map(np.nanmean, one_against_rest(confusion(truths, scores)))
    with warnings.catch_warnings(action="ignore"):  # with one class tested, kappa is undefined
        found = {
            "accuracy": metrics.accuracy_score(truths, said),
            "precision": metrics.precision_score(truths, said, average="macro", **tested),
            "recall": sen,
            "f1": metrics.f1_score(truths, said, average="weighted", **tested),
            "balanced_accuracy": sen,
            "mcc": metrics.matthews_corrcoef(truths, said),
            "acc": acc,
            "sen": sen,
            "spe": spe,
            "mean": (acc + sen + spe) / 3,
            "kappa": np.nan_to_num(metrics.cohen_kappa_score(truths, said)),
            "dp": metrics.rand_score(truths, said),
        }
    return {name: float(value) for name, value in found.items()}
