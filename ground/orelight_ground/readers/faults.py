"""How reading fails, and the limits past which it does not try."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from orelight.errors import OrelightError

MIN_PIXELS = 8
MAX_FRAMES = 2_000_000
MAX_FILE_BYTES = 1 << 30  # a file that is read whole; an .npz library streams and has no limit
MAX_ARRAY_BYTES = 2 << 30  # one array of an .npz that is read whole


class NoSpectrum(OrelightError):
    """The file is something else altogether, as opposed to a damaged spectrum."""


class NoTable(NoSpectrum):
    """Text that is not even a table: fine as a note, but a sign of damage in a .csv."""


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name before the message of any error about its content."""
    try:
        yield
    except OrelightError as error:
        raise type(error)(f"{path}: {error}") from None


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Report a third-party parser's failure as damage. Bad bytes can raise any exception."""
    try:
        yield
    except (OrelightError, ImportError, FileNotFoundError, PermissionError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:120] or type(error).__name__
        raise OrelightError(
            f"this is not a whole {kind} file ({cause}). Copy or save it again"
        ) from None
