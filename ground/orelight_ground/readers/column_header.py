"""Find the headings and units among the lines above a block of columns."""

import re

from orelight_ground.readers.column_block import Block
from orelight_ground.readers.dialect import Dialect
from orelight_ground.readers.headings import LABEL, find_heading, names_wavelength
from orelight_ground.readers.units import names_other_axis, unit_in

_HEADER_ROWS = 12
_JAZ = {"W": "wavelength", "D": "dark", "R": "reference", "S": "sample", "P": "processed"}


def rows_above(lines: list[str], dialect: Dialect, block: Block) -> list[list[str]]:
    """The rows that may head the columns, nearest first."""
    rows = []
    for text in reversed(lines[: block.start]):
        if dialect.separator == " ":  # "# wavelength (nm) counts" heads two columns, not four
            text = re.sub(r"(?<=\w) (?=[(\[])", "", text.lstrip("# "))
        cells = dialect.cells(text)
        if any(cells):
            rows.append(cells)
        if len(rows) == _HEADER_ROWS:
            break
    # WiRE puts two tabs between its headings and one between its numbers.
    filled = [column for column, cell in enumerate(dialect.cells(lines[block.start])) if cell]
    for cells in rows:
        if any(cells[max(filled, default=0) + 1 :]) and len(filled) == sum(map(bool, cells)):
            cells[:] = filter(None, cells)
    return rows


def find_header(above: list[list[str]], first_row: list[str]) -> tuple[list[str], list[str]]:
    """The row of names, and the row of units if one lies under it."""
    nearest, *_ = [*above, []]
    has_units = any(
        re.fullmatch(r"[(\[].*[)\]]", cell) or (len(cell) < 4 and unit_in(cell))
        for cell in nearest[:2]
    )
    units, rows = (nearest, above[1:]) if has_units and len(above) > 1 else ([], above)
    for cells in rows[:6]:
        titled = [cell for cell in cells if names_wavelength(cell) and not cell.endswith(":")]
        if sum(map(bool, cells)) > 1 and titled and not _is_setting(cells):
            return cells, units
    if units and sum(map(bool, units)) > 1 and sum(map(bool, rows[0])) < 2:
        return units, []
    if rows and _fits(rows[0], first_row):
        initials = rows[0][0] == "W" and set(rows[0]) <= {*_JAZ, ""}  # as Ocean's Jaz has
        return [_JAZ.get(cell, "") for cell in rows[0]] if initials else rows[0], units
    return [], units


def _fits(cells: list[str], first_row: list[str]) -> bool:
    """Whether a row with no word for wavelength is a header, and not a title or a setting."""
    filled, width = list(filter(None, cells)), sum(map(bool, first_row))
    if len(filled) < 2 or not width - 2 <= len(filled) <= len(first_row):
        return False
    setting = len(filled) == 2 and (
        filled[1][:1].isdigit() or find_heading([re.sub(r"\d", "", filled[0])], LABEL) == 0
    )
    return not re.search(r":\s|:$|=", cells[0]) and (not setting or names_other_axis(filled[0]))


def _is_setting(cells: list[str]) -> bool:
    """Whether the row is a setting, such as "Wavelength unit, nm", and not a header."""
    return bool(re.search("units?\\W*$", cells[0], re.I))
