"""One rule for a refused frame, in `evaluate`, `train --against` and `compare`."""

from types import SimpleNamespace

import numpy as np
import pytest
from msgspec.structs import replace

from orelight.policy import Policy
from orelight_ground.comparison import studies
from orelight_ground.comparison.jobs import probabilities
from orelight_ground.comparison.results import Attempt, Method
from orelight_ground.comparison.splits import KINDS, Split
from orelight_ground.evaluation import model_change
from orelight_ground.evaluation.scores import evaluate
from orelight_ground.library import Library
from orelight_ground.recipe import load_recipe
from orelight_ground.reports.model_reports import write_evaluation_report
from orelight_ground.training import train
from tests.toy import WAVELENGTH_NM, toy_frames, toy_library


def all_alpha(*frames):
    counts = np.vstack(frames)
    return Library.from_arrays(counts, WAVELENGTH_NM, ["alpha"] * len(counts), ["a"] * len(counts))


def by_model_change(models, library):
    change = model_change.compare(*models, library, model_change.TestSet(library, ""))
    (alpha,) = (each for each in change.classes if each.name == "alpha")
    return [right / scored for right, scored in (alpha.old, alpha.new)]


def by_comparison(models, library):
    classes, rows = models[0].classes, np.arange(len(library))
    truths = np.full(len(rows), classes.index("alpha"))
    splits = [Split(kind, rows, rows) for kind in KINDS]
    tried = {}
    for at, model in enumerate(models):
        scores = probabilities(model, library.counts(), classes)
        attempts = [Attempt("", truths, scores, 1, 0, 0, [])]
        tried[Method(str(at), "none", "LR", False)] = dict.fromkeys(splits, attempts)
    results = studies._results(SimpleNamespace(labels=truths, blends=None), tried)
    return [result.mean("accuracy") for result in results if result.split == "grouped"]


@pytest.mark.parametrize("score", [by_model_change, by_comparison])
def test_a_misfire_is_not_scored_but_refusing_a_usable_frame_is_wrong(
    score, toy_model, quick_recipe
):
    recipe = load_recipe(quick_recipe)
    quality = replace(recipe.quality, min_line=200.0, min_glow=1e6)
    strict = train(toy_library(), replace(recipe, quality=quality)).model
    faint = toy_frames({"alpha": 0.1})
    assert (toy_model.classify(faint).label, strict.classify(faint).label) == ("alpha", None)
    library = all_alpha(toy_frames("alpha", 2), toy_frames("beta"), faint, toy_frames(None, 3))

    for model, alone in (toy_model, 3 / 4), (strict, 2 / 3):
        assert evaluate(model, library).frame_score.accuracy == alone
        assert score([model, model], library) == [alone, alone]
    assert score([toy_model, strict], library) == [3 / 4, 2 / 4]


def test_error_against_shots_leaves_out_the_dust_shots(toy_model, tmp_path):
    library = all_alpha(toy_frames("beta", 3), toy_frames("alpha", 2))  # beta is the dust
    assert evaluate(toy_model, library).errors_by_shots[:4].tolist() == [1, 1, 1, 1]
    result = evaluate(toy_model, library, Policy(dust_shots=3))
    np.testing.assert_array_equal(result.errors_by_shots, [np.nan, np.nan, np.nan, 0, 0])
    write_evaluation_report(tmp_path / "report.html", ("model", "library"), library, result)
    assert "that many shots" in (tmp_path / "report.html").read_text()
