"""Read the spectra in a table, whichever way round it is."""

import re
from dataclasses import replace

from orelight.arrays import Floats
from orelight.errors import OrelightError
from orelight_ground.readers.axes import is_nanometres, is_ordered
from orelight_ground.readers.column_block import anchor_values, find_block
from orelight_ground.readers.column_table import read_columns
from orelight_ground.readers.contents import Contents, NoSpectrum, NoTable
from orelight_ground.readers.dialect import find_dialect
from orelight_ground.readers.headings import names_wavelength
from orelight_ground.readers.row_table import find_row_header, read_rows

_CONTROLS = re.compile("[\x01-\x08\x0e-\x1f]")


def read_table(lines: list[str]) -> Contents:
    dialect = find_dialect(lines)
    header, block = find_row_header(lines, dialect), find_block(lines, dialect)
    if header and (
        block is None or _merit(header.wavelength_nm) > _merit(anchor_values(lines, dialect, block))
    ):
        return read_rows(lines, dialect, header)
    if block:
        return read_columns(lines, dialect, block)
    if not any(line.strip() for line in lines):
        raise OrelightError("it is empty")
    if len(_CONTROLS.findall("".join(lines[:200])[:4000])) > 2:
        raise OrelightError(
            "it is damaged, or in a binary format that Orelight does not read. "
            "Export it as text or .xlsx"
        )
    rows = [line for line in lines[:50] if line.strip()]
    tabular = len(rows) > 1 and any(all(mark in row for row in rows) for mark in ",;\t")
    headed = bool(rows) and names_wavelength(rows[0]) and not re.search(r"\d", rows[0])
    raise (NoSpectrum if tabular and not headed else NoTable)(
        "it has no table of wavelengths and counts"
    )


def read_workbook(sheets: dict[str, list[str]]) -> Contents:
    """Read every sheet that holds spectra, each as a channel."""
    found = {}
    for title, lines in sheets.items():
        try:
            if any(line.strip() for line in lines):
                found[title] = read_table(lines)
        except NoSpectrum:
            continue
        except OrelightError as error:
            raise OrelightError(f'sheet "{title}": {error}') from None
    if not found:
        raise NoSpectrum("none of its sheets has a table of wavelengths and counts")
    if len(found) == 1:
        return found.popitem()[1]
    return Contents(
        [replace(c, name=title) for title, contents in found.items() for c in contents.channels]
    )


def _merit(values: Floats) -> tuple[bool, bool, bool, int]:
    """How much these resemble wavelengths rather than shot or sample numbers."""
    ordered = is_ordered(values)
    fractional = bool((values != values.round()).any())
    return ordered, ordered and is_nanometres(values), fractional, len(values)
