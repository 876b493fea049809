"""Bring files that have different wavelength axes onto one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from orelight.arrays import Floats, Ints, Mask
from orelight.axis.channels import is_gap
from orelight.errors import OrelightError
from orelight_ground.library.parts import Part
from orelight_ground.library.stores import Store, batches

_SAME_AXIS_PIXELS = 0.05  # axes closer than this differ only by the rounding of an export
_MIN_SHARED = 0.5


@dataclass(frozen=True)
class Resampled:
    """Another store's counts on a new axis, which lies within the old one's range."""

    store: Store
    from_nm: Floats
    to_nm: Floats

    def read(self, rows: Ints) -> Iterator[Floats]:
        position = np.interp(self.to_nm, self.from_nm, np.arange(len(self.from_nm)))
        left = np.minimum(position.astype(np.intp), len(self.from_nm) - 2)
        weight = (position - left).astype(np.float32)
        # Where a new pixel spans several old ones, interpolation would skip narrow lines.
        half_nm = _widths(self.to_nm) / 2
        spans = np.searchsorted(self.from_nm, [self.to_nm - half_nm, self.to_nm + half_nm]).T
        wide = np.flatnonzero(half_nm >= _widths(self.from_nm)[left])
        wide = wide[spans[wide, 1] > spans[wide, 0]]
        sizes = np.diff(spans[wide]).ravel()
        for block in self.store.read(rows):
            for batch in batches(np.arange(len(block)), len(left)):
                old = block[batch[0] : batch[-1] + 1]
                with np.errstate(invalid="ignore", over="ignore"):  # for the gate to refuse
                    new = old.take(left, 1) * (1 - weight) + old.take(left + 1, 1) * weight
                    if len(wide):
                        padded = np.pad(old, [(0, 0), (0, 1)])
                        new[:, wide] = (
                            np.add.reduceat(padded, spans[wide].ravel(), 1)[:, ::2] / sizes
                        )
                yield new


@dataclass(frozen=True)
class Cropped:
    store: Store
    pixels: Ints

    def read(self, rows: Ints) -> Iterator[Floats]:
        return (block.take(self.pixels, axis=1) for block in self.store.read(rows))


def on_one_axis(parts: list[Part], notice: Callable[[str], None]) -> tuple[Floats, list[Store]]:
    """Choose the axis with the most measured frames, and cut it to what every file covers."""
    sharing: dict[int, list[Part]] = {}
    for part in parts:
        sharing.setdefault(id(part.wavelength_nm), []).append(part)
    main = max(sharing.values(), key=_weight)[0]
    others = [
        same[0]
        for same in sharing.values()
        if not _alike(same[0].wavelength_nm, main.wavelength_nm)
    ]
    if not others:
        return main.wavelength_nm, [part.store for part in parts]
    shared = np.ones(len(main.wavelength_nm), bool)
    for other in others:
        shared &= _covered(main.wavelength_nm, other.wavelength_nm)
    if shared.mean() < _MIN_SHARED:
        worst = min(others, key=lambda part: _covered(main.wavelength_nm, part.wavelength_nm).sum())
        raise OrelightError(
            f"these files share too little of their wavelength range to be one library: "
            f"{main.entry.path} covers {_span(main.wavelength_nm)}, but {worst.entry.path} covers "
            f"{_span(worst.wavelength_nm)}. Train a model for each spectrometer"
        )
    pixels = np.flatnonzero(shared)
    axis_nm = main.wavelength_nm[pixels]
    moved = {id(other.wavelength_nm) for other in others}
    notice(
        f"the files have different wavelength axes, so {sum(len(sharing[key]) for key in moved):,} "
        f"of {len(parts):,}, such as {others[0].entry.path}, were resampled to that of "
        f"{main.entry.path}. All cover {_span(axis_nm)}, which keeps {len(axis_nm):,} of its "
        f"{len(shared):,} pixels"
    )
    return axis_nm, [
        Resampled(part.store, part.wavelength_nm, axis_nm)
        if id(part.wavelength_nm) in moved
        else Cropped(part.store, pixels)
        for part in parts
    ]


def _weight(parts: list[Part]) -> tuple[int, int]:
    """A model flies on the real instrument, so measured frames outweigh any simulated ones."""
    return sum(int((~part.simulated).sum()) for part in parts), sum(len(p.labels) for p in parts)


def _alike(one_nm: Floats, other_nm: Floats) -> bool:
    return len(one_nm) == len(other_nm) and bool(
        (np.abs(one_nm - other_nm) <= _SAME_AXIS_PIXELS * _widths(other_nm)).all()
    )


def _covered(wanted_nm: Floats, axis_nm: Floats) -> Mask:
    """Which of the wanted wavelengths lie within the axis, and in none of its gaps."""
    gap = is_gap(axis_nm)
    left = np.clip(np.searchsorted(axis_nm, wanted_nm) - 1, 0, len(gap) - 1)
    in_gap = gap[left] & (wanted_nm > axis_nm[left]) & (wanted_nm < axis_nm[left + 1])
    covered: Mask = (wanted_nm >= axis_nm[0]) & (wanted_nm <= axis_nm[-1]) & ~in_gap
    return covered


def _widths(axis_nm: Floats) -> Floats:
    """Each pixel's smaller distance to a neighbour, so that a gap does not count as width."""
    steps_nm = np.pad(np.diff(axis_nm), 1, mode="edge")
    return np.minimum(steps_nm[:-1], steps_nm[1:])


def _span(axis_nm: Floats) -> str:
    return f"{axis_nm[0]:.1f}-{axis_nm[-1]:.1f} nm"
