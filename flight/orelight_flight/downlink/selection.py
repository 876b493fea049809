"""Chooses frames from the log and compresses them, with one target's frames in memory at a time."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import msgspec
import numpy as np

from orelight.arrays import Ints
from orelight.axis.channels import Knots
from orelight.errors import OrelightError
from orelight_flight.downlink.codec import Packed, compress
from orelight_flight.downlink.format import Setup
from orelight_flight.downlink.ranking import Candidate, rank
from orelight_flight.downlink.signature import class_spacing, signature
from orelight_flight.log.reader import Log, Shots
from orelight_flight.telemetry import VerdictReport

FrameKey = tuple[str, int]  # a target's id, and a shot

_MAX_RIVALS = 1500  # targets that are compared with each other, which bounds the memory
_MAX_REMEMBERED = 500  # of those that have come down in full, the latest
_MIN_BYTES_A_PIXEL = 0.25


class Claim(msgspec.Struct, frozen=True, gc=False):
    """The little of a verdict that selection needs, since a mission's worth must fit in memory."""

    worth: float
    model: str
    steps: str
    dust_shots: int
    usable_shots: int

    @classmethod
    def of(cls, report: VerdictReport, worth: float = 0.0) -> "Claim":
        dust_shots, usable_shots = report.policy.dust_shots, report.verdict.usable_shots
        return cls(worth, report.model or "", report.steps, dust_shots, usable_shots)

    def past_the_dust(self) -> Iterator[int]:
        shot, dust_left = 0, self.dust_shots
        for step in self.steps:
            shot += step in "fl"
            if step == "m":
                dust_left = self.dust_shots
            elif step == "f" and (dust_left := dust_left - 1) < 0:
                yield shot


@dataclass(frozen=True)
class Selection:
    """`frames` are in order of merit, and are more than will fit."""

    frames: list[tuple[FrameKey, Setup, Packed]]
    waiting: int
    gone: int


class Sifter:
    """Picks out the frames of a target that its verdict rests on."""

    def __init__(self, log: Log) -> None:
        self._model = lru_cache(2)(log.model)
        self.spacing = lru_cache(None)(lambda model_id: class_spacing(self._model(model_id)))

    def usable(self, claim: Claim, shots: Shots) -> list[int]:
        """Neither dust nor misfires. None at all, if the model that could tell them is gone."""
        try:
            model = self._model(claim.model)
            return [
                shot
                for shot in claim.past_the_dust()
                if shot in shots
                if model.signal(shots[shot].counts, shots[shot].wavelength_nm) is not None
            ]
        except (OSError, OrelightError):
            return []


class _Rival(NamedTuple):
    standing: tuple[float, int]
    target_id: str
    unsent: list[int]
    pixels: int
    candidate: Candidate


def select(
    log: Log, claims: Mapping[str, Claim], sent: Collection[FrameKey], room_bytes: int
) -> Selection:
    down = Counter(target_id for target_id, _ in sent)
    owed = {id: claim.usable_shots - down[id] for id, claim in claims.items() if claim.worth}
    owed = {id: frames for id, frames in owed.items() if frames > 0}
    remembered = [id for id in claims if id not in owed][-_MAX_REMEMBERED:]

    # Only once its frames are seen to remain may a target take a rival's place.
    sifter, waiting = Sifter(log), 0
    rivals: list[_Rival] = []
    settled = []
    for order, (id, shots) in enumerate(log.targets({*owed, *remembered}) if owed else ()):
        if not (usable := sifter.usable(claim := claims[id], shots)):
            continue
        unsent = [shot for shot in usable if id in owed and (id, shot) not in sent]
        waiting += len(unsent)
        mean = np.mean([shots[shot].counts for shot in usable], axis=0)
        spacing = sifter.spacing(claim.model)
        candidate = Candidate(claim.worth, signature(mean), spacing, down[id], len(unsent))
        if unsent:
            standing = claim.worth / (1 + down[id]) ** 2, -order
            push = heapq.heappush if len(rivals) < _MAX_RIVALS else heapq.heappushpop
            push(rivals, _Rival(standing, id, unsent, len(mean), candidate))
        elif id not in owed:
            settled.append(candidate)

    rivals.sort(reverse=True)
    chosen: list[FrameKey] = []
    for best in rank([rival.candidate for rival in rivals] + settled):
        rival = rivals[best]
        if (room_bytes := room_bytes - int(rival.pixels * _MIN_BYTES_A_PIXEL)) < 0:
            break
        chosen.append((rival.target_id, rival.unsent.pop(0)))
    packed = dict(_compressed(log, set(chosen), claims, sifter)) if chosen else {}
    frames = [(key, *packed[key]) for key in chosen if key in packed]
    return Selection(frames, waiting, max(sum(owed.values()) - waiting, 0))


def _compressed(
    log: Log, keys: set[FrameKey], claims: Mapping[str, Claim], sifter: Sifter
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
            setup = Setup(knots, frame.acquisition, round(sifter.spacing(claims[id].model), 4))
            yield (id, shot), (setup, compress(frame.counts[pixels]))
