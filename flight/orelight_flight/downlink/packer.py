"""Builds one downlink from the log, and remembers what went into it."""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import msgspec

from orelight.atomic_write import atomic_write
from orelight.errors import OrelightError
from orelight_flight.commands import PackDownlink
from orelight_flight.downlink.format import HEADER, Contents, Frame, Setup, Verdicts, encode, seal
from orelight_flight.downlink.outbox import data_path
from orelight_flight.downlink.selection import FrameKey, Selection, select
from orelight_flight.log.reader import Log
from orelight_flight.state_file import StateError, read_state, write_state
from orelight_flight.telemetry import VerdictReport

_VERDICTS_A_RECORD = 1000
_LARGEST_COUNT = 2**32 - 1


class Manifest(msgspec.Struct, frozen=True):
    """Kept for every downlink. The ground names its latest, and so tells all that it has."""

    after: str | None
    verdicts: list[str]
    frames: list[FrameKey]


def pack(log: Log, folder: Path, order: PackDownlink, classes: Collection[str] = ()) -> None:
    """Write the downlink into `folder`. `classes` may be wanted even if no verdict knows them."""
    history = _history(folder, order.after)
    after = order.after if history else None
    reports = list(log.verdicts())
    known = {*classes, *(name for report in reports for name in report.verdict.probabilities)}
    wanted = {_spelt(name, known) for name in order.wanted}
    told = {id for manifest in history for id in manifest.verdicts}
    untold = [report for report in reports if report.target_id not in told]

    largest = Contents(order.id, after, *[_LARGEST_COUNT] * 3)
    room = order.budget_bytes - HEADER.size - len(encode(largest))
    records, count = _fit_verdicts(untold, room)
    room = room - sum(map(len, records)) if count == len(untold) else 0
    sent = {key for manifest in history for key in manifest.frames}
    selection = select(log, reports, sent, wanted, room)
    frames = dict(_fit_frames(selection, room))

    left = len(untold) - count, selection.waiting - len(frames), selection.gone
    data = seal([encode(Contents(order.id, after, *left)), *records, *frames.values()])
    manifest = Manifest(after, [report.target_id for report in untold[:count]], list(frames))
    if count or frames:  # the ground does not keep an empty one, so none will follow it
        write_state(_manifest_path(folder, order.id), manifest)
    with atomic_write(data_path(folder, order.id)) as file:
        file.write(data)


def _history(folder: Path, id: str | None) -> list[Manifest]:
    """Whatever is forgotten or damaged here is sent again, which costs only bytes."""
    manifests: dict[str, Manifest] = {}
    while id and id not in manifests:
        try:
            manifest = read_state(_manifest_path(folder, id), Manifest)
        except StateError:
            manifest = None
        if manifest is None:
            break
        manifests[id], id = manifest, manifest.after
    return list(manifests.values())


def _manifest_path(folder: Path, id: str) -> Path:
    return folder / f"{id}.manifest"


def _spelt(name: str, classes: Collection[str]) -> str:
    for known in classes:
        if known.casefold().split() == name.casefold().split():
            return known
    raise OrelightError(
        f"{name!r} cannot be wanted, because no model on board has that class. "
        f"They have: {', '.join(sorted(classes)) or 'none'}"
    )


def _fit_verdicts(reports: Sequence[VerdictReport], room: int) -> tuple[list[bytes], int]:
    """Records of the oldest verdicts that fit, and how many those are."""
    records: list[bytes] = []
    for start in range(0, len(reports), _VERDICTS_A_RECORD):
        batch = reports[start : start + _VERDICTS_A_RECORD]
        if len(record := encode(Verdicts.of(batch))) > room:
            count = _most_that_fit(batch, room)
            return records + [encode(Verdicts.of(batch[:count]))] * (count > 0), start + count
        records.append(record)
        room -= len(record)
    return records, len(reports)


def _most_that_fit(batch: Sequence[VerdictReport], room: int) -> int:
    counts = range(1, len(batch))
    return bisect_right(counts, room, key=lambda count: len(encode(Verdicts.of(batch[:count]))))


def _fit_frames(selection: Selection, room: int) -> Iterator[tuple[FrameKey, bytes]]:
    """Each frame that fits, with its Setup if it is the first to need it."""
    setups: list[Setup] = []
    for key, setup, packed in selection.frames:
        first = setup not in setups
        number = len(setups) if first else setups.index(setup)
        data = (encode(setup) if first else b"") + encode(Frame(*key, number, packed))
        if len(data) <= room:
            room -= len(data)
            setups += [setup] * first
            yield key, data
