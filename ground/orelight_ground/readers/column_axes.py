"""Decide which of a table's columns hold wavelengths."""

import re
from collections.abc import Mapping

import numpy as np

from orelight.arrays import Floats
from orelight.errors import OrelightError
from orelight_ground.readers.axes import (
    counts_pixels,
    is_bookkeeping,
    is_nanometres,
    is_ordered,
    is_ramp,
)
from orelight_ground.readers.contents import MIN_PIXELS, NoSpectrum
from orelight_ground.readers.headings import (
    Role,
    find_positions,
    meaning,
    names_other_quantity,
    names_wavelength,
)
from orelight_ground.readers.units import has_other_unit, in_nanometres, names_other_axis, unit_in

_MIN_DETECTOR_PIXELS = 128  # a shorter numbered table is a log, not an uncalibrated spectrum
_SAME_NM = 0.01
_NAME_IT = "name it with --wavelength-column"


def find_axes(table: Mapping[int, Floats], name: Mapping[int, str]) -> list[int]:
    """One column for each channel, or for each spectrum that brings its own wavelengths."""
    headed = [c for c in table if names_wavelength(name[c]) and not _is_setting(table[c])]
    found = headed or _unheaded(table, name)
    if len(found) == 1:
        return found
    counts = [c for c in table if c not in found and not is_bookkeeping(table[c])]
    runs = [[found[0]]]
    for axis in found[1:]:  # axes with no counts between them are rivals for the same counts
        if any(runs[-1][-1] < column < axis for column in counts):
            runs.append([])
        runs[-1].append(axis)
    # How many columns of counts lie before the first run, and after each.
    sizes = np.diff([0, *np.searchsorted(counts, [run[0] for run in runs]), len(counts)])
    shares = sizes[1:] if sizes[-1] else sizes[:-1]
    if not shares.all() or (not headed and (len(set(shares)) > 1 or sizes[0] * sizes[-1])):
        runs = [found]  # channels side by side would each have the same shots
    return [_settled(rivals, table, name) for rivals in runs]


def _is_setting(values: Floats) -> bool:
    """Whether this is such as the laser's wavelength, which is the same in row after row."""
    ends = values[[0, len(values) // 3, len(values) // 2, -1]]
    return len(set(ends.tolist())) < 4 and len(np.unique(values)) < min(MIN_PIXELS, len(values) / 2)


def _unheaded(table: Mapping[int, Floats], name: Mapping[int, str]) -> list[int]:
    scan = len(table) > 2 and find_positions([name[column] for column in table])
    leading = sorted(table)[:2]  # further right, a column has to show even steps as well
    ordered = [c for c in table if (is_ordered if c in leading else is_ramp)(table[c])]
    spectral = [
        column
        for column in ordered
        if unit_in(name[column]) in ("thz", "ev")
        and not re.search("laser|pulse", name[column], re.I)
    ]
    free = [
        column
        for column in ordered
        if not names_other_quantity(name[column])
        and not has_other_unit(name[column])
        and (meaning(name[column]).role in (Role.UNNAMED, Role.NAMED) or is_ramp(table[column]))
        and not (scan and name[column].casefold().lstrip("#").startswith("x"))
        and (column == ordered[0] or is_ramp(table[column]))
    ]
    likely = [c for c in free if is_nanometres(table[c][np.isfinite(table[c])])]
    if len(table) == 2:
        likely = [c for c in likely if c == ordered[0]]
    if found := likely or spectral or [c for c in free if not counts_pixels(table[c])][:1]:
        return found
    first = min(table)
    short = len(table[first]) < _MIN_DETECTOR_PIXELS
    if short and counts_pixels(table[first]) and not names_other_axis(name[first]):
        raise NoSpectrum("its first column is row or pixel numbers, and none holds wavelengths")
    if found := free[:1] or [column for column in ordered if names_other_axis(name[column])][-1:]:
        return found  # for the check of the axis to explain
    steps = np.diff(table[first])
    if not name[first] and (steps >= 0).all() and (steps % 1 == 0).all() and len(table) > 2:
        return [first]  # split at its decimal comma, which that check explains too
    if ordered and name[ordered[0]]:
        raise NoSpectrum(
            f'its only ordered column is "{name[ordered[0]][:40]}", which is not wavelengths. '
            f"If one does hold them, {_NAME_IT}"
        )
    raise NoSpectrum(
        f"none of its columns is in order as wavelengths are. If one does hold them, {_NAME_IT}"
    )


def _settled(rivals: list[int], table: Mapping[int, Floats], name: Mapping[int, str]) -> int:
    """Of several axes for one spectrum, the one that the table itself shows to be right."""
    if len(rivals) == 1:
        return rivals[0]
    kept = [c for c in rivals if not _numbers_pixels(table[c])] or rivals
    kept = [c for c in kept if not re.search("vac", name[c], re.I)] or kept
    kept = [c for c in kept if unit_in(name[c]) not in ("thz", "ev")] or kept
    kept.sort(key=lambda column: unit_in(name[column]) != "nm")
    axes = [in_nanometres(table[c], name[c], None, lambda _: None) for c in kept]
    if all(np.allclose(axis, axes[0], 0, _SAME_NM, equal_nan=True) for axis in axes):
        return kept[0]
    listed = " and ".join(f'"{name[c][:30]}"' if name[c] else str(c + 1) for c in sorted(kept))
    raise OrelightError(
        f"columns {listed} could each be its wavelengths. Choose one, and {_NAME_IT}"
    )


def _numbers_pixels(values: Floats) -> bool:
    return bool((values % 1 == 0).all())
