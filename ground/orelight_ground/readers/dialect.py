"""How a table separates its cells and writes its numbers."""

import csv
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from orelight.arrays import Floats
from orelight.errors import OrelightError

# In order of preference: a file with semicolons or tabs may well have commas in its numbers.
SEPARATORS = ";\t|, "

_SPACERS = "'\u2019 \u00a0\u202f"
_NUMBER = {
    decimal: re.compile(
        rf"[-+\u2212]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{grouping}{_SPACERS}]\d{{3}})+(?![eE]))"
        rf"(?:[{decimal}]\d+|\.(?!\d))?|[{decimal}]\d+)(?:[eE][-+]?\d+)?"
    )
    for decimal, grouping in (".,", ",.")
}
_PLAIN = {
    decimal: str.maketrans({decimal: ".", "\u2212": "-"} | dict.fromkeys(grouping + _SPACERS, ""))
    for decimal, grouping in (".,", ",.")
}
_NOT_FINITE = re.compile(r"[-+]?(nan|inf(inity)?|\u221e)", re.IGNORECASE)
SHEET_ERROR = r"#(?:N/A|[A-Z/0]+[!?])"
_SPOILT = re.compile(
    rf"{SHEET_ERROR}|(?i:n/?a|nan|inf)"
    r"|.*\d{3}[.,\uff0e]\d.*"  # a wavelength with something beside it
    r"|(?=.*[.,]\d)(?=(?:\D*\d){3})[\d.,]*[^\d\s]{1,2}[\d.,]*"  # or with a typing error in it
)
_SAMPLE_LINES = 24
_SAMPLE_CHARACTERS = 3000


@dataclass(frozen=True)
class Dialect:
    separator: str  # a space stands for any run of white space
    decimal: str = "."

    def cells(self, line: str) -> list[str]:
        """One line's cells, without their padding."""
        if '"' in line:
            return next(self.rows([line]))[1]
        return [cell.strip() for cell in line.split(self.separator.strip(" ") or None)]

    def rows(self, lines: Sequence[str], start: int = 0) -> Iterator[tuple[int, list[str]]]:
        """Each row's line number and cells, from `start` on. A quoted cell may span lines."""
        rest = (line + "\n" for line in lines[start:])
        if self.separator == " ":
            rest = (line.replace("\t", " ").strip() for line in rest)
        reader = csv.reader(rest, delimiter=self.separator, skipinitialspace=True)
        try:
            for row in reader:
                yield start + reader.line_num, [cell.strip() for cell in row]
        except csv.Error:
            raise OrelightError(
                f"a cell near line {start + reader.line_num} never ends. Look for an unclosed quote"
            ) from None

    def number(self, cell: str) -> float | None:
        if _NUMBER[self.decimal].fullmatch(cell):
            return float(cell.translate(_PLAIN[self.decimal]))
        return float(cell.replace("\u221e", "inf")) if _NOT_FINITE.fullmatch(cell) else None

    def numbers(self, cells: list[str], line: int, blanks: bool = False) -> Floats:
        """Convert a row's cells. An empty one is an error, or NaN where `blanks` allows it."""
        try:
            return np.array(self.pointed(cells), np.float64)
        except ValueError:
            values = [math.nan if blanks and not cell else self.number(cell) for cell in cells]
        if None in values:
            cell = cells[values.index(None)]
            found = f'"{cell[:40]}"' if cell else "nothing"
            mark = "point" if self.decimal == "." else "comma"
            raise OrelightError(
                f"line {line} has {found} where a number should be (this file has a decimal "
                f"{mark}). Mend that line, or export the file again"
            )
        return np.array(values, np.float64)

    def pointed(self, texts: list[str]) -> list[str]:
        """Swap decimal commas for points. Points become commas, so that they fail to parse."""
        if self.decimal == ".":
            return texts
        return "\0".join(texts).translate({44: 46, 46: 44}).split("\0")


def find_dialect(lines: list[str]) -> Dialect:
    """The dialect under which most of the text is numbers."""
    sample = [line[:_SAMPLE_CHARACTERS] for line in spread(lines, _SAMPLE_LINES)]
    found = {separator: _numeric_cells(sample, separator) for separator in SEPARATORS}
    scores = {separator: sum(map(len, cells)) for separator, cells in found.items()}
    separator = next(mark for mark in SEPARATORS if scores[mark] >= 0.9 * max(scores.values()))
    cells = found[separator]
    points, commas = (sum(bool(_NUMBER[mark].fullmatch(cell)) for cell in cells) for mark in ".,")
    if points != commas:
        return Dialect(separator, "." if points > commas else ",")
    # Every mark has three digits after it. The first is in a wavelength, so it is a decimal one.
    first = re.search("[.,]", "".join(cells))
    return Dialect(separator, first[0] if first else ".")


def is_spoilt_number(cell: str) -> bool:
    """Whether a cell that is no number was plainly meant for one, such as #REF! or 39o.37."""
    return len(cell) < 30 and _SPOILT.fullmatch(cell) is not None


def spread(lines: list[str], count: int) -> list[str]:
    """About `count` of the lines that are not empty, evenly from first to last."""
    filled = list(filter(None, lines))
    return filled[:: max(1, len(filled) // count) | 1]


def _numeric_cells(sample: list[str], separator: str) -> list[str]:
    found: list[str] = []
    for line in sample:
        cells = Dialect(separator).cells(line) if separator in line else []
        numeric = [c for c in cells if _NUMBER["."].fullmatch(c) or _NUMBER[","].fullmatch(c)]
        if len(numeric) > 1:
            found += numeric
    return found
