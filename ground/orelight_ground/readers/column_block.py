"""Find the block of numbers in a table that has a row for each wavelength, and parse it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from orelight.arrays import Floats, Ints, Names
from orelight.errors import OrelightError
from orelight_ground.readers.contents import NoTable
from orelight_ground.readers.dialect import SHEET_ERROR, Dialect, is_spoilt_number, spread
from orelight_ground.readers.frame_tags import describes_frames
from orelight_ground.readers.headings import is_statistic, names_wavelength

_REMARK = re.compile(f"(?!{SHEET_ERROR})#")
_DIGIT = re.compile("[0-9]")
_BARE = re.compile(r"[^\s:=(\[]*")  # one word, which is neither a setting nor a unit
_RUN = 3  # successive rows of numbers that start a block, so that a numeric title does not


@dataclass(frozen=True)
class Block:
    start: int  # the lines that it takes, counted from 0
    stop: int
    anchor: int  # the first column of numbers


@dataclass(frozen=True)
class Columns:
    """A block's cells. One that is no number is NaN, and an error only if its column is used."""

    lines: list[str]
    dialect: Dialect
    block: Block
    values: dict[int, Floats]  # each column of numbers, by its position
    faults: dict[int, Ints]  # the rows at which a column has no number
    irregular: list[int] | None = None  # each row's line, unless it is every line with a digit

    @cached_property
    def row_lines(self) -> Sequence[int]:
        """The line of each row, counted from 0."""
        every = range(self.block.start, self.block.stop)
        if len(every) == len(next(iter(self.values.values()))):
            return every
        return self.irregular or [line for line in every if _DIGIT.search(self.lines[line])]

    def cells(self, row: int) -> list[str]:
        return self.dialect.cells(self.lines[self.row_lines[row]])

    def cell(self, row: int, column: int) -> str:
        return "".join(self.cells(row)[column : column + 1])

    def text(self, column: int, rows: Ints) -> Names:
        return np.array([self.cell(row, column) for row in rows.tolist()], dtype=str)

    def blank_rows(self, column: int) -> list[int]:
        return [row for row in self.faults.get(column, ()) if not self.cell(row, column)]

    def require(self, column: int, excused: list[int]) -> None:
        """Refuse the first cell of this column, outside the excused rows, that is no number."""
        if column in self.faults:
            for row in np.setdiff1d(self.faults[column], excused)[:1].tolist():
                self.dialect.numbers([self.cell(row, column)], self.row_lines[row] + 1)


def find_block(lines: list[str], dialect: Dialect) -> Block | None:
    firsts: Counter[int] = Counter()
    for text in spread(lines, 24):
        numeric = _numeric_columns(dialect.cells(text[:3000]), dialect)
        if len(numeric) > 1:
            firsts[numeric[0]] += 1
    if not firsts:
        return None
    # A column of names may hold numbers too, so the anchor is the last that rows commonly start at.
    anchor = max(column for column, rows in firsts.items() if 4 * rows >= max(firsts.values()))
    if min(firsts) < anchor and _starts_with_axis(lines, dialect, min(firsts)):
        anchor = min(firsts)

    first = _edge(lines, dialect, anchor, range(len(lines)))
    last = _edge(lines, dialect, anchor, range(len(lines) - 1, -1, -1))
    if first is None or last is None:
        return None
    cells = list(filter(None, dialect.cells(lines[first])))
    numbered = cells == [str(number) for number in range(len(cells))]  # as pandas heads columns
    return Block(first + numbered, last + 1, anchor)


def _starts_with_axis(lines: list[str], dialect: Dialect, column: int) -> bool:
    """Whether the column is the first, and shortest, of several channels side by side."""
    cells = ["".join(dialect.cells(text[:3000])[column:][:1]) for text in spread(lines, 24)]
    numbers = [cell for cell in cells if dialect.number(cell) is not None]
    return len(set(numbers)) == len(numbers) > 1 and "" in cells


def _edge(lines: list[str], dialect: Dialect, anchor: int, order: range) -> int | None:
    """The first line, in this order, of a run of rows of numbers."""
    run: list[int] = []
    paired = False  # a list of single numbers, such as a calibration, is no part of the table
    for line in order:
        cells = dialect.cells(lines[line][:3000])
        if not any(cells) or _REMARK.match(cells[0]):
            continue
        if not run and cells[0][:1].isalpha() and is_statistic(cells[0]):
            continue  # a row of totals
        numeric = _numeric_columns(cells, dialect)
        spoilt = bool(run) and anchor + 1 in numeric  # it stays in the block, to be reported
        # The first of several channels side by side may end before the others.
        longer = order.step < 0 and len(numeric) > 1 and not any(cells[: anchor + 2])
        if anchor in numeric or spoilt or longer:
            run.append(line)
            paired |= len(numeric) > 1
        else:
            run, paired = [], False
        if len(run) >= _RUN and paired:
            return run[0]
    return None


