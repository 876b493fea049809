"""Read a file of any known kind. The kind is told by content, since suffixes are unreliable."""

import re
import stat
from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np

from orelight.axis.channels import ascending_pixels
from orelight.errors import OrelightError
from orelight_ground.readers.andor import read_sif
from orelight_ground.readers.avasoft import read_avs, read_str
from orelight_ground.readers.axes import as_float32, check_axis
from orelight_ground.readers.background import without_background
from orelight_ground.readers.contents import (
    MAX_FILE_BYTES,
    Channel,
    Contents,
    Notice,
    Reading,
    Spectra,
    Tags,
    common_settings,
    naming,
)
from orelight_ground.readers.npz import read_npz
from orelight_ground.readers.sheets import text_lines, workbook_lines
from orelight_ground.readers.tables import read_table, read_workbook
from orelight_ground.text.terminal import warn

Kind = Literal["npz", "xlsx", "sif", "avs", "str", "text"]

_SIGNATURES: dict[Kind, bytes] = {
    "xlsx": rb"PK\x03\x04",
    "sif": rb"Andor Technology Multi",
    "avs": rb"AVS\d\d[\x00-\x10]",
    "str": rb"(?s)STR\d\d.{0,8}\x00",
}
_READERS: dict[Kind, Callable[[Path], Contents]] = {
    "npz": read_npz,
    "sif": read_sif,
    "avs": read_avs,
    "str": read_str,
    "xlsx": lambda path: read_workbook(workbook_lines(path)),
    "text": lambda path: read_table(text_lines(path)),
}
_SUFFIXES = re.compile(
    r"\.(npz|xls[xm]|sif|[a-z]{3}8x?|[ct]sv|txt|text|asc|ascii|dat|prn|tab|xy|t[airt]t|jaz|scope)",
    re.I,
)


def read_channels(
    path: str | PathLike[str], reading: Reading = Reading(), notice: Notice = warn
) -> list[Channel]:
    """Each channel's shots, less any background. A descending axis is turned round."""
    remarks: list[str] = []
    with naming(Path(path)):
        found = _read(Path(path), reading, remarks.append)
        channels = [without_background(each, reading.dark, remarks.append) for each in found]
    for remark in dict.fromkeys(remarks):
        notice(f"{path}: {remark}")
    return channels


def read_spectra(
    path: str | PathLike[str], reading: Reading = Reading(), notice: Notice = warn
) -> Spectra:
    """All the shots of a file, with its channels merged into one ascending axis."""
    channels = read_channels(path, reading, notice)
    with naming(Path(path)):
        return _merged(channels)


def read_dark(
    path: str | PathLike[str], reading: Reading = Reading(), notice: Notice = warn
) -> list[Channel]:
    """A file's laser-off frames, or all its frames if it marks none, for `Reading.dark`."""
    with naming(Path(path)):
        channels = _read(Path(path), reading, lambda text: notice(f"{path}: {text}"))
    marks = [channel.tags.laser_off for channel in channels]
    return [
        channel.take(off) if off is not None and off.any() else channel
        for channel, off in zip(channels, marks, strict=True)
    ]


def has_spectrum_suffix(path: Path) -> bool:
    """Whether a file that is found in a folder is worth opening."""
    return _SUFFIXES.fullmatch(path.suffix) is not None


def kind_of(path: Path) -> Kind:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        what = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe or a device"
        raise OrelightError(f"this is {what}. Name a file")
    if status.st_size == 0:
        raise OrelightError("it is empty")
    if path.suffix.lower() == ".npz":
        return "npz"
    if status.st_size > MAX_FILE_BYTES:
        raise OrelightError(
            f"it is {status.st_size / 2**30:.1f} GiB, over the limit of {MAX_FILE_BYTES >> 30} "
            "GiB. Split it, or save it as .npz"
        )
    with path.open("rb") as file:
        head = file.read(32)
    return next((kind for kind, mark in _SIGNATURES.items() if re.match(mark, head)), "text")


def _read(path: Path, reading: Reading, notice: Notice) -> list[Channel]:
    contents = _READERS[kind_of(path)](path)
    for channel in contents.channels:
        check_axis(channel.wavelength_nm)
        if not channel.frames:
            raise OrelightError("it holds no frames")
    for remark in contents.remarks:
        notice(remark)
    return _stacked([_rising(channel) for channel in contents.channels])


def _rising(channel: Channel) -> Channel:
    if (np.diff(channel.wavelength_nm) > 0).mean() > 0.1:
        return channel
    return replace(
        channel, wavelength_nm=channel.wavelength_nm[::-1], counts=channel.counts[:, ::-1]
    )


def _stacked(channels: list[Channel]) -> list[Channel]:
    """Sheets or pairs of columns with the same wavelengths are more frames of one channel."""
    alike: dict[bytes, list[Channel]] = {}
    for channel in channels:
        alike.setdefault(channel.wavelength_nm.tobytes(), []).append(channel)
    return [_end_to_end(same) if same[1:] else same[0] for same in alike.values()]


def _end_to_end(parts: list[Channel]) -> Channel:
    marked = [
        replace(c.tags, laser_off=np.zeros(c.frames, bool)) if c.tags.laser_off is None else c.tags
        for c in parts
    ]
    counts = np.concatenate([channel.counts for channel in parts])
    return replace(parts[0], counts=counts, tags=Tags.joined(marked))


def _merged(channels: list[Channel]) -> Spectra:
    first, *rest = channels
    if any(channel.frames != first.frames for channel in rest):
        frames = ", ".join(str(channel.frames) for channel in channels)
        raise OrelightError(
            f"its channels hold different numbers of frames ({frames}), so they are not of the "
            "same shots. Save each in a file of its own"
        )
    wavelength_nm = np.concatenate([channel.wavelength_nm for channel in channels])
    counts = np.hstack([channel.counts for channel in channels]) if rest else first.counts
    pixels = ascending_pixels(wavelength_nm)
    acquisition, _ = common_settings([channel.acquisition for channel in channels])
    # Where channels name their frames differently, the names are of the channels.
    tags = Tags(
        **{
            name: values
            for name, values in vars(first.tags).items()
            if all(_agree(values, getattr(channel.tags, name)) for channel in rest)
        }
    )
    return Spectra(wavelength_nm[pixels], as_float32(counts, pixels), acquisition, tags)


def _agree(values: Any, others: Any) -> bool:
    return others is None or np.array_equal(values, others)
