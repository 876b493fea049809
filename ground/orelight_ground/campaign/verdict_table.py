"""Verdicts as CSV, which a spreadsheet opens without running or reinterpreting anything."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path

from orelight.atomic_write import atomic_write
from orelight_flight.telemetry import VerdictReport
from orelight_ground.campaign.tally import time_text
from orelight_ground.text.terminal import plain

# Where commas are decimal, a spreadsheet starts a new cell at each semicolon, quotes or not.
_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[-=+@\uff0d\uff1d\uff0b\uff20])""")
_NUMERIC = re.compile(r"\s*\d[\d\s.,:/eE+%-]*")  # such as 007, 1-2 or 3e5

HEADER = [
    *("time_utc", "target", "outcome", "label", "probability", "candidates", "mixture", "nearest"),
    *("entropy", "novelty", "shift_nm", "shots", "usable_shots", "saturated_shots", "max_shots"),
    *("model", "reason", "warnings"),
]


def write_csv(path: Path, reports: Sequence[VerdictReport]) -> None:
    """The byte-order mark is what tells Excel that the text is UTF-8."""
    text = io.StringIO()
    csv.writer(text).writerows([HEADER, *map(_row, reports)])
    with atomic_write(path) as file:
        file.write(text.getvalue().encode("utf-8-sig"))


def _row(report: VerdictReport) -> list[object]:
    verdict = report.verdict
    mixture = [f"{name} {share:.0%}" for name, share in (verdict.mixture or {}).items()]
    probability = verdict.probabilities.get(verdict.label or "")
    numbers = verdict.entropy, verdict.novelty, verdict.shift_nm
    return [
        time_text(report),
        _text(report.target),
        verdict.outcome,
        _text(verdict.label),
        _number(probability),
        *(_text(" | ".join(names)) for names in (verdict.candidates, mixture, verdict.nearest)),
        *map(_number, numbers),
        verdict.shots,
        verdict.usable_shots,
        verdict.saturated_shots,
        report.policy.max_shots,
        _text(report.model),
        _text(verdict.reason),
        _text(" | ".join(report.warnings)),
    ]


def _text(value: str | None) -> str:
    """An apostrophe goes before whatever would be read as a formula, a number or a date."""
    text = plain(value or "").replace("\n", " ")
    return f"'{text}" if _NUMERIC.fullmatch(text) else _FORMULA.sub(r"\1'", text)


def _number(value: float | None) -> float | None:
    return None if value is None else round(value, 3) + 0.0  # which turns -0.0 into 0.0
