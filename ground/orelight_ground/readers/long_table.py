"""Tables with one frame under another: a row for each pixel of each frame."""

import re
from collections.abc import Mapping

import numpy as np

from orelight.arrays import Floats, Ints
from orelight.errors import OrelightError
from orelight_ground.readers.column_block import Columns
from orelight_ground.readers.contents import MIN_PIXELS
from orelight_ground.readers.frame_tags import Fact, describes_frames
from orelight_ground.readers.headings import (
    FILE,
    Role,
    find_heading,
    is_statistic,
    meaning,
    says_laser_off,
)

_CHIP_ROWS = ["row", "roi", "region", "track"]
_FRAME_NAMES = ["", "sample", "name", "spectrum", "shot", "frame", "variable"]
_COUNTERS = ["frame", "shot", "scan", "spectrum", "spot", "point", "pulse", "rep", "replicate"]
_COUNTERS += [
    name + ending for name in _COUNTERS for ending in ("id", "no", "nr", "number", "index")
]
_KEYS = [*_COUNTERS, *FILE, *_CHIP_ROWS, "id", "z", "time", "timestamp", "delay"]


def frame_rows(columns: Columns, axis: int, rows: Ints, name: Mapping[int, str]) -> list[Ints]:
    """Group these rows into frames: an array of frames x pixels for each distinct axis."""
    axis_nm = columns.values[axis]
    steps = np.diff(axis_nm[rows])
    if (steps > 0).all() or (steps < 0).all():
        return [rows[None]]
    if (stacked := _periodic(rows, axis_nm)) is not None:
        return [stacked]
    repeats = len(np.unique(axis_nm[rows])) <= 0.6 * len(rows)
    keys = _keys(columns, axis, rows, name, repeats)
    if not keys:
        one_way = (steps >= 0).all() or (steps <= 0).all()  # wavelengths that were rounded
        if repeats and not one_way:
            raise OrelightError(
                "its wavelengths repeat, but not as whole frames do. If it holds several frames, "
                'give each every pixel, or add a column headed "frame"'
            )
        return [rows[None]]
    _, first, group = np.unique(np.column_stack(keys), True, True, axis=0)
    order = np.argsort(first[group.ravel()], kind="stable")
    alike: dict[bytes, list[Ints]] = {}
    for own in np.split(rows[order], np.flatnonzero(np.diff(group.ravel()[order])) + 1):
        if len(own) < MIN_PIXELS:
            raise OrelightError(
                f"line {columns.row_lines[own[0]] + 1} belongs to no whole frame. Mend or remove it"
            )
        frames = _periodic(own, axis_nm)
        if frames is None:
            frames = _interleaved(own, axis_nm) if repeats else own[None]
        alike.setdefault(axis_nm[frames[0]].tobytes(), []).append(frames)
    return [np.concatenate(frames) for frames in alike.values()]


