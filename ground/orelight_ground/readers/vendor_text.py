"""What only its maker's conventions can say of a text file: Andor's Solis, and Horiba's OESi."""

import re

import numpy as np

from orelight.arrays import Floats
from orelight.errors import OrelightError
from orelight_ground.readers.contents import Channel
from orelight_ground.readers.dialect import Dialect
from orelight_ground.readers.notes import Notes


def solis_rows(notes: Notes, blocks: int, columns: int) -> int:
    """How many columns of a Solis export are rows of the chip, and so parts of one exposure."""
    if not re.search("image|track|crop", notes.text("readout mode")) or re.search(
        "single", notes.text("readout mode")
    ):
        return 1
    area = [int(edge) for edge in re.findall(r"\d+", notes.text(r"\{left.right.bottom.top"))]
    rows = notes.number("number of tracks")
    if len(area) == 4:
        rows = (abs(area[3] - area[2]) + 1) // (notes.number("vertical binning") or 1)
    series = notes.number("number in (kinetics )?series") or 1
    if not rows and blocks == 1 and columns % series == 0:
        rows = columns // series
    return int(rows) if rows and rows >= 1 and columns % rows == 0 else columns


def check_solis_axis(notes: Notes, whole_numbers: Floats) -> None:
    """Solis writes wavelengths with five decimals, and whole numbers only for pixels."""
    if notes.text("readout mode") or notes.text(r"\{left.right.bottom.top"):
        raise OrelightError(
            f"its axis is pixel numbers ({whole_numbers.min():g} to {whole_numbers.max():g}), not "
            "wavelengths. Calibrate it in Solis and export it again"
        )


def is_oesi(lines: list[str]) -> bool:
    return any(line.startswith("HRes Wavelength") for line in lines[:100])


def read_oesi(lines: list[str]) -> list[Channel]:
    """Titled sections, each a row or more. Of its two axes, that of high resolution is used."""
    sections: dict[str, list[Floats]] = {}
    rows: list[Floats] = []
    for number, line in enumerate(lines, 1):
        if re.match(r"\s*[-+]?\d", line):
            dialect = Dialect(" ", "," if "," in line else ".")
            rows.append(dialect.numbers(dialect.cells(line), number))
        elif line.strip():
            rows = sections.setdefault(line.strip().rstrip(":"), [])
    axes = sections.get("HRes Wavelength", [])
    counted = [
        own for title, own in sections.items() if re.search("intensity$", title, re.I) and own
    ]
    frames = sections.get("Raw Intensity") or (counted[0] if counted else [])
    if len(axes) != 1 or not frames or any(len(frame) != len(axes[0]) for frame in frames):
        raise OrelightError(
            "this Horiba OESi file lacks a count for some of its wavelengths. Copy or save it again"
        )
    return [Channel("", axes[0], np.array(frames))]
