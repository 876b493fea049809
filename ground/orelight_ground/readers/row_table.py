"""Tables with wavelengths across the top and a row for each spectrum: PyHAT, OceanView series."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, takewhile

import numpy as np

from orelight.arrays import Floats
from orelight.errors import OrelightError
from orelight_ground.readers import headings
from orelight_ground.readers.axes import is_nanometres, is_ordered, is_ramp
from orelight_ground.readers.contents import MIN_PIXELS, Channel, Reading
from orelight_ground.readers.dialect import Dialect, is_spoilt_number
from orelight_ground.readers.frame_tags import describes_frames, frame_tags
from orelight_ground.readers.headings import Role, meaning
from orelight_ground.readers.notes import Notes
from orelight_ground.readers.units import in_nanometres, names_other_axis, unit_in
from orelight_ground.text.terminal import Notice

# "393.37", "393,37 nm", "wl_393.37", or "X393.37" as R writes it.
_HEADING = re.compile(
    r"([^\W\d]*[ =]?)(\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?)[ _]?(nm|Å|[uµμ]m|THz|eV|cm-1)?"
)
_MAX_TITLE_LINES = 500
_MAX_ROWS_ABOVE = 12


@dataclass(frozen=True)
class RowHeader:
    line: int  # counted from 0
    start: int  # the first line that may hold a spectrum, which can lie above the header
    cells: list[str]
    columns: list[int]  # those that hold counts
    values: Floats
    unit: str  # whatever the row says of its unit


def find_row_header(
    lines: list[str], dialect: Dialect, chosen_line: int | None = None
) -> RowHeader | None:
    """The row of numbers that is titled as wavelengths, or else the first long one if it is in
    order. Rows of pixel numbers or wavenumbers may come first, and lend their other headings."""
    rows = _long_rows(lines, dialect)
    first = next(rows, None)
    if chosen_line is not None:
        found = next(_long_rows(lines, dialect, chosen_line - 1), None)
        if first is None or found is None or found.line != chosen_line - 1:
            raise OrelightError(f"--wavelength-line {chosen_line} is no long row of numbers")
    elif first is None:
        return None
    elif (found := _titled(lines, dialect, first)) is None:
        if not is_ordered(first.values):
            return None
        ramps = chain([first], takewhile(lambda row: is_ramp(row.values), rows))
        found = next(filter(_is_likely, ramps), first)
    if found.columns != first.columns:
        return found
    return replace(found, cells=_filled(found.cells, first.cells), start=first.line)


def _titled(lines: list[str], dialect: Dialect, first: RowHeader) -> RowHeader | None:
    for line in range(first.line, min(first.line + _MAX_ROWS_ABOVE, len(lines))):
        title = "".join(dialect.cells(lines[line][:80])[:1])
        if headings.names_wavelength(title) or unit_in(title) == "thz":
            row = first if line == first.line else next(_long_rows(lines, dialect, line), None)
            if row and row.line == line and is_ordered(row.values):
                return row
    return None


def _is_likely(row: RowHeader) -> bool:
    return is_nanometres(row.values) and bool((row.values % 1).any()) and not _is_other(row)


def _is_other(row: RowHeader) -> bool:
    return names_other_axis(row.unit) and not unit_in(row.unit)


def _filled(cells: list[str], above: list[str]) -> list[str]:
    return [cell or "".join(above[column : column + 1]) for column, cell in enumerate(cells)]


def _long_rows(lines: list[str], dialect: Dialect, start: int = 0) -> Iterator[RowHeader]:
    kinds: list[str] = []
    for line, text in enumerate(lines[start : start + _MAX_TITLE_LINES], start):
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
            corner = cells[columns[0] - 1] if columns[0] else ""
            spectral = headings.names_wavelength(corner) or re.match(
                r"\W*(raman|wavenumber|pixels?\W*$|frequency\W*thz|energy\W*ev|(thz|ev|å)\W*$)",
                corner,
                re.I,
            )
            unit = f"{corner if spectral else ''} {prefix} {found[columns[0]][3] or ''}".strip()
            yield RowHeader(line, line, cells, columns, values, unit)
        elif "wvl" in (lowered := [cell.casefold() for cell in cells]):
            kinds = lowered if lowered.count("wvl") >= MIN_PIXELS else kinds


def read_rows(
    lines: list[str], dialect: Dialect, header: RowHeader, reading: Reading, notice: Notice
) -> list[Channel]:
    notes = Notes(lines[: header.line])
    axis_nm = in_nanometres(header.values, notes.axis_unit(header.unit), reading.axis_unit, notice)
    described = sorted(set(range(len(header.cells))) - set(header.columns))
    if len(described) > len(header.columns) / 2 > MIN_PIXELS:  # such as a deviation after each mean
        described = [c for c in described if not header.columns[0] < c < header.columns[-1] + 2]
    label = headings.find_heading(header.cells[: header.columns[0]], headings.LABEL)
    found: dict[Role, list[tuple[Floats, list[str]]]] = {role: [] for role in Role}
    for line, cells, role, counts in _rows(lines, dialect, header):
        # No spectrum is as smooth as an axis, but a row that has a label is taken at its word.
        if is_ramp(counts) and not (
            label is not None
            and cells[label][:1].isalpha()
            and not headings.names_wavelength(cells[label])
        ):
            if not reading.wavelength_line:
                _check_rival(header, line, counts, cells)
        else:
            if reading.as_dark and meaning(cells[0]).role is Role.BACKGROUND:
                role = Role.BACKGROUND
            found[role].append((counts, [cells[column] for column in described]))
    rows = found[Role.SHOT] or found[Role.DERIVED][:1]
    if reading.as_dark:
        rows = found[Role.BACKGROUND] or rows
    if not rows:
        raise OrelightError(f"it has wavelengths on line {header.line + 1}, but no shots below")
    cells_by_column = np.array([cells for _, cells in rows], dtype=str).reshape(len(rows), -1).T
    titles = [
        "" if headings.names_wavelength(header.cells[c]) else header.cells[c] for c in described
    ]
    tags = frame_tags(list(zip(titles, cells_by_column, strict=True)), dialect)
    counts = np.array([counts for counts, _ in rows])
    return [Channel("", axis_nm, counts, notes.acquisition(), tags)]


def _rows(
    lines: list[str], dialect: Dialect, header: RowHeader
) -> Iterator[tuple[int, list[str], Role, Floats]]:
    """Each row of numbers under the header: its line, its cells, its role and its counts."""
    width = len(header.cells)
    doubtful = _doubtful_columns(header)
    for line, cells in dialect.rows(lines, header.start + (header.start == header.line)):
        if line == header.line + 1:
            continue
        cells += [""] * (width - len(cells))
        values = [cells[column] for column in header.columns]
        numberless = all(dialect.number(cell) is None for cell in values)
        if numberless or cells[0].startswith("# ") or cells[:width] == header.cells:
            continue  # an empty row, a remark or the header again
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
        if (role := _role(cells, header)) is not Role.OTHER:
            yield line, cells, role, dialect.numbers(values, line)


def _role(cells: list[str], header: RowHeader) -> Role:
    """What the row's name says it is. "Blank 2" or "Ref 7" may be a sample, and "dark" a class."""
    said = meaning(cells[0])
    if header.columns[0] == 0 or said.role in (Role.UNNAMED, Role.NAMED):
        return Role.SHOT
    if headings.says_laser_off(cells[0]):
        return Role.SHOT  # until its tags mark it as background, to be subtracted
    title = header.cells[:1]
    standard = said.role is Role.OTHER and headings.names_standard(cells[0])
    if standard or headings.find_heading(title, [*headings.LABEL, *headings.SPECIMEN]) == 0:
        return said.role if headings.is_statistic(cells[0]) else Role.SHOT
    if said.role is Role.BACKGROUND and describes_frames(title[0]):
        return Role.SHOT  # such as under "type", which marks it as taken with the laser off
    return said.role


def _check_rival(header: RowHeader, line: int, values: Floats, cells: list[str]) -> None:
    likely = is_nanometres(values) and (values % 1).any() and not names_other_axis(cells[0])
    if likely and not np.allclose(values, header.values, 0, 0.01):
        raise OrelightError(
            f"lines {header.line + 1} and {line} could each be its wavelengths. If they are "
            "for the same counts, choose one with --wavelength-line. If not, split the file"
        )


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
