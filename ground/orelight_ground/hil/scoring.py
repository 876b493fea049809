"""A traverse's verdicts in words: a line for each, and a summary."""

from collections.abc import Sequence

from orelight_ground.evaluation.scores import Score
from orelight_ground.hil.traverse import Visit
from orelight_ground.library import fold_label
from orelight_ground.text.telemetry import verdict_line
from orelight_ground.text.verdicts import counted, percent


def is_right(visit: Visit) -> bool:
    label = visit.report.verdict.label
    return label is not None and fold_label(label) == fold_label(visit.truth)


def visit_line(number: int, visit: Visit, width: int) -> str:
    verdict = visit.report.verdict
    mark = "-" if verdict.label is None else "right" if is_right(visit) else "WRONG"
    fault = f"  [{visit.fault}]" if visit.fault else ""
    return f"{number:4}  {visit.truth:{width}}  {mark:5}  {verdict_line(verdict)}{fault}"


def summary(visits: Sequence[Visit], max_shots: int) -> list[str]:
    verdicts = [visit.report.verdict for visit in visits]
    truths = [str(v.report.verdict.label) if is_right(v) else v.truth for v in visits]
    score = Score.of(verdicts, truths)
    outcomes = ", ".join(f"{count} {outcome}" for outcome, count in score.outcomes.items())
    shots, fired = sum(v.shots for v in verdicts), sum(visit.fired for visit in visits)
    return [
        f"{counted(score.count, 'target')}: {outcomes}",
        f"Accuracy: {percent(score.accuracy)} of the {score.labelled} with a usable frame; "
        f"wrong among those identified: {percent(score.wrongly_identified)}",
        f"Shots: {shots:,} charged and {fired:,} fired, {shots / score.count:.1f} a target; "
        f"{1 - shots / (max_shots * score.count):.0%} saved against a fixed {max_shots}",
    ]
