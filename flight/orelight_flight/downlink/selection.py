"""Chooses frames from the log and compresses them, with one target's frames in memory at a time."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from orelight.arrays import Ints
from orelight.axis import Knots
from orelight.errors import OrelightError
from orelight.model import Model
from orelight_flight.downlink.codec import Packed, compress
from orelight_flight.downlink.format import Setup
from orelight_flight.downlink.likeness import class_spacing, signature
from orelight_flight.downlink.ranking import Candidate, rank, worth
from orelight_flight.log.reader import Log, Shots
from orelight_flight.telemetry import VerdictReport

FrameKey = tuple[str, int]  # a target's id, and a shot

_MOST_RIVALS = 1500  # targets that are compared with each other, which bounds the memory
_MOST_REMEMBERED = 500  # of those that have come down in full, the latest
_FEWEST_BYTES_A_PIXEL = 0.2


@dataclass(frozen=True)
class Selection:
    """`frames` are in order of merit, and are more than will fit."""

    frames: list[tuple[FrameKey, Setup, Packed]]
    waiting: int
    gone: int


class Sifter:
    """Picks out the frames of a target that its verdict rests on."""

    def __init__(self, log: Log) -> None:
        self._model = lru_cache(4)(log.model)
        self.spacing = lru_cache(None)(lambda model_id: class_spacing(self._model(model_id)))

    def usable(self, report: VerdictReport, shots: Shots) -> list[int]:
        """Neither dust nor misfires. None at all, if the model that could tell them is gone."""
        try:
            model: Model = self._model(report.model)
            return [
                shot
                for shot in _past_the_dust(report)
                if shot in shots
                if model.signal(shots[shot].counts, shots[shot].wavelength_nm) is not None
            ]
        except (OSError, OrelightError):
            return []


def select(
    log: Log,
    reports: Sequence[VerdictReport],
    sent: Collection[FrameKey],
    wanted: Collection[str],
    room_bytes: int,
) -> Selection:
    down = Counter(target_id for target_id, _ in sent)
    worths = {r.target_id: value for r in reports if (value := worth(r.verdict, wanted))}
    by_id = {r.target_id: r for r in reports if r.target_id in worths or r.target_id in down}
    owed = {id: by_id[id].verdict.usable_shots - down[id] for id in worths}
    owed = {id: frames for id, frames in owed.items() if frames > 0}
    remembered = {*[id for id in by_id if id not in owed][-_MOST_REMEMBERED:]}

    # Only once its frames are seen to remain may a target take a rival's place.
    sifter, waiting = Sifter(log), 0
    rivals: list[tuple[float, int, str, list[int], int, Candidate]] = []
    settled = []
    for order, (id, shots) in enumerate(log.targets(owed.keys() | remembered) if owed else ()):
        if not (usable := sifter.usable(by_id[id], shots)):
            continue
        queue = [shot for shot in usable if id in owed and (id, shot) not in sent]
        mean = np.mean([shots[shot].counts for shot in usable], axis=0)
        spacing = sifter.spacing(by_id[id].model)
        candidate = Candidate(worths.get(id, 0), signature(mean), spacing, down[id], len(queue))
        waiting += len(queue)
        if not queue:
            settled.append(candidate)
            continue
        push = heapq.heappush if len(rivals) < _MOST_RIVALS else heapq.heappushpop
        push(rivals, (candidate.worth, -order, id, queue, len(mean), candidate))

    rivals.sort(reverse=True)
    chosen: list[FrameKey] = []
    for best in rank([rival[-1] for rival in rivals] + settled[-_MOST_REMEMBERED:]):
        _, _, id, queue, pixels, _ = rivals[best]
        if (room_bytes := room_bytes - int(pixels * _FEWEST_BYTES_A_PIXEL)) < 0:
            break
        chosen.append((id, queue.pop(0)))
    packed = dict(_compressed(log, set(chosen), by_id, sifter)) if chosen else {}
    frames = [(key, *packed[key]) for key in chosen if key in packed]
    return Selection(frames, waiting, max(sum(owed.values()) - waiting, 0))


def _compressed(
    log: Log, keys: set[FrameKey], reports: dict[str, VerdictReport], sifter: Sifter
) -> Iterator[tuple[FrameKey, tuple[Setup, Packed]]]:
    axes: dict[int, tuple[Knots, Ints]] = {}
    for id, shots in log.targets({id for id, _ in keys}):
        for shot, frame in shots.items():
            if (id, shot) not in keys:
                continue
            if frame.setup.id not in axes:
                # A recalibrated axis may overlap itself at a seam.
                axis_nm, order = np.unique(frame.wavelength_nm, return_index=True)
                axes[frame.setup.id] = Knots.through(axis_nm), order
            knots, pixels = axes[frame.setup.id]
            setup = Setup(knots, frame.acquisition, round(sifter.spacing(reports[id].model), 4))
            yield (id, shot), (setup, compress(frame.counts[pixels]))


def _past_the_dust(report: VerdictReport) -> Iterator[int]:
    shot, dust_left = 0, report.policy.dust_shots
    for step in report.steps:
        shot += step in "fl"
        if step == "m":
            dust_left = report.policy.dust_shots
        elif step == "f" and (dust_left := dust_left - 1) < 0:
            yield shot
