"""Reads a log, even one that is still being written or that a crash cut short."""

import struct
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from typing import TypeVar

import msgspec
from mcap.exceptions import EndOfFile, McapError
from mcap.records import Chunk, Message, Metadata
from mcap.stream_reader import StreamReader, breakup_chunk

from orelight.acquisition import Acquisition
from orelight.arrays import Floats
from orelight.errors import OrelightError
from orelight.model import Model
from orelight_flight.links.interface import Counts
from orelight_flight.links.wire import MAX_PACKET_BYTES
from orelight_flight.log.records import (
    FORMAT,
    FRAMES,
    VERDICTS,
    Entry,
    FrameRecord,
    SetupRecord,
    model_path,
    numbered_files,
)
from orelight_flight.telemetry import RecordingReport, Result, VerdictReport

T = TypeVar("T")

_ENTRIES: msgspec.msgpack.Decoder[Entry] = msgspec.msgpack.Decoder(Entry)
_FRAMES: msgspec.msgpack.Decoder[SetupRecord | FrameRecord] = msgspec.msgpack.Decoder(
    SetupRecord | FrameRecord
)
_DAMAGE = (McapError, ValueError, struct.error, msgspec.DecodeError, OverflowError, MemoryError)


@dataclass(frozen=True)
class LoggedFrame:
    record: FrameRecord
    setup: SetupRecord

    @property
    def counts(self) -> Counts:
        """As the model saw them: less the dark frame, if one was in force."""
        return self.setup.correct(self.record.raw_counts)

    @property
    def wavelength_nm(self) -> Floats:
        return self.setup.wavelength_nm

    @property
    def acquisition(self) -> Acquisition:
        return self.record.acquisition


Shots = dict[int, LoggedFrame]  # one target's frames, by shot number from 1


class Log:
    """A log folder. Whatever fails its checksum is left out, and its file joins `damaged`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.damaged: set[Path] = set()

    def entries(self) -> Iterator[Entry]:
        """Commands, events and results, in the order in which they happened."""
        latest = None
        for path in numbered_files(self.folder / VERDICTS):
            for entry in self._read(path, _ENTRIES):
                if isinstance(entry, Result):
                    if entry.target_id == latest:  # written again after a disk error
                        continue
                    latest = entry.target_id
                yield entry

    def verdicts(self) -> Iterator[VerdictReport]:
        return (entry for entry in self.entries() if isinstance(entry, VerdictReport))

    def recordings(self) -> Iterator[RecordingReport]:
        return (entry for entry in self.entries() if isinstance(entry, RecordingReport))

    def frames(self) -> Iterator[LoggedFrame]:
        """Every frame that the quota has left, dark ones too, in order."""
        for path in numbered_files(self.folder / FRAMES):
            yield from self._frames_in(path)

    def targets(self, ids: Collection[str] | None = None) -> Iterator[tuple[str, Shots]]:
        """Each target's id and laser frames, or only those of `ids`. One is in memory at a time."""
        wanted = (
            frame
            for frame in self.frames()
            if frame.record.fired and frame.record.shot
            if ids is None or frame.record.target_id in ids
        )
        for target_id, frames in groupby(wanted, lambda frame: frame.record.target_id):
            yield target_id, {frame.record.shot: frame for frame in frames}

    def model(self, model_id: str) -> Model:
        return Model(model_path(self.folder, model_id).read_bytes())

    def latest_results(self) -> tuple[list[Result], Path] | None:
        """The results in the last file that has any, and that file. Earlier ones are not read."""
        for path in reversed(numbered_files(self.folder / VERDICTS)):
            if results := [e for e in self._read(path, _ENTRIES) if isinstance(e, Result)]:
                return results, path
        return None

    def latest_frames(self, target_id: str) -> Iterator[LoggedFrame]:
        """The frames of the target that the log ends with, without reading the whole log."""
        paths: list[Path] = []
        for path in reversed(numbered_files(self.folder / FRAMES)):
            paths.insert(0, path)
            if any(f.record.target_id != target_id for f in islice(self._frames_in(path), 1)):
                break
        for path in paths:
            yield from (f for f in self._frames_in(path) if f.record.target_id == target_id)

    def _frames_in(self, path: Path) -> Iterator[LoggedFrame]:
        setup = None
        for record in self._read(path, _FRAMES):
            if isinstance(record, SetupRecord):
                setup = record
            elif setup is not None and setup.id == record.setup:
                yield LoggedFrame(record, setup)

    def _read(self, path: Path, decoder: msgspec.msgpack.Decoder[T]) -> Iterator[T]:
        for chunk in self._chunks(path):
            try:
                records = breakup_chunk(chunk, validate_crc=True)
                decoded = [decoder.decode(r.data) for r in records if isinstance(r, Message)]
            except _DAMAGE:
                if len(chunk.data) == chunk.uncompressed_size:  # a shorter one was being written
                    self.damaged.add(path)
            else:
                yield from decoded

    def _chunks(self, path: Path) -> Iterator[Chunk]:
        version = FORMAT
        try:
            with path.open("rb") as file:
                limit = 2 * MAX_PACKET_BYTES
                for record in StreamReader(file, emit_chunks=True, record_size_limit=limit).records:
                    if isinstance(record, Chunk):
                        yield record
                    elif isinstance(record, Metadata):
                        version = int(record.metadata.get("format", FORMAT))
                        if version > FORMAT:
                            break
        except (EndOfFile, struct.error, FileNotFoundError):
            pass  # unfinished, or just deleted by the quota
        except _DAMAGE:
            self.damaged.add(path)
        if version > FORMAT:
            raise OrelightError(
                f"{path} has log format {version}, and this Orelight reads up to {FORMAT}: upgrade"
            )


def open_log(folder: Path) -> Log:
    """Take a daemon's state folder, or the log folder in it."""
    for candidate in (folder / "log", folder):
        if (candidate / VERDICTS).is_dir():
            return Log(candidate)
    raise OrelightError(f"{folder} holds no log. Name the daemon's state folder, or its log/")
