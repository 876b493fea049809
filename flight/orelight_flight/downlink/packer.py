"""Builds one downlink from the log. The daemon runs this module as a child, on a Job in JSON."""

import os
import sys
from bisect import bisect_right
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from orelight.atomic_write import atomic_write
from orelight.errors import OrelightError
from orelight.verdict import fold_label
from orelight_flight.commands import PackDownlink
from orelight_flight.downlink.format import (
    HEADER,
    Contents,
    PackedFrame,
    PackedSetup,
    Verdicts,
    encode,
    seal,
)
from orelight_flight.downlink.outbox import Job, data_path
from orelight_flight.downlink.ranking import worth
from orelight_flight.downlink.selection import ChosenFrames, FrameKey, VerdictSummary, select
from orelight_flight.log.reader import Log
from orelight_flight.state.files import StateError, read_state, write_state
from orelight_flight.telemetry import VerdictReport

_VERDICTS_PER_RECORD = 1000
_MAX_COUNT = 2**32 - 1


class Manifest(msgspec.Struct, frozen=True):
    """What one downlink held. The chain of `after` ids gives all that the ground has."""

    after: str | None
    verdicts: list[str]
    frames: list[FrameKey]


def pack(log: Log, folder: Path, order: PackDownlink, classes: Collection[str] = ()) -> None:
    """Write the downlink into `folder`. `classes` may be wanted even if no verdict knows them."""
    history = _history(folder, order.after)
    after = order.after if history else None
    reported = {id for manifest in history for id in manifest.verdicts}
    sent = {key for manifest in history for key in manifest.frames}
    with_frames = {id for id, _ in sent}

    largest = Contents(order.id, after, *[_MAX_COUNT] * 3)
    verdicts = _VerdictRecords(order.budget_bytes - HEADER.size - len(encode(largest)))
    summaries: dict[str, VerdictSummary] = {}
    known, wanted = set(classes), {fold_label(name) for name in order.wanted}
    for report in log.verdicts():
        known.update(names := report.verdict.probabilities)
        if report.target_id not in reported:
            verdicts.add(report)
        value = worth(
            report.verdict, [n for n in names if fold_label(n) in wanted] if wanted else []
        )
        if value or report.target_id in with_frames:
            summaries[report.target_id] = VerdictSummary.of(report, value)
    verdicts.flush()
    _check_wanted(order.wanted, known)

    selection = select(log, summaries, sent, verdicts.room)
    frames = dict(_fit_frames(selection, verdicts.room))
    left = verdicts.left_out, selection.waiting - len(frames), selection.gone
    data = seal([encode(Contents(order.id, after, *left)), *verdicts.records, *frames.values()])
    if verdicts.ids or frames:  # the ground does not keep an empty one, so none will follow it
        write_state(_manifest_path(folder, order.id), Manifest(after, verdicts.ids, list(frames)))
    with atomic_write(data_path(folder, order.id)) as file:
        file.write(data)


class _VerdictRecords:
    """The oldest verdicts that fit. Once one is left out, `room` is 0, so no frame is sent."""

    def __init__(self, room: int) -> None:
        self.room, self.left_out = room, 0
        self.records: list[bytes] = []
        self.ids: list[str] = []
        self._batch: list[VerdictReport] = []

    def add(self, report: VerdictReport) -> None:
        self._batch.append(report)
        if len(self._batch) == _VERDICTS_PER_RECORD:
            self.flush()

    def flush(self) -> None:
        batch, self._batch = self._batch, []

        def size(count: int) -> int:
            return len(encode(Verdicts.of(batch[:count])))

        count = len(batch) if self.room else 0
        if count and size(count) > self.room:
            count = bisect_right(range(1, count), self.room, key=size)
        if count:
            self.records.append(encode(Verdicts.of(batch[:count])))
            self.ids += [report.target_id for report in batch[:count]]
            self.room -= len(self.records[-1])
        if count < len(batch):
            self.room, self.left_out = 0, self.left_out + len(batch) - count


def _history(folder: Path, id: str | None) -> list[Manifest]:
    """The manifests from `id` back. If one is missing or damaged, its content is sent again."""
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


def _check_wanted(wanted: Collection[str], classes: Collection[str]) -> None:
    for name in wanted:
        if fold_label(name) not in map(fold_label, classes):
            raise OrelightError(
                f"{name!r} cannot be wanted, because no model on board has that class. "
                f"They have: {', '.join(sorted(classes)) or 'none'}"
            )


def _fit_frames(selection: ChosenFrames, room: int) -> Iterator[tuple[FrameKey, bytes]]:
    """Each frame that fits, after its setup record if it is the first to need it."""
    setups: list[PackedSetup] = []
    for key, setup, packed in selection.frames:
        first = setup not in setups
        number = len(setups) if first else setups.index(setup)
        data = (encode(setup) if first else b"") + encode(PackedFrame(*key, number, packed))
        if len(data) <= room:
            room -= len(data)
            setups += [setup] * first
            yield key, data


if __name__ == "__main__":
    os.nice(5)  # on a single core, shots come first
    with suppress(OSError):  # if memory runs out, the kernel kills this process, not the daemon
        Path("/proc/self/oom_score_adj").write_text("1000")
    job = msgspec.json.decode(os.fsencode(sys.argv[1]), type=Job)
    try:
        pack(Log(Path(job.log)), Path(job.folder), job.order, job.classes)
    except (OrelightError, OSError) as error:
        sys.exit(str(error))
