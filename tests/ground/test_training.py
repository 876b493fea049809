from dataclasses import replace as with_fields

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from orelight import OrelightError, Policy
from orelight_ground.library import Library
from orelight_ground.recipe.tables import Bins, Forest, Logistic, Prepare, Selection, load_recipe
from orelight_ground.training import export, train
from orelight_ground.training.folds import NEVER_HELD_OUT, grouped_folds
from tests.toy import DARK, WAVELENGTH_NM, toy_frames, toy_library

HEADS = {
    "LDA": {"logistic": Logistic(shrinkage=[0.1], closed_form=True)},
    "C = 1": {"logistic": Logistic(c=[1.0])},
    "forest": {"logistic": None, "forest": Forest(trees=20)},
}


@pytest.fixture(scope="module")
def quick(quick_recipe):
    return load_recipe(quick_recipe)


def library_of(frames, groups=None, wavelength_nm=WAVELENGTH_NM):
    labels = [name for name, stack in frames.items() for _ in stack]
    return Library.from_arrays(np.vstack(list(frames.values())), wavelength_nm, labels, groups)


@pytest.mark.parametrize("classes", [("alpha", "beta"), ("alpha", "beta", "delta")], ids=len)
@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("name", ["default", "saeidfirozeh2026"])
def test_every_classifier_exports_with_pinned_versions_and_flies(name, head, classes):
    small = {"selection": Selection([80], trees=10), "forest": None} | HEADS[head]
    recipe = replace(load_recipe(name), **small)
    recipe = replace(recipe, verdicts=replace(recipe.verdicts, folds=2))
    model = train(toy_library(classes, specimens=6), recipe).model
    assert head in model.provenance.classifier
    assert [model.classify(toy_frames(each, 5, seed=9)).label for each in classes] == list(classes)
    graph = onnx.load_from_string(model.bundle.onnx)
    assert graph.ir_version == 8
    assert {o.domain: o.version for o in graph.opset_import} == {"": 15, "ai.onnx.ml": 1}


def test_class_shapes_keep_a_wandering_class_from_its_steady_neighbour(quick):
    shares = np.random.default_rng(0).uniform(0.54, 0.95, (80, 1))
    first, second = (toy_frames(name, 40).mean(axis=0) - DARK for name in ("alpha", "beta"))
    wandering = shares * first + (1 - shares) * second + toy_frames(None, 80, 1)
    steady = (first + second) / 2 + toy_frames(None, 80, 2)
    recipe = replace(quick, logistic=replace(quick.logistic, class_shapes=True))
    qda, straight = train(library_of({"steady": steady, "wandering": wandering}), recipe).validation
    assert qda.candidate.qda
    assert qda.accuracy > 0.97 > straight.accuracy


def test_an_export_that_disagrees_with_scikit_learn_is_refused(quick, monkeypatch):
    faithful = export._graph

    def faulty(classifier, bins):
        return faithful(with_fields(classifier, selected=classifier.selected[::-1]), bins)

    monkeypatch.setattr(export, "_graph", faulty)
    with pytest.raises(OrelightError, match="differ from the trainer's"):
        train(toy_library(), quick)


def test_blank_frames_are_set_aside_and_thin_classes_are_named(quick):
    frames = {name: toy_frames(name, 12) for name in ("alpha", "beta")}
    frames |= {"dark": toy_frames(None, 6), "rare": toy_frames("delta", 1)}
    training = train(library_of(frames), quick)
    assert training.set_aside == dict.fromkeys(range(24, 30), "no plasma")
    assert training.model.classes == ["alpha", "beta", "rare"]
    assert "no frame is usable: dark" in training.warnings[0]
    assert "rare (1)" in training.warnings[1]


def test_the_gate_learns_a_bare_continuum_but_not_an_uneven_dark_level(quick):
    slope = np.linspace(0, 1, 640, dtype=np.float32)
    lit = {name: toy_frames(name, 20) for name in ("alpha", "beta")}
    glowing = toy_frames(None, 30, 1) + np.linspace(100, 900, 30)[:, None] * slope
    assert not train(library_of(lit | {"wet": glowing}), quick).set_aside
    uneven = toy_frames(None, 30, 1) + 300 * slope
    assert len(train(library_of(lit | {"wet": uneven}), quick).set_aside) == 30


@pytest.mark.parametrize("specimens", [1, 2, 3])
def test_a_handful_of_spectra_gives_right_labels_and_cautious_verdicts(quick, specimens):
    training = train(toy_library(("alpha", "beta"), specimens, shots=1), quick)
    verdict = training.model.classify(toy_frames("beta", 20, seed=9))
    assert (verdict.outcome, verdict.label) == ("ambiguous", "beta")
    assert "too small to calibrate" in verdict.reason
    assert "too small to calibrate" in training.warnings[-1]


@pytest.mark.parametrize("rate", [0.02, 0.05, 0.2])
def test_identified_verdicts_keep_the_error_rate_on_new_specimens(overlapping, rate):
    model, targets = overlapping
    verdicts = [(model.classify(x, policy=Policy(error_rate=rate)), truth) for x, truth in targets]
    wrong = [v.label != truth for v, truth in verdicts if v.outcome == "identified"]
    assert len(wrong) > 4 * rate * len(targets)
    assert np.mean(wrong) <= rate
    assert np.mean([truth in v.candidates for v, truth in verdicts]) >= 1 - rate - 0.01


def test_a_new_spot_can_settle_a_target(overlapping):
    target = overlapping[0].begin()

    def fire_at(share):
        for frame in toy_frames({"alpha": share, "beta": 1 - share}, 20):
            if target.next == "fire":
                target.add(frame)
        return target.next, target.verdict().outcome

    assert fire_at(0.5) == ("move", "ambiguous")
    with pytest.raises(RuntimeError, match="next step is 'move'"):
        target.lose()
    target.moved()
    assert fire_at(0.7) == ("done", "identified")
    assert target.verdict().label == "rich"


