"""Emulated units with their sync cable and their laser, laid out to give any wavelength axis."""

from bisect import bisect
from collections import Counter
from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from orelight.arrays import Floats
from orelight.errors import OrelightError
from orelight_flight.links.avaspec.messages import MAX_PIXELS
from orelight_sim.rig.avaspec.firmware import Firmware

_MIN_PIXELS = 64
_MAX_UNITS = 16
_TOLERANCE_PIXELS = 0.04


class Rack:
    """`fire` and `dark` give the light on the pixels of all the units, one after another.

    Every unit's laser output is taken to be wired to the laser, so that any width, in any cycle,
    calls `fire`. `pulses` counts them by serial number.
    """

    def __init__(
        self, units: list[Firmware], fire: Callable[[], ArrayLike], dark: Callable[[], ArrayLike]
    ) -> None:
        self.units, self._fire, self._dark = units, fire, dark
        self.pulses: Counter[str] = Counter()
        edges = pairwise(np.cumsum([0, *(unit.pixels for unit in units)]))
        self._pixels = {unit: slice(*edge) for unit, edge in zip(units, edges, strict=True)}

    def run(self) -> None:
        """Give each unit that is scanning one more cycle."""
        for unit in self.units:
            if unit.scans_left and unit.triggered:
                self._cycle(unit, None)

    def fire_from_outside(self) -> None:
        """A shot that the rack did not cause, with an edge on every trigger pin."""
        light = self._fire()
        for unit in self._waiting(on_sync=False):
            unit.triggered = True  # one edge starts all the scans that were asked for
            self._cycle(unit, light)

    def _cycle(self, leader: Firmware, light: ArrayLike | None) -> None:
        units = [leader, *(self._waiting(on_sync=True) if leader.drives_sync else [])]
        for unit in units:
            if unit.measurement and unit.measurement.laser_width_cycles:
                self.pulses[unit.serial] += 1
                light = self._fire()
        counts = np.asarray(self._dark() if light is None else light)
        for unit in units:
            if unit.scans_left:  # unless it restarted at the pulse
                unit.scan(counts[self._pixels[unit]])

    def _waiting(self, on_sync: bool) -> list[Firmware]:
        return [
            unit
            for unit in self.units
            if unit.scans_left and unit.measurement and not unit.triggered
            if bool(unit.measurement.trigger_from_sync) == on_sync
        ]


def units_for(wavelength_nm: Floats) -> list[Firmware]:
    """The units whose calibrations, which are quartics, give this axis between them."""
    runs: list[Floats] = []
    while len(wavelength_nm) >= _MIN_PIXELS and len(runs) < _MAX_UNITS:
        if not (size := _longest_quartic(wavelength_nm)):
            break
        runs += np.array_split(wavelength_nm[:size], -(-size // MAX_PIXELS))
        wavelength_nm = wavelength_nm[size:]
    if len(wavelength_nm) or len(runs) > _MAX_UNITS:
        raise OrelightError(
            f"no {_MAX_UNITS} AvaSpec channels could have these wavelengths, since each is one "
            "smooth curve. Use --link zmq or --link serial"
        )
    return [
        Firmware(f"EMU{number:04}U2", [*map(float, _quartic(run).convert().coef)], len(run))
        for number, run in enumerate(runs, 1)
    ]


def _quartic(wavelength_nm: Floats) -> np.polynomial.Polynomial:
    return np.polynomial.Polynomial.fit(np.arange(len(wavelength_nm)), wavelength_nm, 4)


def _longest_quartic(wavelength_nm: Floats) -> int:
    """How many of the first pixels one quartic fits. 0 if too few for a unit."""

    def misfits(size: int) -> bool:
        run = wavelength_nm[:size]
        error_nm = np.abs(_quartic(run)(np.arange(size)) - run).max()
        return bool(error_nm > _TOLERANCE_PIXELS * np.median(np.diff(run)))

    sizes = range(_MIN_PIXELS, len(wavelength_nm) + 1)
    fitting = bisect(sizes, False, key=misfits)
    return sizes[fitting - 1] if fitting else 0
