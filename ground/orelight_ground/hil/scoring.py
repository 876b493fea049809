"""A traverse's verdicts in words: a line for each, and a summary."""

from collections import Counter
from collections.abc import Sequence

from orelight_ground.hil.traverse import Visit
from orelight_ground.library import fold_label
from orelight_ground.verdict_text import verdict_line


def is_right(visit: Visit) -> bool:
    label = visit.report.verdict.label
    return label is not None and fold_label(label) == fold_label(visit.truth)


def visit_line(number: int, visit: Visit, width: int) -> str:
    mark = "-" if visit.report.verdict.label is None else "right" if is_right(visit) else "WRONG"
    fault = f"  [{visit.fault}]" if visit.fault else ""
    return (
        f"{number:4}  {visit.truth:{width}}  {mark:5}  {verdict_line(visit.report.verdict)}{fault}"
    )


def summary(visits: Sequence[Visit], max_shots: int) -> list[str]:
    verdicts = [visit.report.verdict for visit in visits]
    outcomes = Counter(verdict.outcome for verdict in verdicts)
    lines = [f"{len(visits)} targets: " + ", ".join(f"{n} {o}" for o, n in outcomes.most_common())]
    for title, chosen in (
        ("of those with a usable frame", [v for v in visits if v.report.verdict.label]),
        ("of those identified", [v for v in visits if v.report.verdict.outcome == "identified"]),
    ):
        if chosen:
            right = sum(map(is_right, chosen))
            lines.append(f"Accuracy {title}: {right / len(chosen):.1%} ({right} of {len(chosen)})")
    shots, fixed = sum(verdict.shots for verdict in verdicts), max_shots * len(visits)
    lines.append(
        f"Shots: {shots:,} charged and {sum(visit.fired for visit in visits):,} fired, "
        f"{shots / len(visits):.1f} a target; "
        f"{1 - shots / fixed:.0%} saved against a fixed {max_shots}"
    )
    return lines
