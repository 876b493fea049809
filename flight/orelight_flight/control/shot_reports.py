"""Describes each shot for whoever is watching."""

import heapq

import numpy as np

from orelight.arrays import Floats
from orelight.verdict import Shot
from orelight_flight.control.tasks import Identification, Task
from orelight_flight.links.interface import Counts
from orelight_flight.telemetry import ShotReport

_PREVIEW_POINTS = 512
_PREVIEW_INTERVAL_S = 0.09  # every shot of a 10 Hz laser
_LEADING = 5


class ShotReporter:
    def __init__(self) -> None:
        self._preview_due = 0.0

    def report(
        self, task: Task, shot: Shot, counts: Counts | None, wavelength_nm: Floats, now: float
    ) -> ShotReport:
        entropy, leading = None, {}
        if isinstance(task, Identification):
            verdict = task.verdict()
            entropy, chances = verdict.entropy, verdict.probabilities
            leading = {
                n: chances[n] for n in heapq.nlargest(_LEADING, chances, chances.__getitem__)
            }
        preview, preview_nm = [], []
        if counts is not None and now >= self._preview_due:
            self._preview_due = now + _PREVIEW_INTERVAL_S
            starts = np.arange(0, len(counts), -(-len(counts) // _PREVIEW_POINTS))
            preview = np.nan_to_num(np.fmax.reduceat(counts, starts), posinf=0, neginf=0).tolist()
            preview_nm = wavelength_nm[starts].tolist()
        return ShotReport(
            task.id,
            task.name,
            task.shots,
            task.next,
            shot.refusal,
            shot.saturated,
            entropy,
            leading,
            preview,
            preview_nm,
        )
