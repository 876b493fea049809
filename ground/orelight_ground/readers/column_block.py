"""Find the block of numbers in a table that has a row for each wavelength, and parse it."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from orelight.arrays import Floats
from orelight.errors import OrelightError
from orelight_ground.readers.contents import NoTable
from orelight_ground.readers.dialect import SHEET_ERROR, Dialect, is_spoilt_number, spread
from orelight_ground.readers.headings import LABEL, SPECIMEN, find_heading, names_wavelength

_REMARK = re.compile(f"(?!{SHEET_ERROR})#")
_DIGIT = re.compile("[0-9]")
_BARE = re.compile(r"[^\s:=(\[]*")  # one word, which is neither a setting nor a unit
_RUN = 3  # successive rows of numbers that start a block, so that a numeric title does not


@dataclass(frozen=True)
class Block:
    start: int  # the lines that it takes, counted from 0
    stop: int
    anchor: int  # the first column of numbers


def find_block(lines: list[str], dialect: Dialect) -> Block | None:
    firsts: Counter[int] = Counter()
    for text in spread(lines, 24):
        numeric = _numeric_columns(dialect.cells(text[:3000]), dialect)
        if len(numeric) > 1:
            firsts[numeric[0]] += 1
    if not firsts:
        return None
    anchor = firsts.most_common(1)[0][0]

    first = _edge(lines, dialect, anchor, range(len(lines)))
    last = _edge(lines, dialect, anchor, range(len(lines) - 1, -1, -1))
    if first is None or last is None:
        return None
    cells = list(filter(None, dialect.cells(lines[first])))
    numbered = cells == [str(number) for number in range(len(cells))]  # as pandas heads columns
    return Block(first + numbered, last + 1, anchor)


def _edge(lines: list[str], dialect: Dialect, anchor: int, order: range) -> int | None:
    """The first line, in this order, of a run of rows of numbers."""
    run: list[int] = []
    for line in order:
        cells = dialect.cells(lines[line][:3000])
        if not any(cells) or _REMARK.match(cells[0]):
            continue
        numeric = _numeric_columns(cells, dialect)
        spoilt = bool(run) and anchor + 1 in numeric  # it stays in the block, to be reported
        # The first of several channels side by side may end before the others.
        longer = order.step < 0 and len(numeric) > 1 and not any(cells[: anchor + 2])
        run = [*run, line] if anchor in numeric or spoilt or longer else []
        if len(run) == _RUN:
            return run[0]
    return None


def anchor_values(lines: list[str], dialect: Dialect, block: Block) -> Floats:
    """The block's first column of numbers, read leniently, to judge whether it is an axis."""
    rows = (dialect.cells(text[:3000]) for text in lines[block.start : block.stop])
    values = [dialect.number(cells[block.anchor]) for cells in rows if len(cells) > block.anchor]
    return np.array([value for value in values if value is not None])


def parse_block(
    lines: list[str], dialect: Dialect, block: Block, headings: list[str]
) -> dict[int, Floats]:
    """Each column of numbers, by its position."""
    _check_ends(lines, dialect, block)
    body = lines[block.start : block.stop]
    sample = [dialect.cells(text) for text in (body[0], *spread(body, 4), body[-1])]
    rows = [cells for cells in sample if cells and not _REMARK.match(cells[0])]
    columns = sorted({column for cells in rows for column in _numeric_columns(cells, dialect)})
    try:
        table = _parse_regular(body, dialect, columns)
    except ValueError:
        # Channels side by side may differ in length, which leaves the shorter ones' cells empty.
        ragged = sum(map(names_wavelength, headings)) > 1
        table = _parse_irregular(lines, dialect, block, columns, ragged)
    if not table.size:
        raise NoTable("it has no table of wavelengths and counts")
    return dict(zip(columns, table.T, strict=True))


def _check_ends(lines: list[str], dialect: Dialect, block: Block) -> None:
    """Refuse a first or last row that has lost its wavelength, and so passes for a note."""
    counts = set(_numeric_columns(dialect.cells(lines[block.start]), dialect)) - {block.anchor}
    for line in (block.start - 1, block.stop):
        cells = dialect.cells(lines[line]) if 0 <= line < len(lines) else []
        if not counts or set(_numeric_columns(cells, dialect)) != counts:
            continue
        cell = cells[block.anchor]
        above = dialect.cells(lines[line - 1]) if 0 < line < block.start else []
        # Only a unit or a row of names may lie under the wavelengths' heading.
        headed = any(map(names_wavelength, above[block.anchor :][:1]))
        word = _BARE.fullmatch(cell) and find_heading([cell], [*LABEL, *SPECIMEN, "nm"]) is None
        if is_spoilt_number(cell) or (word and headed):
            dialect.numbers([cell], line + 1)


def _parse_regular(body: list[str], dialect: Dialect, columns: list[int]) -> Floats:
    """The fast way, for rows that are all alike. Raises ValueError for any others."""
    separator = dialect.separator.strip(" ") or None
    body = list(filter(_DIGIT.search, body)) or body
    if any('"' in text for text in body):
        body, separator = ["\t".join(cells) for _, cells in dialect.rows(body)], "\t"
    if separator and "".join(body).count(separator) != body[0].count(separator) * len(body):
        raise ValueError("the rows differ in length")
    return np.loadtxt(
        dialect.pointed(body), delimiter=separator, usecols=columns, comments=None, ndmin=2
    )


def _parse_irregular(
    lines: list[str], dialect: Dialect, block: Block, columns: list[int], ragged: bool
) -> Floats:
    table = []
    width = columns[-1] + 1
    for line, cells in dialect.rows(lines[: block.stop], block.start):
        cells += [""] * (width - len(cells))
        values = [cells[column] for column in columns]
        if _REMARK.match(cells[0]) or all(dialect.number(cell) is None for cell in values):
            continue  # a remark, an empty row or the header again
        if _numeric_columns(cells[width:], dialect):
            raise OrelightError(
                f"line {line} has more numbers than the other lines. Mend that line, or export "
                "the file again with a separator that does not occur in its numbers"
            )
        table.append(dialect.numbers(values, line, blanks=ragged))
    return np.array(table)


def _numeric_columns(cells: list[str], dialect: Dialect) -> list[int]:
    return [column for column, cell in enumerate(cells) if dialect.number(cell) is not None]
