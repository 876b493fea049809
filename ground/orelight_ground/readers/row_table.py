"""Tables with wavelengths across the top and a row for each spectrum: PyHAT, OceanView series."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from orelight.arrays import Floats
from orelight.errors import OrelightError
from orelight_ground.readers import headings
from orelight_ground.readers.axes import is_ordered
from orelight_ground.readers.contents import MIN_PIXELS, Channel, Contents
from orelight_ground.readers.dialect import Dialect, is_spoilt_number
from orelight_ground.readers.frame_tags import frame_tags
from orelight_ground.readers.headings import read_settings

# "393.37", "393,37 nm", "wl_393.37", or "X393.37" as R writes it.
_HEADING = re.compile(r"([^\W\d]*[ =]?)(\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?)[ _]?(?:nm)?")
_MAX_TITLE_LINES = 500


@dataclass(frozen=True)
class RowHeader:
    line: int  # counted from 0
    cells: list[str]
    columns: list[int]  # those that hold counts
    wavelength_nm: Floats


def find_row_header(lines: list[str], dialect: Dialect) -> RowHeader | None:
    """The first long row of numbers, if they are in order as wavelengths are."""
    kinds: list[str] = []
    for line, text in enumerate(lines[:_MAX_TITLE_LINES]):
        if dialect.separator != " " and text.count(dialect.separator) < MIN_PIXELS - 1:
            continue
        cells = dialect.cells(text)
        found = {c: match for c, cell in enumerate(cells) if (match := _HEADING.fullmatch(cell))}
        if kinds:  # PyHAT's upper header row says which columns are wavelengths
            found = {c: match for c, match in found.items() if kinds[c : c + 1] == ["wvl"]}
        if len(found) >= MIN_PIXELS:
            prefix = Counter(match[1] for match in found.values()).most_common(1)[0][0]
            columns = [column for column, match in found.items() if match[1] == prefix]
            values = np.array([float(found[column][2].replace(",", ".")) for column in columns])
            return RowHeader(line, cells, columns, values) if is_ordered(values) else None
        if "wvl" in (lowered := [cell.casefold() for cell in cells]):
            kinds = lowered if lowered.count("wvl") >= MIN_PIXELS else kinds
    return None


def read_rows(lines: list[str], dialect: Dialect, header: RowHeader) -> Contents:
    label = headings.find_heading(header.cells, headings.LABEL)
    width = len(header.cells)
    frames, notes = [], []
    described = sorted(set(range(width)) - set(header.columns))
    doubtful = _doubtful_columns(header)
    for line, cells in dialect.rows(lines, header.line + 1):
        cells += [""] * (width - len(cells))
        values = [cells[column] for column in header.columns]
        numberless = all(dialect.number(cell) is None for cell in values)
        if numberless or cells[0].startswith("# ") or cells[:width] == header.cells:
            continue  # an empty row, a remark or the header again
        if headings.is_summary(cells[0]) or (label != 0 and headings.is_background(cells[0])):
            continue
        if any(cells[width:]):
            raise OrelightError(
                f"line {line} has more cells than the header on line {header.line + 1}. "
                "Give every column a heading, and quote text that holds the separator"
            )
        for odd in doubtful:
            if dialect.number(cells[odd]) is not None:
                raise OrelightError(
                    f"column {odd + 1} has counts, but its heading on line {header.line + 1} is "
                    f'"{header.cells[odd][:40]}" and not a wavelength. Mend that heading'
                )
        frames.append(dialect.numbers(values, line))
        notes.append({column: cells[column] for column in described})
    if not frames:
        raise OrelightError(f"it has wavelengths on line {header.line + 1}, but no counts below")

    facts = [(header.cells[c], np.array([row[c] for row in notes], dtype=str)) for c in described]
    settings = read_settings(lines[: header.line])
    tags = frame_tags(facts, dialect)
    return Contents([Channel("", header.wavelength_nm, np.array(frames), settings, tags)])


def _doubtful_columns(header: RowHeader) -> list[int]:
    """Those among or beside the wavelengths whose headings seem to have been spoilt."""
    first, last = header.columns[0], header.columns[-1]
    among = sorted(set(range(first, last)) - set(header.columns))
    beside = [c for c in (first - 1, last + 1) if 0 <= c < len(header.cells)]
    interleaved = len(among) > len(header.columns) / 2  # such as a deviation after each mean
    cells = header.cells
    # Only the first columns, which number or time the rows, may go without a heading.
    spoilt = [c for c in beside if (is_spoilt_number(cells[c]) if cells[c] else any(cells[:c]))]
    return [] if interleaved else among + spoilt
