"""One daemon to a state folder: two would each spend the same budget."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from orelight.errors import OrelightError

if sys.platform == "win32":
    import msvcrt

    def _open(state: Path) -> int:
        return os.open(state / "lock", os.O_WRONLY | os.O_CREAT)

    def _lock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
else:
    import fcntl

    def _open(state: Path) -> int:
        """The folder itself. A lock file could be taken for a stale one, and deleted."""
        return os.open(state, os.O_RDONLY)

    def _lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


@contextmanager
def locked(state: Path) -> Iterator[None]:
    """The system lets go of the lock when the process ends, however it ends."""
    state.mkdir(parents=True, exist_ok=True)
    descriptor = _open(state)
    try:
        try:
            _lock(descriptor)
        except OSError:
            raise OrelightError(f"another daemon is using {state}. Stop it first") from None
        for pattern in (".*.tmp", "models/.*.tmp", "log/models/.*.tmp"):
            for draft in state.glob(pattern):  # left by a crash in the middle of a write
                draft.unlink()
        yield
    finally:
        os.close(descriptor)
