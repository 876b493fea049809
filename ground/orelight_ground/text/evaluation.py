"""An evaluation as rows of text, the same on the terminal and in its report."""

from typing import TYPE_CHECKING

from orelight_ground.text.verdicts import percent

if TYPE_CHECKING:
    from orelight_ground.evaluation.scores import Evaluation


def class_table(result: "Evaluation") -> tuple[list[str], list[list[object]]]:
    rows: list[list[object]] = [
        [
            name,
            s.count,
            s.labelled,
            percent(s.accuracy),
            percent(s.identified),
            s.outcomes.get("unknown", 0),
        ]
        for name, s in result.class_scores().items()
    ]
    return ["Class", "Frames", "Usable", "Accuracy", "Identified", "Unknown"], rows
