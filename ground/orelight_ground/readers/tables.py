"""Read the spectra in text or a workbook: a known format if it is one, or else a table."""

import re
from dataclasses import replace

import numpy as np

from orelight.arrays import Floats
from orelight.errors import OrelightError
from orelight_ground.readers.axes import counts_pixels, is_nanometres, is_ordered, is_ramp
from orelight_ground.readers.column_block import Block, anchor_values, find_block
from orelight_ground.readers.column_table import read_columns
from orelight_ground.readers.contents import Channel, NoSpectrum, NoTable, Reading
from orelight_ground.readers.dialect import Dialect, find_dialect
from orelight_ground.readers.frame_tags import describes_frames, samples_in
from orelight_ground.readers.headings import Role, meaning, names_other_quantity, names_wavelength
from orelight_ground.readers.jcamp_dx import is_jcamp, read_jcamp
from orelight_ground.readers.row_table import RowHeader, find_row_header, read_rows
from orelight_ground.readers.sheets import Text
from orelight_ground.readers.units import unit_in
from orelight_ground.readers.vendor_text import is_oesi, read_oesi
from orelight_ground.text.terminal import Notice

_CONTROLS = re.compile("[\x01-\x08\x0e-\x1f]")
_MAX_TITLED = 40


def read_text(text: Text, reading: Reading, notice: Notice) -> list[Channel]:
    lines = text.lines
    if is_jcamp(lines):
        channels = read_jcamp(lines, reading, notice)
    elif is_oesi(lines):
        channels = read_oesi(lines)
    else:
        channels = read_table(lines, reading, notice)
    tags = [channel.tags for channel in channels]
    names = [own for t in tags for own in (t.labels, t.specimens, t.samples) if own is not None]
    text.warn_if_guessed((name for own in names for name in own.tolist()), notice)
    return channels


@np.errstate(all="ignore")  # any column may hold inf or nan, which is judged once its use is known
def read_table(lines: list[str], reading: Reading, notice: Notice) -> list[Channel]:
    dialect = find_dialect(lines)
    header = find_row_header(lines, dialect, reading.wavelength_line)
    block = None if reading.wavelength_line else find_block(lines, dialect)
    if header and (
        block is None
        or (not reading.wavelength_column and _runs_across(lines, dialect, header, block))
    ):
        return read_rows(lines, dialect, header, reading, notice)
    if block:
        return read_columns(lines, dialect, block, reading, notice)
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


def read_workbook(sheets: dict[str, list[str]], reading: Reading, notice: Notice) -> list[Channel]:
    """Read every sheet that holds spectra, each as a channel."""
    found = {}
    for title, lines in sheets.items():
        try:
            if any(line.strip() for line in lines):
                found[title] = read_table(lines, reading, notice)
        except NoSpectrum:
            continue
        except OrelightError as error:
            raise OrelightError(f'sheet "{title}": {error}') from None
    if not found:
        raise NoSpectrum("none of its sheets has a table of wavelengths and counts")
    if len(found) == 1:
        return found.popitem()[1]
    kept = _shot_sheets(list(found), reading)
    samples = samples_in(kept)
    channels = []
    for index, title in enumerate(kept):
        for channel in found[title]:
            tags = channel.tags
            if tags.samples is None and samples is not None:
                tags = replace(tags, samples=np.full(channel.frames, samples[index]))
            channels.append(replace(channel, name=title, tags=tags))
    return channels


def _shot_sheets(titles: list[str], reading: Reading) -> list[str]:
    """A sheet called "dark" or "mean" holds no shots, any more than such a column does."""
    roles = {title: meaning(title).role for title in titles}
    darks = [title for title in titles if roles[title] is Role.BACKGROUND and reading.as_dark]
    shots = [title for title in titles if roles[title] in (Role.SHOT, Role.NAMED, Role.UNNAMED)]
    return darks or shots or titles


def _runs_across(lines: list[str], dialect: Dialect, header: RowHeader, block: Block) -> bool:
    """Whether the wavelengths are the top row, and not the first column."""
    whole = not (header.values % 1).any()
    if whole and counts_pixels(header.values) and block.stop - block.start > len(header.values):
        return False  # these number the shots
    for column in sorted(set(range(len(header.cells))) - set(header.columns))[:_MAX_TITLED]:
        if names_wavelength(header.cells[column]) or unit_in(header.cells[column]) == "thz":
            below = anchor_values(lines, dialect, replace(block, anchor=column))
            if is_ramp(below) and not counts_pixels(below) and (whole or (below % 1).any()):
                return False
    across, down = _merit(header.values), _merit(anchor_values(lines, dialect, block))
    corner = header.cells[block.anchor] if block.anchor < header.columns[0] else ""
    if across[:2] == down[:2] == (True, True) and corner:
        return names_other_quantity(corner) or describes_frames(corner) or across > down
    return across > down


def _merit(values: Floats) -> tuple[bool, bool, bool, bool, int]:
    """How much these resemble wavelengths rather than shot numbers, delays or positions."""
    ordered = is_ordered(values)
    likely = ordered and is_nanometres(values)
    fractional = bool((values != values.round()).any())
    return ordered, likely, fractional, likely and bool(values.min() > 100), len(values)
