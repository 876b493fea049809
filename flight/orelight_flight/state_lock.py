"""One daemon to a state folder: two would each spend the same budget."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from orelight.errors import OrelightError

if sys.platform == "win32":
    import msvcrt

    def _lock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
else:
    import fcntl

    def _lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


@contextmanager
def locked(state: Path) -> Iterator[None]:
    """The system lets go of the lock when the process ends, however it ends."""
    state.mkdir(parents=True, exist_ok=True)
    with (state / "lock").open("ab") as file:
        try:
            _lock(file.fileno())
        except OSError:
            raise OrelightError(f"another daemon is using {state}. Stop it first") from None
        for pattern in (".*.tmp", "models/.*.tmp", "log/models/.*.tmp"):
            for draft in state.glob(pattern):  # left by a crash in the middle of a write
                draft.unlink()
        yield
