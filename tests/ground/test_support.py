"""A model is no surer than its library's independent evidence allows."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orelight_ground.library import Library
from orelight_ground.recipe import load_recipe
from orelight_ground.training import train
from orelight_ground.training.folds import grouped_folds
from orelight_ground.training.support import shot_numbers
from tests.toy import WAVELENGTH_NM, toy_frames, toy_library

DISTINCT = ("alpha", "beta", "delta")


@pytest.fixture(scope="module")
def quick(quick_recipe):
    return load_recipe(quick_recipe)


def as_files(library):
    """As a CLASS/FILE folder loads it, with a frame a file."""
    return replace(library, groups=library.sources, named=~library.named)


@pytest.mark.parametrize(
    ("specimens", "shots", "files", "targets"),
    [(1, 10, False, 0), (1, 25, True, 0), (1, 39, False, 2), (1, 60, True, 3), (4, 40, False, 4)],
)
def test_only_independent_targets_are_counted(quick, specimens, shots, files, targets):
    library = toy_library(DISTINCT, specimens, shots)
    training = train(as_files(library) if files else library, quick)
    assert training.support.targets.tolist() == [targets] * 3
    assert ("taken as one run" in training.warnings[0]) == files
    assert f"({3 * targets} independent targets of the 45 needed)" in training.warnings[-1]
    assert (training.model.provenance.validation_accuracy is None) == (targets == 0)


def test_interleaved_runs_count_for_no_more(quick):
    in_turn = np.arange(30).reshape(3, 10).T.ravel()
    assert not train(toy_library(DISTINCT, 1, 10).take(in_turn), quick).support.targets.any()


def test_a_few_shots_identify_a_distinct_class_but_not_a_close_one(quick):
    kinds = {
        "lean": {"alpha": 0.7, "beta": 0.3},
        "rich": {"alpha": 0.9, "beta": 0.1},
        "odd": "zeta",
    }
    counts = np.vstack([toy_frames(kind, 15, seed) for seed, kind in enumerate(kinds.values())])
    training = train(Library.from_arrays(counts, WAVELENGTH_NM, np.repeat(list(kinds), 15)), quick)
    lean, odd = (training.model.classify(toy_frames(kinds[k], 20, 9)) for k in ("lean", "odd"))
    assert (lean.outcome, lean.candidates) == ("ambiguous", ["lean", "rich"])
    assert (odd.outcome, odd.label) == ("identified", "odd")
    assert "differ: lean, rich." in training.warnings[0]


def test_a_drifting_run_cut_in_two_is_not_two_classes(quick):
    def run(shares, seed):
        return np.vstack(
            [toy_frames({"delta": s, "zeta": 1 - s}, 1, (seed, at)) for at, s in enumerate(shares)]
        )

    others = toy_library(("alpha", "beta"), specimens=25, shots=2)
    counts = np.vstack([others.counts(), run(np.linspace(0.25, 0.75, 160), 0)])
    halves = np.repeat(["early", "late"], 80)
    labels, groups = np.r_[others.labels, halves], np.r_[others.groups, halves]
    training = train(Library.from_arrays(counts, WAVELENGTH_NM, labels, groups), quick)
    verdict = training.model.classify(run([0.7] * 20, 1))
    assert (verdict.outcome, verdict.candidates) == ("ambiguous", ["late", "early"])
    assert training.model.classify(toy_frames("alpha", 5, 9)).outcome == "identified"
    assert "early and late" in training.warnings[0]


@given(st.lists(st.integers(1, 5), min_size=2), st.integers(2, 5))
def test_files_that_name_no_specimen_are_held_out_whole_and_with_their_neighbours(sizes, count):
    groups = np.repeat([f"shot{number}" for number in range(len(sizes))], sizes)
    folds = grouped_folds(np.zeros(len(groups), int), groups, count, 0, groups == "").of_frame
    assert len(set(zip(groups, folds, strict=True))) == len(sizes)
    assert (np.diff(folds[folds >= 0]) >= 0).all()


@given(st.lists(st.sampled_from("abc"), min_size=1))
def test_shots_are_numbered_within_their_run(names):
    expected = [names[:at].count(name) for at, name in enumerate(names)]
    assert shot_numbers(np.array(names)).tolist() == expected


@pytest.fixture(scope="module")
def alloys(measured):
    return dict(np.load(measured / "alloys" / "train.npz"))


@pytest.mark.parametrize(("frames", "files"), [(3, False), (10, True), (40, False)])
def test_the_start_of_each_measured_run_keeps_the_error_rate_later(alloys, frames, files):
    counts, labels = alloys["X"], alloys["label"]
    runs = [np.flatnonzero(alloys["lit"] & (labels == name)) for name in np.unique(labels)]
    first = np.concatenate([run[:frames] for run in runs])
    library = Library.from_arrays(counts[first], alloys["wavelength"], labels[first])
    model = train(as_files(library) if files else library, load_recipe()).model

    def wrong_among_identified(starts):
        targets = [run[at : at + 20] for run in runs for at in starts if at < len(run)]
        verdicts = [(model.classify(counts[rows]), labels[rows[0]]) for rows in targets]
        return [v.label != truth for v, truth in verdicts if v.outcome == "identified"]

    wrong = wrong_among_identified(range(frames, 300, 20))
    assert sum(wrong) <= 0.05 * len(wrong)
    if frames == 40:
        assert len(wrong_among_identified([40])) > len(runs) / 2
