"""Tables with wavelengths down the side and a column for each spectrum.

Solis, AvaSoft, Ocean, SciAps and ChemCam all write these, with different notes round them.
"""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np

from orelight.arrays import Floats, Names
from orelight.errors import OrelightError
from orelight_ground.readers import headings
from orelight_ground.readers.axes import counts_pixels, is_ordered
from orelight_ground.readers.column_block import Block, parse_block
from orelight_ground.readers.contents import Channel, Contents, NoSpectrum, Tags
from orelight_ground.readers.dialect import Dialect
from orelight_ground.readers.headings import read_settings

_HEADER_ROWS = 6
_MIN_DETECTOR_PIXELS = 128  # a shorter numbered table is a log, not an uncalibrated spectrum


def read_columns(lines: list[str], dialect: Dialect, block: Block) -> Contents:
    above = _rows_above(lines, dialect, block)
    names, units = _header(above)
    table = parse_block(lines, dialect, block, names)
    name = defaultdict(str, enumerate(names))
    axes = [column for column in table if headings.names_wavelength(name[column])]
    axes = axes or [_unnamed_axis(table)]
    # Columns that only number the rows or the shots are not spectra.
    others = [c for c in table if c not in axes and not (c < axes[0] and _numbers_rows(table[c]))]
    acquisition = read_settings(lines[: block.start] + lines[block.stop :])
    channels, used = [], []
    for axis, following in zip(axes, [*axes[1:], np.inf], strict=True):
        own = [c for c in others if c < following and (c > axis or axis == axes[0])]
        shots = headings.shot_columns({column: name[column] for column in own})
        if shots:
            nm = table[axis] * headings.nm_per_unit(" ".join([name[axis], *units[axis:][:1]]))
            filled = ~np.isnan(nm) if len(axes) > 1 else np.ones(len(nm), bool)
            counts = np.array([table[column][filled] for column in shots])
            channels.append(Channel("", *_unstacked(nm[filled], counts), acquisition))
            used += shots
    if not channels:
        found = ", ".join(name[column] for column in table)
        raise OrelightError(f"it has no column of shots, only: {found}. Export the counts too")
    if sum(channel.frames for channel in channels) != len(used):
        return Contents(channels)
    tags = _tags(above, used, [name[column] for column in used])
    ends = np.cumsum([channel.frames for channel in channels])
    return Contents(
        [
            replace(channel, tags=tags.take(np.arange(end - channel.frames, end)))
            for channel, end in zip(channels, ends, strict=True)
        ]
    )


def _rows_above(lines: list[str], dialect: Dialect, block: Block) -> list[list[str]]:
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
    return rows


def _header(above: list[list[str]]) -> tuple[list[str], list[str]]:
    """The row of names, and the row of units if one lies under it."""
    nearest, *_ = [*above, []]
    has_units = any(re.fullmatch(r"[(\[].*[)\]]|nm", cell) for cell in nearest[:2])
    units, rows = (nearest, above[1:]) if has_units and len(above) > 1 else ([], above)
    for cells in rows:
        if sum(map(bool, cells)) > 1 and any(map(headings.names_wavelength, cells)):
            return cells, units
    if rows and sum(map(bool, rows[0])) > 1 and not rows[0][0].endswith(":"):
        return headings.spelt_out(rows[0]), units
    return [], units


def _unnamed_axis(table: dict[int, Floats]) -> int:
    """The first column, or the second if the first only numbers the rows."""
    first, *rest = table
    if counts_pixels(table[first]) and len(rest) > 1 and is_ordered(table[rest[0]]):
        return rest[0]
    if counts_pixels(table[first]) and len(table[first]) < _MIN_DETECTOR_PIXELS:
        raise NoSpectrum("its first column is row or pixel numbers, and none holds wavelengths")
    if is_ordered(table[first]):
        return first
    steps = np.diff(table[first])
    if (steps >= 0).all() and (steps % 1 == 0).all() and len(rest) > 1:
        return first  # split at its decimal comma, which the check of the axis explains
    if len(rest) == 1 and is_ordered(table[rest[0]]):
        return rest[0]
    raise NoSpectrum(
        "none of its columns is in order as wavelengths are. If one does hold them, "
        'head it "wavelength"'
    )


def _numbers_rows(values: Floats) -> bool:
    steps = np.diff(values)
    return bool(values[0] in (0, 1) and np.isin(steps, (0, 1)).mean() > 0.99)


def _unstacked(wavelength_nm: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """Cut a series that was written one frame under another, as Solis can, into its frames."""
    starts = np.flatnonzero(wavelength_nm == wavelength_nm[:1])
    pixels = int(starts[1]) if len(starts) > 1 else 0
    if pixels < 2 or not np.array_equal(wavelength_nm[pixels:], wavelength_nm[:-pixels]):
        return wavelength_nm, counts
    if len(wavelength_nm) % pixels:
        raise OrelightError("its last frame is cut short. Copy or export it again")
    frames = counts.reshape(len(counts), -1, pixels).swapaxes(0, 1)
    return wavelength_nm[:pixels], frames.reshape(-1, pixels)


def _tags(above: list[list[str]], columns: list[int], names: list[str]) -> Tags:
    """Labels and specimens from header rows that say so, or else labels from the headings."""
    titles = [cells[0] for cells in above]
    label = headings.find_heading(titles, headings.LABEL)
    specimen = headings.find_heading(titles, headings.SPECIMEN, taken=label)

    def row(index: int) -> Names:
        cells = defaultdict(str, enumerate(above[index]))
        return np.array([cells[column] for column in columns], dtype=str)

    specimens = None if specimen is None else row(specimen)
    if label is not None:
        return Tags(row(label), specimens)
    if len(set(names)) == len(names):  # quartz_1, quartz_2, pyrite_1
        names = [re.sub(r"[-_. #]*\d+$", "", name) for name in names]
    return Tags(np.array(names, dtype=str) if len(set(names)) > 1 else None, specimens)