def anchor_values(lines: list[str], dialect: Dialect, block: Block) -> Floats:
    """The block's first column of numbers, read leniently, to judge whether it is an axis."""
    rows = (dialect.cells(text[:3000]) for text in lines[block.start : block.stop])
    values = [dialect.number(cells[block.anchor]) for cells in rows if len(cells) > block.anchor]
    return np.array([value for value in values if value is not None])


def parse_block(lines: list[str], dialect: Dialect, block: Block, headings: list[str]) -> Columns:
    _check_ends(lines, dialect, block)
    body = lines[block.start : block.stop]
    sample = [dialect.cells(text) for text in (body[0], *spread(body, 4), body[-1])]
    rows = [cells for cells in sample if cells and not _REMARK.match(cells[0])]
    columns = sorted({column for cells in rows for column in _numeric_columns(cells, dialect)})
    try:
        table = _parse_regular(body, dialect, columns)
    except ValueError:
        return _parse_irregular(lines, dialect, block, columns, len(headings))
    return Columns(lines, dialect, block, dict(zip(columns, table.T, strict=True)), {})


def _check_ends(lines: list[str], dialect: Dialect, block: Block) -> None:
    """Refuse a first or last row that has lost its wavelength, and so passes for a note."""
    counts = set(_numeric_columns(dialect.cells(lines[block.start]), dialect)) - {block.anchor}
    for line in (block.start - 1, block.stop):
        cells = dialect.cells(lines[line]) if 0 <= line < len(lines) else []
        if not counts or set(_numeric_columns(cells, dialect)) != counts:
            continue
        cell = cells[block.anchor]
        above = dialect.cells(lines[line - 1]) if 0 < line < block.start else []
        # Only a unit, or a row that describes the frames, may lie under the wavelengths' heading.
        headed = any(map(names_wavelength, above[block.anchor :]))
        word = _BARE.fullmatch(cell) and cell != "nm" and not describes_frames(cell)
        if is_spoilt_number(cell) or (word and headed):
            dialect.numbers([cell], line + 1)


def _parse_regular(body: list[str], dialect: Dialect, columns: list[int]) -> Floats:
    """The fast way, for rows that are all alike. Raises ValueError for any others."""
    separator = dialect.separator.strip(" ") or None
    body = list(filter(_DIGIT.search, body)) or body
    rows = len(body)
    if '"' in "".join(body):
        body, separator = ["\t".join(cells) for _, cells in dialect.rows(body)], "\t"
    if separator and "".join(body).count(separator) != body[0].count(separator) * rows:
        raise ValueError("the rows differ in length")
    table = np.loadtxt(
        dialect.pointed(body), delimiter=separator, usecols=columns, comments=None, ndmin=2
    )
    if len(table) != rows or not table.size:
        raise ValueError("some lines are not rows")
    return table


def _parse_irregular(
    lines: list[str], dialect: Dialect, block: Block, columns: list[int], headed: int
) -> Columns:
    table, row_lines = [], []
    width = max([headed, *(column + 1 for column in columns)])
    header = None
    if block.start:
        header = dialect.cells(next(filter(str.strip, lines[block.start - 1 :: -1]), ""))
    for line, cells in dialect.rows(lines[: block.stop], block.start):
        if cells == header:
            continue
        cells += [""] * (width - len(cells))
        values = [cells[column] for column in columns]
        if _REMARK.match(cells[0]) or all(dialect.number(cell) is None for cell in values):
            continue  # a remark, an empty row or a title
        if _numeric_columns(cells[width:], dialect):
            raise OrelightError(
                f"line {line} has more numbers than the other lines. Mend that line, or export "
                "the file again with a separator that does not occur in its numbers"
            )
        table.append(values)
        row_lines.append(line - 1)
    if not table:
        raise NoTable("it has no table of wavelengths and counts")
    parsed: dict[int, Floats] = {}
    faults: dict[int, Ints] = {}
    for column, own in zip(columns, zip(*table, strict=True), strict=True):
        try:
            parsed[column] = np.array(dialect.pointed(list(own)), np.float64)
        except ValueError:
            found = [dialect.number(cell) if cell else None for cell in own]
            parsed[column] = np.array(found, np.float64)
            faults[column] = np.flatnonzero([number is None for number in found])
    return Columns(lines, dialect, block, parsed, faults, row_lines)


def _numeric_columns(cells: list[str], dialect: Dialect) -> list[int]:
    return [column for column, cell in enumerate(cells) if dialect.number(cell) is not None]
