"""Finds the spectra that a vendor's program saves in a folder, once each is whole."""

import signal
import stat
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from orelight.arrays import Floats
from orelight.errors import OrelightError
from orelight_ground.readers import Spectra, has_spectrum_suffix, read_spectra

_IN_USE = 32  # Windows: another process has the file open

Signature = tuple[int, int]  # size, and the time of the last change


class WatchedFolder:
    """A file is whole when no program has it open for writing, it has not changed for
    `settle_s`, and its wavelengths do not stop short of the previous file's.

    Files that were there at the start are left alone. One that is saved again counts as new.
    """

    def __init__(self, folder: Path, settle_s: float, notice: Callable[[str], None]) -> None:
        if not folder.is_dir():
            raise OrelightError(f"{folder} is not a folder")
        self._folder, self._settle_s, self._notice = folder, settle_s, notice
        self._seen = self._scan()
        self._changed_at: dict[Path, float] = {}
        self._wavelength_nm: Floats = np.empty(0)

    def poll(self, now: float) -> Iterator[tuple[Path, Spectra]]:
        """The files that have become whole, in the order in which they were saved."""
        before, self._seen = self._seen, self._scan()
        self._changed_at = {
            path: self._changed_at[path] if signature == before.get(path) else now
            for path, signature in self._seen.items()
            if path in self._changed_at or signature != before.get(path)
        }
        for path in sorted(self._changed_at, key=lambda path: (self._seen[path][1], path)):
            if now - self._changed_at[path] >= self._settle_s and not _being_written(path):
                del self._changed_at[path]
                if spectra := self._read(path):
                    yield path, spectra

    def _read(self, path: Path) -> Spectra | None:
        try:
            spectra = read_spectra(path)
        except (OrelightError, OSError) as error:
            self._notice(f"skipped until it changes: {error}")
            return None
        if _signature(path) != self._seen[path]:
            return None
        axis_nm, known_nm = spectra.wavelength_nm, self._wavelength_nm
        if len(axis_nm) < len(known_nm) and np.isin(axis_nm, known_nm).all():
            self._notice(f"skipped until it changes: {path} has only part of the wavelengths")
            return None
        self._wavelength_nm = axis_nm
        return spectra

    def _scan(self) -> dict[Path, Signature]:
        paths = [
            path
            for path in self._folder.iterdir()
            if has_spectrum_suffix(path) and not path.name.startswith((".", "~"))
        ]
        return {path: signature for path in paths if (signature := _signature(path))}


def _signature(path: Path) -> Signature | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return (status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else None


def _being_written(path: Path) -> bool:
    """Linux and Windows can tell. On macOS, and for another user's file, the wait must do."""
    try:
        if sys.platform == "linux":
            import fcntl

            with path.open("rb") as file:
                fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # a broken lease must not kill us
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        elif sys.platform == "win32":
            path.rename(path)
    except OSError as error:
        return isinstance(error, BlockingIOError) or getattr(error, "winerror", 0) == _IN_USE
    return False
