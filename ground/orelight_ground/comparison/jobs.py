"""The units of work that a core, or a cluster's worker, takes on. None reads a file."""

from collections.abc import Iterator
from dataclasses import dataclass
from time import thread_time

import numpy as np

from orelight.arrays import Floats, Ints, Names
from orelight_ground.comparison.classifiers import Points, fit
from orelight_ground.comparison.grids import Setting, classifier_grids, describe, feasible
from orelight_ground.comparison.metrics import accuracy
from orelight_ground.comparison.results import Attempt
from orelight_ground.comparison.selectors import reduction
from orelight_ground.comparison.splits import Split
from orelight_ground.evaluation.scores import probabilities
from orelight_ground.evaluation.selected_lines import Selected
from orelight_ground.library import Library
from orelight_ground.recipe import Recipe
from orelight_ground.recipe.search import Grids, Selector
from orelight_ground.training import train
from orelight_ground.training.folds import thinned
from orelight_ground.training.selection import TrainingFold

Pairing = tuple[Selector, str]  # with a classifier
_MAX_RESCORED = 500  # training frames, for the training accuracy


@dataclass(frozen=True)
class Task:
    recipe: Recipe
    labels: Ints
    split: Split
    smote: bool
    seed: int

    def fold(self, features: Floats) -> TrainingFold:
        rows, standardise = self.split.train, self.recipe.prepare.standardise
        return TrainingFold(features[rows], self.labels[rows], standardise, self.smote, self.seed)

    @property
    def rescored(self) -> Ints:
        return thinned(self.split.train, self.labels, _MAX_RESCORED)


def search_fold(features: Floats, task: Task, grids: Grids) -> dict[Pairing, dict[Setting, float]]:
    """The accuracy of every setting of every classifier, after every selector."""
    assert task.recipe.compare
    fold, truths = task.fold(features), task.labels[task.split.test]
    held = fold.scaled(features[task.split.test])
    found: dict[Pairing, dict[Setting, float]] = {}
    for selector in dict.fromkeys(task.recipe.compare.selectors):
        reduce = reduction(fold, selector, task.recipe).transform
        known = Points(reduce(fold.table))
        unseen = Points(reduce(held), known.features)
        for classifier, grid in classifier_grids(grids, selector).items():
            used = {
                wanted: feasible(wanted, known.features.shape[1], fold.labels) for wanted in grid
            }
            scored = {
                setting: accuracy(
                    truths, fit(classifier, setting, known, fold.labels, task.seed)(unseen)
                )
                for setting in dict.fromkeys(used.values())
            }
            found[selector, classifier] = {wanted: scored[used[wanted]] for wanted in grid}
    return found


def try_chosen(
    features: Floats, task: Task, chosen: dict[Pairing, Setting], bins_nm: Floats, blends: Ints
) -> dict[Pairing, Attempt]:
    """Fit each classifier with its chosen setting, and score the test frames and any blends."""
    clock = _laps()
    next(clock)
    fold = task.fold(features)
    fold_s, found = next(clock), {}
    for selector in dict.fromkeys(selector for selector, _ in chosen):
        reduce, kept = reduction(fold, selector, task.recipe)
        known = reduce(fold.table)
        shared_s = fold_s + next(clock)
        test = reduce(fold.scaled(features[task.split.test]))
        reduce_s = next(clock)
        others = Points(reduce(fold.scaled(features[np.r_[task.rescored, blends]])), known)
        selected = Selected(bins_nm, bins_nm[kept[0]], kept[1]) if kept else None
        for pairing in (pairing for pairing in chosen if pairing[0] == selector):
            setting = feasible(chosen[pairing], known.shape[1], fold.labels)
            next(clock)
            scorer = fit(pairing[1], setting, Points(known), fold.labels, task.seed)
            fit_s, scores, score_s = next(clock), scorer(Points(test, known)), next(clock)
            own, blended = np.split(scorer(others), [len(task.rescored)])
            found[pairing] = Attempt(
                describe(setting),
                task.labels[task.split.test],
                scores,
                accuracy(task.labels[task.rescored], own),
                shared_s + fit_s,
                (reduce_s + score_s) / len(test),
                fold_accuracies=[],
                blend_scores=blended if len(blends) else None,
                selected=selected,
            )
        next(clock)
    return found


def train_whole(
    counts: Floats,
    task: Task,
    wavelength_nm: Floats,
    classes: list[str],
    groups: Names,
    blends: Ints,
) -> Attempt:
    """Train a bundle as `orelight train` does, and give each test frame its own verdict."""
    rows, test = task.split.train, task.split.test
    names = np.array(classes)[task.labels[rows]]
    library = Library.from_arrays(counts[rows], wavelength_nm, names, groups[rows])
    clock = _laps()
    next(clock)
    training = train(library, task.recipe, task.seed)
    model = training.model
    train_s, scores, test_s = next(clock), probabilities(model, counts[test], classes), next(clock)
    folds = []
    for best in training.validation[:1]:
        right = best.probabilities.argmax(axis=1) == best.labels
        folds = [float(right[best.folds == fold].mean()) for fold in np.unique(best.folds)]
    return Attempt(
        model.provenance.classifier,
        task.labels[test],
        scores,
        accuracy(task.labels[task.rescored], probabilities(model, counts[task.rescored], classes)),
        train_s,
        test_s / len(test),
        folds,
        probabilities(model, counts[blends], classes) if len(blends) else None,
        Selected.by(model),
    )


def _laps() -> Iterator[float]:
    """Yield this thread's CPU seconds since the last yield."""
    last = thread_time()
    while True:
        before, last = last, thread_time()
        yield last - before