def frame_columns(columns: Columns, frames: Ints, name: Mapping[int, str]) -> list[int]:
    """The columns that keep one value through each frame, and so describe it."""
    found = []
    probes = frames[0, np.linspace(0, frames.shape[1] - 1, 5).astype(int)]
    rows = [columns.cells(row) for row in probes.tolist()]
    for column, middle in enumerate(rows[2]):  # all but a stray cell must agree with the middle one
        steady = sum(cells[column : column + 1] == [middle] for cells in rows) >= 4
        if steady and column in columns.values and column not in columns.faults:
            values = columns.values[column][frames]
            same = values == values[:, frames.shape[1] // 2, None]
            steady = same.mean() > 0.9 if describes_frames(name[column]) else same.all()
        if steady and (middle or name[column]):
            found.append(column)
    return found


def only_shots(
    counts: Floats, facts: list[Fact], titles: list[str], as_dark: bool
) -> tuple[Floats, list[Fact]]:
    """Leave out stacked frames that are named "mean", or titled such as "[Dark spectrum]".

    A file that is read `as_dark` keeps its dark frames instead.
    """
    named = (cells.tolist() for title, cells in facts if find_heading([title], _FRAME_NAMES) == 0)
    names = [[re.sub(r"[][()]", " ", n) for n in own] for own in zip(titles, *named, strict=True)]
    if as_dark:
        kept = np.array([any(meaning(n).role is Role.BACKGROUND for n in own) for own in names])
    else:
        kept = np.array([all(map(_is_shot, own)) for own in names])
    if kept.all() or not kept.any():
        return counts, facts
    return counts[kept], [(title, cells[kept]) for title, cells in facts]


def _is_shot(name: str) -> bool:
    said = meaning(name)
    other = said.role is Role.BACKGROUND or said.words & {"ref", "reference"}
    # A frame named "laser off" stays, to be subtracted.
    return says_laser_off(name) or bool(said.subject) or not (other or is_statistic(name))


def chip_rows_summed(
    counts: Floats, facts: list[Fact], name: Mapping[int, str]
) -> tuple[Floats, list[Fact]]:
    """LightField lists each row of the chip apart, but those of one frame are one exposure."""
    keys = [fact for fact in facts if find_heading([fact[0]], _CHIP_ROWS) is None]
    steady = [title for title, _ in facts]
    # In a map a column's number stays the same through a spectrum. On a chip it runs along it.
    on_chip = find_heading([*name.values()], ["column", "pixel"]) is not None and (
        find_heading(steady, ["column"]) is None and find_heading(steady, ["row"]) is not None
    )
    if not on_chip or len(counts) == 1:
        return counts, facts
    cells = np.column_stack([np.full(len(counts), ""), *(own for _, own in keys)])
    _, first, frame = np.unique(cells, True, True, axis=0)
    summed = np.zeros((len(first), *counts.shape[1:]))
    np.add.at(summed, frame.ravel(), counts)
    order = np.argsort(first)
    return summed[order], [(title, own[first[order]]) for title, own in keys]


def _periodic(rows: Ints, axis_nm: Floats) -> Ints | None:
    """Frames x pixels, if the same sweep of wavelengths comes again and again."""
    own_nm = axis_nm[rows]
    starts = np.flatnonzero(own_nm == own_nm[:1])
    pixels = int(starts[1]) if len(starts) > 1 else 0
    if pixels < 3 or not np.array_equal(own_nm[pixels:], own_nm[:-pixels]):
        return None
    if len(rows) % pixels:
        raise OrelightError("its last frame is cut short. Copy or export it again")
    return rows.reshape(-1, pixels)


def _interleaved(rows: Ints, axis_nm: Floats) -> Ints:
    """Frames x pixels from rows in any order, if each wavelength comes equally often."""
    rows = rows[np.argsort(axis_nm[rows], kind="stable")]
    _, counts = np.unique(axis_nm[rows], return_counts=True)
    return rows.reshape(-1, counts[0]).T if (counts == counts[0]).all() else rows[None]


def _keys(
    columns: Columns, axis: int, rows: Ints, name: Mapping[int, str], repeats: bool
) -> list[Ints]:
    """For each column that tells one frame from another, a number for its cell in each row."""
    keys: list[Ints] = []
    for column in range(len(columns.cells(int(rows[0])))):
        numeric = column in columns.values and column not in columns.faults
        headed = describes_frames(name[column]) or find_heading([name[column]], _KEYS) == 0
        if column == axis or not (headed or (repeats and (not numeric or column < axis))):
            continue
        cells = columns.values[column][rows] if numeric else columns.text(column, rows)
        kinds, codes = np.unique(cells, return_inverse=True)
        # A frame spans many wavelengths, whereas a pixel's number stays with one.
        spans = len(np.unique(columns.values[axis][rows[codes == codes[0]]])) >= MIN_PIXELS
        if 1 < len(kinds) <= len(rows) / MIN_PIXELS and spans:
            keys.append(codes)
    return keys
