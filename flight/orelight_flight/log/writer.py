"""Writes the log. Any method may raise OSError, and may be called again afterwards."""

import errno
import shutil
from pathlib import Path

from orelight.atomic_write import atomic_write
from orelight.model import Model
from orelight_flight.config import LogTable
from orelight_flight.log.records import (
    FRAMES,
    VERDICTS,
    Entry,
    FrameRecord,
    SetupRecord,
    model_path,
    numbered_files,
)
from orelight_flight.log.series import Series

_MB = 1_000_000
_VERDICT_FILE_BYTES = 2 * _MB  # the newest is read at every start
_MAX_FRAME_FILE_BYTES = 32 * _MB


class LogWriter:
    def __init__(self, folder: Path, table: LogTable) -> None:
        self.folder = folder
        self._table = table
        self._frame_file_bytes = min(table.frames_quota_mb * _MB / 8, _MAX_FRAME_FILE_BYTES)
        self._verdicts = Series(folder / VERDICTS, _VERDICT_FILE_BYTES)
        self._frames = Series(folder / FRAMES, self._frame_file_bytes)
        self._setup_id: int | None = None
        self.deleted: list[str] = []  # by the quota, and not yet reported

    def free_mb(self) -> float:
        return shutil.disk_usage(self.folder.parent).free / _MB

    def quota_fits(self) -> bool:
        """If not, firing will stop for want of space before the quota deletes anything."""
        used_mb = sum(path.stat().st_size for path in numbered_files(self.folder / FRAMES)) / _MB
        return self._table.frames_quota_mb + self._table.min_free_mb <= used_mb + self.free_mb()

    def write(self, entry: Entry) -> None:
        self._verdicts.make_room()
        self._verdicts.append(entry)

    def commit(self, entry: Entry) -> None:
        """Return once this entry, and everything logged before it, is on the disk."""
        self._frames.sync()
        self.write(entry)
        self._verdicts.sync()

    def prepare_frame(self, setup: SetupRecord) -> None:
        """Make sure that a frame can be logged, and that room would be left for its verdict."""
        if self.free_mb() < self._table.min_free_mb:
            self._enforce_quota()  # it may have been lowered to make room
            if (free_mb := self.free_mb()) < self._table.min_free_mb:
                reserve = f"log.min_free_mb is {self._table.min_free_mb:g}"
                raise OSError(errno.ENOSPC, f"{free_mb:.0f} MB is free, and {reserve}")
        if self._frames.make_room():
            self._setup_id = None
            self._enforce_quota()
        if setup.id != self._setup_id:
            self._frames.append(setup)
            self._setup_id = setup.id

    def write_frame(self, frame: FrameRecord, setup: SetupRecord) -> None:
        if setup.id != self._setup_id or not self._frames.is_open:
            self.prepare_frame(setup)
        self._frames.append(frame)

    def keep_model(self, model: Model) -> None:
        """With the bundles beside it, a copy of the log folder can be replayed anywhere."""
        path = model_path(self.folder, model.id)
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(path) as file:
                file.write(model.data)

    def sync(self) -> None:
        self._frames.sync()
        self._verdicts.sync()

    def close(self) -> None:
        try:
            self._frames.close()
        finally:
            self._verdicts.close()

    def _enforce_quota(self) -> None:
        """Delete the oldest files of frames until the newest has room to fill."""
        sizes = {path: path.stat().st_size for path in numbered_files(self.folder / FRAMES)[:-1]}
        excess = sum(sizes.values()) + self._frame_file_bytes - self._table.frames_quota_mb * _MB
        for path, size in sizes.items():
            if excess <= 0:
                break
            path.unlink()
            self.deleted.append(path.name)
            excess -= size
