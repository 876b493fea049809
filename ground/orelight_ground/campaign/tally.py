"""The sums of a campaign, for the terminal and the report alike."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from statistics import fmean, median
from typing import get_args

from orelight.verdict import Outcome, Verdict
from orelight_flight.telemetry import VerdictReport
from orelight_ground.text.verdicts import percent

FINDS_HEADER = (
    *("class", "identified", "median probability", "lowest", "mean shots"),
    *("possible in", "lesser part of"),
)
_EPOCH = datetime(1970, 1, 1)


@dataclass(frozen=True)
class Tally:
    """`saved` is against firing `allowed`, each target's `max_shots`.

    An interrupted target was cut short and not decided, so it saves nothing.
    """

    outcomes: dict[Outcome, int]
    shots: int
    allowed: int
    saved: int

    @classmethod
    def of(cls, reports: Sequence[VerdictReport]) -> "Tally":
        counts = Counter(report.verdict.outcome for report in reports)
        decided = [report for report in reports if report.verdict.outcome != "interrupted"]
        return cls(
            outcomes={outcome: counts[outcome] for outcome in get_args(Outcome)},
            shots=sum(report.verdict.shots for report in reports),
            allowed=sum(report.policy.max_shots for report in decided),
            saved=sum(max(r.policy.max_shots - r.verdict.shots, 0) for r in decided),
        )

    @property
    def saved_share(self) -> float:
        return self.saved / max(self.allowed, 1)


def finds(reports: Sequence[VerdictReport]) -> list[list[object]]:
    """A row a class, under FINDS_HEADER.

    It is possible in the ambiguous targets that list it, and the lesser part of identified
    mixtures.
    """
    identified: dict[str, list[Verdict]] = defaultdict(list)
    possible: Counter[str] = Counter()
    lesser: Counter[str] = Counter()
    for verdict in (report.verdict for report in reports):
        if verdict.outcome == "identified" and verdict.label:
            identified[verdict.label].append(verdict)
            lesser.update(name for name in verdict.mixture or () if name != verdict.label)
        elif verdict.outcome == "ambiguous":
            possible.update(verdict.candidates)
    rows: list[list[object]] = []
    for name in sorted({*identified, *possible, *lesser}, key=lambda n: (-len(identified[n]), n)):
        figures = ["-", "-", "-"]
        if verdicts := identified[name]:
            chances = [min(verdict.probabilities[name], 0.999) for verdict in verdicts]
            shots = fmean(verdict.shots for verdict in verdicts)
            figures = [percent(median(chances)), percent(min(chances)), f"{shots:.1f}"]
        rows.append([name, len(verdicts), *figures, possible[name], lesser[name]])
    return rows


def board_time(time_ns: int) -> datetime:
    """In UTC. The clock may be far out, beyond what `fromtimestamp` takes on some systems."""
    return _EPOCH + timedelta(seconds=time_ns // 10**9)


def time_text(report: VerdictReport) -> str:
    return str(board_time(report.time_ns))