@pytest.fixture(scope="module")
def overlapping(quick):
    """Two classes whose specimens overlap, so that some errors survive any number of shots."""
    rng = np.random.default_rng(0)

    def specimen(name):
        share = float(np.clip(rng.normal({"lean": 0.4, "rich": 0.6}[name], 0.08), 0, 1))
        return toy_frames({"alpha": share, "beta": 1 - share}, 4, rng.integers(2**32))

    frames = {name: np.vstack([specimen(name) for _ in range(100)]) for name in ("lean", "rich")}
    model = train(library_of(frames, np.arange(800) // 4), quick).model
    return model, [(specimen(name), name) for name in ("lean", "rich") * 250]


def test_each_channel_has_a_drift_of_its_own(quick):
    axis = np.r_[np.linspace(300, 400, 400), np.linspace(400.3, 500, 320)]
    frames = {name: toy_frames(name, 30, wavelength_nm=axis) for name in ("alpha", "beta")}
    model = train(library_of(frames, wavelength_nm=axis), quick).model
    drifted = toy_frames("alpha", 1, 9, axis - np.where(axis < 400.1, 0.4, -0.2))
    assert model.classify(drifted).channel_shifts_nm == pytest.approx([0.4, -0.2], abs=0.04)


def test_a_candidate_too_large_to_uplink_is_passed_over(quick):
    recipe = replace(quick, selection=Selection([20, 600], trees=10), max_kilobytes=8)
    training = train(toy_library(), recipe)
    assert len(training.model.selected_nm) == 20
    assert len(training.model.data) <= 8000
    assert "max_kilobytes" in train(toy_library(), replace(recipe, max_kilobytes=1)).warnings[-1]


def test_a_recipe_that_leaves_too_few_bins_is_refused(quick):
    with pytest.raises(OrelightError, match="leaves 6 bins"):
        train(toy_library(), replace(quick, bins=Bins(pixels_per_bin=100)))


def test_the_dark_level_alone_cannot_name_a_class(quick):
    frames = {"early": toy_frames("alpha", 60, 1), "late": toy_frames("alpha", 60, 2) + DARK}
    assert train(library_of(frames), quick).model.provenance.validation_accuracy < 0.7


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4)), min_size=1), st.integers(2, 5))
def test_folds_never_split_a_specimen_nor_hold_out_a_whole_class(frames, count):
    labels = np.array([label for label, _ in frames])
    groups = np.array([f"{label}/{specimen}" for label, specimen in frames])
    folds = grouped_folds(labels, groups, count, seed=0).of_frame
    for label in set(labels):
        own, specimens = folds[labels == label], groups[labels == label]
        assert len(set(own)) > 1 or own[0] == NEVER_HELD_OUT
        if len(set(specimens)) > 1:
            assert len(set(zip(own, specimens, strict=True))) == len(set(specimens))
        else:
            assert (np.diff(own) >= 0).all()  # blocks of time


def test_a_frame_that_overflows_the_classifier_is_refused():
    recipe = replace(load_recipe("saeidfirozeh2026"), selection=Selection([50], 10), forest=None)
    model = train(toy_library(("alpha", "beta"), specimens=2), recipe).model
    verdict = model.classify(toy_frames("alpha") * 1e24)
    assert (verdict.outcome, verdict.novelty) == ("no_signal", None)
    assert "not finite" in verdict.reason


def test_finer_bins_are_used_only_where_narrow_lines_part_the_classes(quick):
    recipe = replace(quick, bins=Bins(max_bins=160, finer_bins=640))
    assert train(toy_library(("alpha", "beta")), recipe).model.bundle.binning.width == 4
    frames = {"even": toy_frames("alpha", 90, 1), "odd": toy_frames("alpha", 90, 2)}
    frames["even"][:, [320, 323]] += 60
    frames["odd"][:, [321, 322]] += 60
    model = train(library_of(frames), replace(recipe, prepare=Prepare())).model
    assert model.bundle.binning.width == 1
    assert model.provenance.validation_accuracy > 0.9


def test_lines_that_no_class_has_make_a_target_unknown(quick):
    model = train(toy_library(("alpha", "beta")), quick).model
    laced = toy_frames("alpha", 5, 9) + 0.3 * (toy_frames("zeta", 5) - DARK)
    assert model.classify(laced).outcome == "unknown"
    spiked = toy_frames("alpha", 9)
    spiked[0, 333:335] += 30_000  # too wide to be mended
    assert model.classify(spiked).outcome == "identified"


def test_many_classes_keep_the_size_limit_or_say_why_not(quick):
    rng = np.random.default_rng(0)
    lines = np.exp(-2 * (WAVELENGTH_NM - rng.uniform(305, 495, (70, 8, 1))) ** 2).sum(axis=1)
    counts = 5000 * np.repeat(lines, 6, axis=0) + toy_frames(None, 420)
    library = Library.from_arrays(counts, WAVELENGTH_NM, np.arange(420) // 6, np.arange(420) // 2)
    recipe = replace(quick, selection=Selection([150], 30, classes_per_tree=20), max_kilobytes=65)
    training = train(library, recipe)
    assert len(training.model.data) <= 65_000
    assert training.model.provenance.validation_accuracy > 0.98
    assert not training.warnings
    (warning,) = train(library, replace(recipe, max_kilobytes=20)).warnings
    assert "over the recipe's max_kilobytes of 20" in warning
    assert "mean spectra of its 70 classes take" in warning
