"""Read a file of any known kind."""

from os import PathLike
from pathlib import Path

import numpy as np

from orelight_ground.readers.axes import ascending_pixels
from orelight_ground.readers.contents import Channel, Contents, Spectra
from orelight_ground.readers.faults import naming, parsing
from orelight_ground.readers.npz import read_npz


def read_contents(path: Path) -> Contents:
    if path.suffix.lower() == ".npz":
        return read_npz(path)
    with parsing("CSV"):
        rows = [line for line in path.read_text().splitlines() if line[:1].isdigit()]
        table = np.loadtxt(rows, delimiter=",")
    return Contents([Channel("", table[:, 0], table[:, 1:].T)])


def read_channels(path: str | PathLike[str]) -> list[Channel]:
    with naming(Path(path)):
        return read_contents(Path(path)).channels


def read_spectra(path: str | PathLike[str]) -> Spectra:
    (channel,) = read_channels(path)
    pixels = ascending_pixels(channel.wavelength_nm)
    counts = np.ascontiguousarray(channel.counts[:, pixels], np.float32)
    return Spectra(channel.wavelength_nm[pixels], counts, channel.acquisition)
