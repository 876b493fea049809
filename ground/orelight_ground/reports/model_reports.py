"""The reports of `orelight train` and `orelight evaluate`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from orelight.bundle import Bundle
from orelight.model import Model
from orelight_ground.comparison.grids import Setting
from orelight_ground.evaluation.findings import Findings
from orelight_ground.evaluation.mistakes import Mistake, mistakes_table
from orelight_ground.evaluation.scores import Evaluation, errors_by_shots
from orelight_ground.library import Library
from orelight_ground.reports import heat_maps
from orelight_ground.reports.library_sections import pca_figure, sample_rows, set_aside_section
from orelight_ground.reports.mixture_section import model_mixture_section
from orelight_ground.reports.oxide_section import oxide_section
from orelight_ground.reports.page import Page, report
from orelight_ground.reports.score_figures import confusion_section, curves_figure
from orelight_ground.reports.selected_lines import LibraryLines
from orelight_ground.reports.spectrum_plot import Selected
from orelight_ground.reports.style import new_figure
from orelight_ground.text.verdicts import counted, listed, percent
from orelight_ground.training import Training
from orelight_ground.training.chemistry.trainer import held_out

_MAX_NAMES = 30
_SPECIMENS_SHOWN = 15
_MAX_SPECIMENS = 1000


def write_training_report(path: Path, model_name: str, training: Training) -> None:
    model, library, findings = training.model, training.library, Findings.of(training)
    validated = len(model.classes) - len(findings.unvalidated)
    with report(path, f"Training of {model_name}", _about(library)) as page:
        page.tiles(
            {
                "of held-out single frames labelled rightly": percent(
                    model.provenance.validation_accuracy
                ),
                "classes validated": f"{validated} of {len(model.classes)}",
                "independent targets held out": f"{training.support.targets.sum():,}",
                "to uplink": f"{len(model.data) / 1000:.0f} KB",
            }
        )
        _model_facts(page, model, findings.facts())
        for warning in training.warnings:
            page.warning(warning)
        if training.trials:
            _validation_section(page, training)
            _mistakes_section(page, findings.mistakes)
            _candidates_section(page, training)
        elif library.compositions is not None:
            usable = library.take(training.rows)
            held = usable.take(held_out(usable.labels.tolist(), usable.groups.tolist()))
            oxide_section(page, model, held, "held out from the network")
        _library_sections(
            page, model, library, training.set_aside, "training frames, which flatters"
        )


def write_evaluation_report(
    path: Path, names: tuple[str, str], library: Library, result: Evaluation
) -> None:
    """`names` are the model's and the library's."""
    model, frames, targets = result.model, result.frame_score, result.target_score
    wrongly = percent(targets.wrongly_identified)
    library = replace(library, labels=result.truths)
    with report(path, "Evaluation of {} on {}".format(*names), _about(library)) as page:
        page.tiles(
            {
                f"of {frames.labelled:,} usable single frames labelled rightly": percent(
                    frames.accuracy
                ),
                f"of {targets.labelled:,} targets labelled rightly": percent(targets.accuracy),
                f"of targets identified, {wrongly} of them wrongly": percent(targets.identified),
                "of targets unknown, and so not right": percent(targets.share("unknown")),
            }
        )
        shots = f", at {targets.mean_shots:.1f} shots a target" if targets.mean_shots else ""
        specimens = counted(len(set(library.groups.tolist())), "specimen")
        facts = {"Tested on": specimens + shots}
        if targets.labelled:
            facts["Candidates"] = f"held the truth for {percent(targets.truth_in_candidates)}"
        if (held := result.truth_in_group) is not None:
            facts["Group"] = f"held the truth for {percent(held)} of the targets that got one"
        if result.varieties:
            facts["Scored"] = listed(result.varieties, _MAX_NAMES)
        _model_facts(page, model, facts)
        if unseen := result.unseen_classes:
            page.warning(
                f"Counted as wrong, because the model lacks them: {listed(unseen, _MAX_NAMES)}"
            )
        if frames.labelled:
            _test_section(page, result)
            _mistakes_section(page, result.mistakes)
        oxide_section(page, model, library, "of this library")
        set_aside = {row: why for row, why in enumerate(result.frames.refusal) if why}
        _library_sections(page, model, library, set_aside, "this library's frames")


def _about(library: Library) -> str:
    first_nm, last_nm = library.wavelength_nm[[0, -1]]
    pixels = f"{len(library.wavelength_nm):,} pixels, {first_nm:.0f}-{last_nm:.0f} nm"
    return f"{len(library):,} {library.origin} frames of {pixels}"


def _model_facts(page: Page, model: Model, more: Mapping[str, str]) -> None:
    made = model.provenance
    page.facts(
        {
            "Model": f"{model.id}, recipe {made.recipe}, seed {made.seed}",
            "Classifier": made.classifier,
            "Trained on": f"{made.measured_frames:,} measured and "
            f"{made.simulated_frames:,} simulated frames",
            "Validation": made.validation,
            **more,
        }
    )


def _validation_section(page: Page, training: Training) -> None:
    page.section("Held-out frames")
    if not training.support.validated.all():
        page.warning(
            "The frames of an untested class were held out from the same few shots that trained "
            "the model, so its scores here flatter."
        )
    page.text(
        f"These {len(training.trials):,} frames were each scored by a model that had not been "
        "trained on them. They also chose the classifier and calibrated it, so confirm the figures "
        "on new spectra with orelight evaluate."
    )
    trials = training.trials
    truths = np.array([trial.label for trial in trials])
    by_shot = [[belief.probabilities.argmax() for belief in trial.beliefs] for trial in trials]
    first = np.array([trial.beliefs[0].probabilities for trial in trials])
    errors = errors_by_shots(truths, by_shot)
    caption = "A target whose usable shots ran out, or stopped helping, keeps its last label."
    confusion_section(page, (truths, first), training.model.classes)
    curves_figure(page, (truths, first), errors, caption)


def _mistakes_section(page: Page, mistakes: Sequence[Mistake]) -> None:
    page.section("Specimens that went wrong")
    if not mistakes:
        page.text("Every usable frame of every specimen was right.")
        return
    page.text(
        f"Frames of {counted(len(mistakes), 'specimen')} were not right; the worst come first. One "
        "that is nearly always taken for the same class may be mislabelled, coated or impure."
    )
    page.table(*mistakes_table(mistakes[:_SPECIMENS_SHOWN]))
    if others := mistakes[_SPECIMENS_SHOWN:_MAX_SPECIMENS]:
        with page.folded(f"The next {len(others):,}"):
            page.table(*mistakes_table(others))


def _candidates_section(page: Page, training: Training) -> None:
    page.section("Grid search")
    page.text(
        f"Validation chose the {training.model.provenance.classifier}. It weighs how honest each "
        "candidate's probabilities are, and its size, so it need not choose the most accurate."
    )
    grid: dict[Setting, float] = {}
    for held in sorted(training.validation, key=lambda held: str(held.candidate)):
        name = re.sub(r" (on|from) \d+ features", "", str(held.candidate))
        grid[("classifier", name), ("features", held.candidate.features)] = held.accuracy
    figure = new_figure(1.2 + 0.3 * len({setting[0] for setting in grid}), 7.5)
    heat_maps.draw_heat_map(figure.subplots(), grid, "Candidates", max_rows=len(grid))
    page.figure(
        figure, "Grid-search heat map: held-out accuracy in per cent, with the highest framed."
    )


def _test_section(page: Page, result: Evaluation) -> None:
    page.section("Scores")
    classes = [*result.model.classes, *result.unseen_classes]
    number = {name: at for at, name in enumerate(classes)}
    usable = result.frames.outcome != "no_signal"
    frames = result.frames[usable]
    truths = np.array([number[name] for name in result.truths[usable].tolist()])
    scores = np.pad(np.nan_to_num(frames.probabilities), ((0, 0), (0, len(result.unseen_classes))))
    caption = (
        "Error is what it would be had every target been given that many shots. These three judge "
        "the most probable class, even where the verdict is unknown."
    )
    unknown = frames.outcome == "unknown"
    confusion_section(page, (truths, scores * ~unknown[:, None]), classes)
    curves_figure(page, (truths, scores), result.errors_by_shots, caption)
    with page.folded("Single frames by class"):
        page.table(*result.class_table())


def _library_sections(
    page: Page, model: Model, library: Library, set_aside: Mapping[int, str], whose: str
) -> None:
    usable = library.take(~np.isin(np.arange(len(library)), list(set_aside)))
    sample = usable.take(sample_rows(usable.labels))
    if len(sample):
        if len(model.selected_nm):
            page.section("Selected wavelengths")
            LibraryLines(sample).show(page, Selected.by(model), "the model")
        model_mixture_section(page, model, sample, whose)
    set_aside_section(page, library, set_aside)
    signals = [model.signal(frame, sample.wavelength_nm) for frame in sample.counts()]
    preprocess = model.bundle.preprocess if isinstance(model.bundle, Bundle) else model.bundle.lines
    features = [preprocess.compress(s) for s in signals if s is not None]
    labels = sample.labels[np.array([s is not None for s in signals], dtype=bool)]
    pca_figure(page, np.array(features), labels, "preprocessed as the model does")
