"""Decide which of a table's columns are shots, on the evidence of their headings and values."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from orelight.arrays import Floats
from orelight.errors import OrelightError
from orelight_ground.readers.axes import is_bookkeeping
from orelight_ground.readers.headings import (
    Role,
    is_raw,
    may_be_counts,
    meaning,
    names_ion,
    names_standard,
)
from orelight_ground.text.terminal import Notice

# How far the highest pixel stands above the median, in units of the noise.
_MAX_NOISE_PEAK = 6
_MIN_LINE_PEAK = 20
_MAX_STATISTICS = 6
_SAMPLE_ROWS = 48
_STATISTICS = (
    np.mean,
    np.sum,
    np.median,
    np.min,
    np.max,
    np.ptp,
    np.std,
    lambda shots, axis: np.std(shots, axis, ddof=1),
)


def find_shots(table: Mapping[int, Floats], name: Mapping[int, str], notice: Notice) -> list[int]:
    """The shots among these columns. Failing any, those of the first kind computed from shots."""
    roles = {column: meaning(name[column]).role for column in table}
    if len(table) == 1 and may_be_counts(meaning(name[min(table)])):
        return [*table]
    derived = [column for column in table if roles[column] is Role.DERIVED]
    if derived and any(names_ion(name[column]) for column in table):
        return derived[:1]
    stated = [c for c in table if roles[c] is Role.SHOT]
    if len({meaning(name[column]) for column in stated}) > 1:
        # "Frame" and "column" may head numbers as well as counts.
        stated = _one_series([c for c in stated if not is_bookkeeping(table[c])] or stated, name)
    unsure = [c for c in table if roles[c] in (Role.UNNAMED, Role.NAMED)]
    if len(stated) + len(unsure) + len(derived) > 1:
        sizes = Counter(meaning(name[column]) for column in unsure if roles[column] is Role.NAMED)
        unsure = [
            c for c in unsure if sizes[meaning(name[c])] > 1 or not is_bookkeeping(table[c])
        ] or ([] if stated or derived else unsure)
        unsure = [c for c in unsure if not _qualifies_another(c, stated, unsure, name)]
    if stated and unsure:
        shots = _beside_stated(stated, unsure, table, name, notice)
    else:
        shots = stated or _without_flat(_without_statistics(unsure, table), table, name, notice)
    _mention_numbered([c for c in table if roles[c] is Role.OTHER], shots, name, notice)
    return shots or [c for c in derived if meaning(name[c]) == meaning(name[derived[0]])]


def _mention_numbered(
    others: list[int], shots: list[int], name: Mapping[int, str], notice: Notice
) -> None:
    """Beside "shot 2", "std 2" is its deviation. Beside "quartz" it may be a standard."""
    if others and shots and not any(map(str.isdigit, "".join(name[c] for c in shots))):
        _left_out([c for c in others if names_standard(name[c])], name, notice)


def _one_series(columns: list[int], name: Mapping[int, str]) -> list[int]:
    """A column of "counts" beside one of "intensity" is one shot twice, and the raw is wanted."""
    kinds = {meaning(name[column]) for column in columns}
    if len(kinds) < 2:
        return columns
    sizes = Counter(meaning(name[column]) for column in columns)
    chosen = [kind for kind in kinds if is_raw(kind)] or [k for k in kinds if sizes[k] > 1]
    if len(chosen) != 1:
        raise _ambiguous(list({meaning(name[c]): c for c in columns}.values()), name)
    return [column for column in columns if meaning(name[column]) == chosen[0]]


def _qualifies_another(
    column: int, stated: list[int], unsure: list[int], name: Mapping[int, str]
) -> bool:
    """Whether this is such as "quartz smoothed" beside "quartz", or "lamp 2B" beside "counts"."""
    said = meaning(name[column])
    if not said.is_qualified:
        return False
    others = (meaning(name[other]) for other in unsure)
    return bool(stated) or any(o.subject == said.subject and not o.is_qualified for o in others)


def _beside_stated(
    stated: list[int],
    unsure: list[int],
    table: Mapping[int, Floats],
    name: Mapping[int, str],
    notice: Notice,
) -> list[int]:
    """Where headings say which columns are shots, the others have to be accounted for."""
    shots = set(stated)
    for column in unsure:  # a series may have a heading over its first column only
        if not name[column] and column - 1 in shots:
            shots.add(column)
    rest = [column for column in unsure if column not in shots]
    kept = _without_statistics(sorted([*shots, *rest]), table)
    rest = [column for column in rest if column in kept]
    if doubtful := [column for column in rest if _line_peak(table[column]) > _MAX_NOISE_PEAK]:
        raise _ambiguous([stated[0], *doubtful], name)
    _left_out(rest, name, notice)
    return [column for column in sorted(shots) if column in kept or column in stated]


def _without_flat(
    columns: list[int], table: Mapping[int, Floats], name: Mapping[int, str], notice: Notice
) -> list[int]:
    """A lone column of noise under an unknown word is a dark, or the like. In a series it is a
    shot that made no plasma, and keeps its place."""
    sizes = Counter(meaning(name[column]) for column in columns)
    lone = [c for c in columns if sizes[said := meaning(name[c])] == 1 and said.role is Role.NAMED]
    flat = [c for c in lone if _line_peak(table[c]) < _MAX_NOISE_PEAK] if columns[1:] else []
    if not flat or all(_line_peak(table[column]) < _MIN_LINE_PEAK for column in columns):
        return columns
    _left_out(flat, name, notice)
    return [column for column in columns if column not in flat]


def _line_peak(values: Floats) -> float:
    finite = values[np.isfinite(values)]
    if len(finite) < 2:
        return 0.0
    with np.errstate(all="ignore"):
        noise = np.median(np.abs(np.diff(finite))) / 0.954  # of two Gaussian samples
        height = finite.max() - np.median(finite)
        return float(height / noise) if height else 0.0


def _without_statistics(columns: list[int], table: Mapping[int, Floats]) -> list[int]:
    """Leave out the first or last few columns if they were computed from all the others."""
    if len(columns) < 3:
        return columns
    step = len(table[columns[0]]) // _SAMPLE_ROWS + 1
    sample = np.array([table[column][::step] for column in columns])
    with np.errstate(all="ignore"):
        for extra in range(min(_MAX_STATISTICS, len(columns) - 2), 0, -1):
            if _are_statistics(sample[-extra:], sample[:-extra]):
                return columns[:-extra]
            if _are_statistics(sample[:extra], sample[extra:]):
                if len(columns) == 3 and np.allclose(sample[0], sample[1] + sample[2], 1e-3):
                    return columns[:1]  # raw counts, their dark, and the difference
                return columns[extra:]
    return columns


def _are_statistics(extras: Floats, shots: Floats) -> bool:
    for extra in extras:
        tolerance = 1e-5 * np.abs(extra) + _rounding(extra)
        # One row is enough to rule most columns out, and costs far less than all of them.
        first = shots[:, 0].tolist()
        near = [f for f in _STATISTICS if abs(f(first, 0) - extra[0]) <= tolerance[0]]
        if not any((np.abs(f(shots, 0) - extra) <= tolerance).all() for f in near):
            return False
    # Copies and multiples of one frame are each other's means and sums, but real shots are not.
    design = np.column_stack([shots[0], np.ones(shots.shape[1])])
    if not np.isfinite(shots).all():
        return False
    residual = shots[-1] - design @ np.linalg.lstsq(design, shots[-1])[0]
    return bool(np.abs(residual).mean() > 2 * tolerance.mean())


def _rounding(values: Floats) -> float:
    """Half the last decimal place to which these were written."""
    places = next((n for n in range(7) if (values.round(n) == values).all()), 7)
    return 0.51 * 10.0**-places


def _left_out(columns: list[int], name: Mapping[int, str], notice: Notice) -> None:
    if columns:
        notice(
            f"{_listed(columns, name)} left out, as nothing shows a shot there. "
            "--shot-columns names the shots"
        )


def _ambiguous(columns: list[int], name: Mapping[int, str]) -> OrelightError:
    return OrelightError(
        f"{_listed(columns, name)} could each be shots, or one could be computed from another. "
        "Name the shots with --shot-columns"
    )


def _listed(columns: list[int], name: Mapping[int, str]) -> str:
    names = [f'"{name[column][:30]}"' if name[column] else str(column + 1) for column in columns]
    return f"column{'s' * (len(names) > 1)} {', '.join(names[:8])}{', ...' * (len(names) > 8)}"
