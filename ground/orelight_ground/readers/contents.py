"""What a reader finds in a file, how reading fails, and the limits past which it does not try."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from orelight.acquisition import Acquisition
from orelight.arrays import Floats, Mask, Names
from orelight.errors import OrelightError


@dataclass(frozen=True)
class Channel:
    """One spectrometer's share of a file: every pixel, at the precision that was stored."""

    name: str  # empty where the format has no channels
    wavelength_nm: Floats
    counts: Floats  # frames x pixels
    acquisition: Acquisition = field(default_factory=Acquisition)

    @property
    def frames(self) -> int:
        return len(self.counts)


@dataclass(frozen=True)
class Tags:
    """What a file says about each of its frames. A field is None where it says nothing."""

    labels: Names | None = None
    specimens: Names | None = None
    simulated: Mask | None = None


@dataclass(frozen=True)
class Contents:
    channels: list[Channel]
    tags: Tags = Tags()


@dataclass(frozen=True)
class Spectra:
    """A file's channels, merged."""

    wavelength_nm: Floats  # float64, strictly ascending
    counts: Floats  # float32, frames x pixels
    acquisition: Acquisition
    tags: Tags = Tags()


def common_settings(all_settings: list[Acquisition]) -> tuple[Acquisition, list[str]]:
    """The settings that agree wherever they are known, and a remark for each that differs."""
    agreed, remarks = {}, []
    for name in Acquisition.__struct_fields__:
        values = {getattr(settings, name) for settings in all_settings} - {None}
        if len(values) == 1:
            agreed[name] = values.pop()
        elif values:
            remarks.append(f"{name} from {min(values):g} to {max(values):g}")
    return Acquisition(**agreed), remarks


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
