"""`orelight evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING

import orelight
from orelight_ground.commands.options import PAGE, FileOptions, PolicyOptions, check_output
from orelight_ground.text.terminal import emit, note, say, table, warn
from orelight_ground.text.verdicts import percent

if TYPE_CHECKING:
    from orelight_ground.evaluation.scores import Evaluation


def command(
    model: str,
    library: Path,
    /,
    *,
    report: Path | None = None,
    json: bool = False,
    rule: PolicyOptions = PolicyOptions(),  # noqa: B008
    files: FileOptions = FileOptions(),
) -> None:
    """Score a model on labelled spectra, as single frames and as targets.

    Parameters
    ----------
    model
        A model file, or a shipped model: minerals or minerals-uv.
    library
        Labelled spectra that the model was not trained on.
    report
        Also write this HTML report.
    json
        Print the scores as one JSON object.
    """
    from orelight_ground.evaluation.scores import evaluate
    from orelight_ground.library import load_library

    check_output(report, files.dark, model, library, suffixes=PAGE)
    if report:  # now, so that a missing extra is named before the work
        from orelight_ground.reports.model_reports import write_evaluation_report
    policy, loaded = rule.policy(), orelight.load(model)
    frames = load_library(library, reading=files.reading())
    for mismatch in frames.acquisition.mismatches(loaded.acquisition):
        warn(mismatch)
    result = evaluate(loaded, frames, policy)
    if unseen := result.unseen_classes:
        warn(f"counted as wrong, because the model has no such class: {', '.join(unseen)}")
    if json:
        emit(
            {
                "accuracy": result.frame_score.accuracy,
                "simulated": bool(frames.simulated.any()),
                "frames": result.frame_score,
                "targets": result.target_score,
                "classes": result.class_scores(),
                "unseen_classes": unseen,
            }
        )
    else:
        _show(result, frames.origin)
    if report:
        write_evaluation_report(report, (Path(model).name, library.name), frames, result)
        note(f"Wrote {report}")


def _show(result: "Evaluation", origin: str) -> None:
    table(*result.class_table())
    say()
    scores = [result.frame_score, result.target_score]
    table(
        [f"On {origin} spectra", "Single frames", "Targets"],
        [
            ["Count", *(f"{s.count:,}" for s in scores)],
            ["With a usable frame", *(f"{s.labelled:,}" for s in scores)],
            ["  right label", *(percent(s.accuracy) for s in scores)],
            ["  truth among the candidates", *(percent(s.truth_in_candidates) for s in scores)],
            ["  identified", *(percent(s.identified) for s in scores)],
            ["    of which wrongly", *(percent(s.wrongly_identified) for s in scores)],
            ["  mean shots", *(f"{s.mean_shots:.2f}" if s.mean_shots else "-" for s in scores)],
        ],
    )
