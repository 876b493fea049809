"""Tables with wavelengths down the side: a column for each spectrum, or one under another.

Solis, AvaSoft, Ocean, SciAps, LightField and ChemCam write these, with different notes round them.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

import numpy as np

from orelight.arrays import Floats, Ints
from orelight.errors import OrelightError
from orelight_ground.readers.axes import counts_pixels
from orelight_ground.readers.column_axes import find_axes
from orelight_ground.readers.column_block import Block, Columns, parse_block
from orelight_ground.readers.column_header import find_header, rows_above
from orelight_ground.readers.contents import Channel, Reading, Tags
from orelight_ground.readers.dialect import Dialect
from orelight_ground.readers.frame_tags import Fact, describes_frames, frame_tags, samples_in
from orelight_ground.readers.headings import Role, meaning, names_ion, names_wavelength
from orelight_ground.readers.long_table import (
    chip_rows_summed,
    frame_columns,
    frame_rows,
    only_shots,
)
from orelight_ground.readers.notes import Notes
from orelight_ground.readers.shot_columns import find_shots
from orelight_ground.readers.units import in_nanometres, names_other_axis, unit_in
from orelight_ground.readers.vendor_text import check_solis_axis, solis_rows
from orelight_ground.text.terminal import Notice


def read_columns(
    lines: list[str], dialect: Dialect, block: Block, reading: Reading, notice: Notice
) -> list[Channel]:
    above = rows_above(lines, dialect, block)
    names, units = find_header(above, dialect.cells(lines[block.start]))
    columns = parse_block(lines, dialect, block, names)
    values = columns.values
    if len(names) == max(values) and 0 in values and counts_pixels(values[0]):
        # R writes row numbers with no heading over them.
        names = ["", *names] if names_wavelength(names[0]) else names
    name = defaultdict(str, enumerate(names))
    notes = Notes(lines[: block.start] + lines[block.stop :])
    table = _Table(columns, name, defaultdict(str, enumerate(units)), above, notes, reading, notice)
    if reading.wavelength_column:
        axes = table.chosen(reading.wavelength_column, "--wavelength-column")
    else:
        axes = find_axes(values, {c: f"{name[c]} {table.unit[c]}".strip() for c in values})
    others = [column for column in values if column not in axes]
    # Each axis has the columns up to the next, unless the table puts counts before wavelengths.
    trailing = axes[-1] == max(values) and len(axes) > 1
    owners = np.searchsorted(axes, others) - (not trailing)
    channels = []
    for index, axis in enumerate(axes):
        own = [c for c, owner in zip(others, owners, strict=True) if max(owner, 0) == index]
        channels += table.channels(axis, own, alone=len(axes) == 1)
    if not channels:
        found = ", ".join(name[column] for column in values)[:200]
        raise OrelightError(
            f"it has no column of shots, only: {found}. Export the counts too, or name them with "
            "--shot-columns"
        )
    return _with_heading_names(channels)


@dataclass(frozen=True)
class _Table:
    columns: Columns
    name: Mapping[int, str]
    unit: Mapping[int, str]
    above: list[list[str]]
    notes: Notes
    reading: Reading
    notice: Notice

    def chosen(self, wanted: str, option: str) -> list[int]:
        """The columns that the user means by headings, patterns, numbers or ranges of numbers."""
        values, found = self.columns.values, set()
        for item in (item.strip().casefold() for item in wanted.split(",")):
            folded = {column: self.name[column].casefold() for column in values}
            if span := re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", item):
                own = [c for c in values if int(span[1]) <= c + 1 <= int(span[2] or span[1])]
            else:
                own = [c for c in values if folded[c] == item or fnmatchcase(folded[c], item)]
            if not own:
                listed = ", ".join(f"{c + 1} {self.name[c]}".strip() for c in [*values][:12])
                raise OrelightError(
                    f'{option} names "{item}", but its columns of numbers are: {listed}'
                )
            found.update(own)
        return sorted(found)

    def channels(self, axis: int, own: list[int], alone: bool) -> list[tuple[Channel, list[str]]]:
        """The frames on one axis, with the heading of each."""
        columns, values = self.columns, self.columns.values
        missing = self._without_wavelength(axis, alone)
        columns.require(axis, missing)
        rows = np.delete(np.arange(len(values[axis])), missing)
        sparse = any(names_ion(self.name[c]) for c in own)  # NIST leaves a zero's cell empty
        found = []
        for frames in frame_rows(columns, axis, rows, self.name) if len(rows) else []:
            stacked = frames.size < len(rows) or len(frames) > 1 or self._has_keys(axis)
            described = frame_columns(columns, frames, self.name) if stacked else []
            cells = {c: values[c][frames.ravel()] for c in own if c not in described}
            shots = self._shots(cells)
            for column in shots:
                blank = columns.blank_rows(column) if sparse else []
                columns.require(column, missing + blank)
                values[column][blank] = 0
            if shots:
                counts = np.stack([values[column][frames] for column in shots], axis=1)
                middles = frames[:, frames.shape[1] // 2]
                facts = [(self.name[c], columns.text(c, middles)) for c in described]
                found.append(self._channel(axis, frames, counts, shots, facts))
        return found

    def _has_keys(self, axis: int) -> bool:
        """Whether a table of one frame has the columns that a long table would."""
        first = self.columns.cells(0)
        return any(describes_frames(self.name[c]) for c in range(len(first)) if c != axis) and (
            len(first) > 2
        )

    def _without_wavelength(self, axis: int, alone: bool) -> list[int]:
        """Rows that are rightly blank: past the end of a short channel, or where a numbered pixel
        at either end lies outside the calibration, as in B&W Tek's files."""
        blank = self.columns.blank_rows(axis)
        if not blank or not alone:
            return blank
        values = self.columns.values
        if not any(counts_pixels(values[column]) for column in values if column < axis):
            return []
        known = np.flatnonzero(np.isfinite(values[axis]))
        return [row for row in blank if len(known) and not known[0] < row < known[-1]]

    def _shots(self, cells: dict[int, Floats]) -> list[int]:
        if self.reading.shot_columns:
            return [
                c for c in self.chosen(self.reading.shot_columns, "--shot-columns") if c in cells
            ]
        if self.reading.as_dark:
            darks = [c for c in cells if meaning(self.name[c]).role is Role.BACKGROUND]
            if darks := [column for column in darks if np.ptp(cells[column]) > 0]:
                return darks
        return find_shots(cells, self.name, self.notice)

    def _channel(
        self, axis: int, frames: Ints, counts: Floats, shots: list[int], facts: list[Fact]
    ) -> tuple[Channel, list[str]]:
        """`counts` is frames down the table x columns x pixels."""
        stored = self.columns.values[axis][frames[0]]
        stated = self.notes.axis_unit(f"{self.name[axis]} {self.unit[axis]}".strip())
        if not self.reading.axis_unit:
            self._check_unit(stored, stated)
        axis_nm = in_nanometres(stored, stated, self.reading.axis_unit, self.notice)

        counts, facts = only_shots(
            counts, facts, self._section_titles(frames), self.reading.as_dark
        )
        counts, facts = chip_rows_summed(counts, facts, self.name)
        rows = solis_rows(self.notes, *counts.shape[:2])
        if rows > 1:
            counts = counts.reshape(len(counts), -1, rows, counts.shape[2]).sum(axis=2)
            shots = shots[::rows]
        facts = [(title, cells.repeat(len(shots))) for title, cells in facts]
        facts += [(title, np.tile(cells, len(counts))) for title, cells in self._above(axis, shots)]
        tags = frame_tags(facts, self.columns.dialect)
        flat = counts.reshape(-1, counts.shape[2])
        headings = [self.name[column] for column in shots] * len(counts)
        return Channel("", axis_nm, flat, self.notes.acquisition(), tags), headings

    def _above(self, axis: int, shots: list[int]) -> Iterator[Fact]:
        """Rows over the counts that describe them: "label", "x", or names with no title."""
        width = len(self.columns.cells(0))
        for cells in self.above:
            padded = defaultdict(str, enumerate(cells))
            title, own = next(filter(None, cells[axis::-1]), ""), [padded[c] for c in shots]
            if describes_frames(title):
                if len(shots) == 1 or any(own[1:]):
                    yield title, np.array(own)
            elif len(cells) < width - 1 or padded[axis] == self.name[axis] != "":
                continue
            elif not padded[axis] and all(own) and own != [self.name[c] for c in shots]:
                if width > 2 and not any(map(unit_in, cells)):
                    yield "", np.array(own)
            elif not any(own) and sum(map(bool, cells)) > 1:  # over each pair of columns
                yield "", np.full(len(shots), padded[axis])

    def _check_unit(self, stored: Floats, stated: str) -> None:
        """Warn where nm is only a guess."""
        if counts_pixels(stored):
            return  # `check_axis` refuses it
        whole = not (stored % 1).any()
        if whole:
            check_solis_axis(self.notes, stored)
        if names_wavelength(stated) or unit_in(stated) or names_other_axis(stated):
            return
        confirm = "--axis-unit nm confirms that"
        if whole and (np.abs(np.diff(stored)) == 1).all():
            self.notice(
                f"its axis counts from {stored.min():g} to {stored.max():g} and has no unit. It "
                f"was taken for nm and not pixels; {confirm}"
            )
        elif meaning(stated).subject - {"x", "v"}:  # R and plotting programs head any axis so
            self.notice(f'its axis is headed "{stated[:40]}", and was taken for nm; {confirm}')

    def _section_titles(self, frames: Ints) -> list[str]:
        """The line of text, if any, that stands above each of several stacked frames."""
        if len(frames) == 1:
            return [""]
        lines, row_lines = self.columns.lines, self.columns.row_lines
        titles = []
        for row in frames[:, 0].tolist():
            gap = lines[row_lines[row - 1] + 1 if row else 0 : row_lines[row]][-3:]
            words = [text for text in gap if text.strip() and not names_wavelength(text)]
            titles.append(words[-1] if words else "")
        return titles


def _with_heading_names(found: list[tuple[Channel, list[str]]]) -> list[Channel]:
    """Where no row or column names the frames, their headings do: quartz_1, quartz_2, pyrite_1."""
    headings = [heading for _, own in found for heading in own]
    labels = headings
    if len(set(headings)) == len(headings):
        labels = [re.sub(r"[-_. #]*\d+$", "", heading) for heading in headings]
    implied = Tags(
        labels=np.array(labels, dtype=str) if len(set(labels)) > 1 else None,
        samples=samples_in(headings) if len(set(headings)) > 1 else None,
    )
    channels, start = [], 0
    for channel, _ in found:
        own, tags = implied.take(np.arange(start, start + channel.frames)), channel.tags
        start += channel.frames
        if tags.labels is None:
            samples = own.samples if tags.samples is None else tags.samples
            tags = replace(tags, labels=own.labels, samples=samples)
        channels.append(replace(channel, tags=tags))
    return channels
