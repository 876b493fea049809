"""The plasma that a laser makes in each ambient gas, and how it varies."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from orelight_sim.physics.plasma import Zone

Gas = Literal["air", "argon", "mars", "10mbar", "0.01mbar"]

EARLY_LIFE_NS = 700  # the hot first stage and its continuum fade this fast
USUAL_DELAY_NS = 500

_AIR = {"N": 0.784, "O": 0.21, "Ar": 0.005, "H": 0.02}


@dataclass(frozen=True)
class Conditions:
    gas: dict[str, float]
    zones: tuple[Zone, ...]  # the hot first stage, the main plume, and its cool remains
    continuum: float  # the ratio of continuum photons to line photons

    def delayed(self, delay_ns: float | None) -> "Conditions":
        """What a detector sees if it opens this long after the pulse."""
        wait_ns = 0 if delay_ns is None else max(delay_ns, 0) - USUAL_DELAY_NS
        left = float(np.exp(-wait_ns / EARLY_LIFE_NS))
        early, *later = self.zones
        zones = (early.scaled(weight=left), *later)
        return Conditions(self.gas, zones, self.continuum * left)

    def scattered(self, spread: float, rng: np.random.Generator) -> "Conditions":
        """Draw conditions nearby. A spread of 1 is the variation between laboratories."""
        # Temperature, electron density, column, weight and gas share, in natural logarithms.
        shared = rng.normal(0, [0.1, 0.5, 1.3, 0, 1.0])
        own = rng.normal(0, [0.07, 0.35, 0.5, 1.0, 0.4], (len(self.zones), 5))
        factors = np.exp(spread * (shared + own)).tolist()
        zones = tuple(zone.scaled(*by) for zone, by in zip(self.zones, factors, strict=True))
        return Conditions(self.gas, zones, self.continuum * rng.lognormal(0, 1.2 * spread))


def _plume(kt_ev: float, per_cm3: float, per_cm2: float, gas_share: float) -> tuple[Zone, ...]:
    return (
        Zone(2.2 * kt_ev, 6 * per_cm3, per_cm2, 0.15, gas_share),
        Zone(kt_ev, per_cm3, per_cm2, 1, gas_share),
        Zone(0.68 * kt_ev, per_cm3 / 4, per_cm2, 2, gas_share),
    )


# Typical of nanosecond pulses. A thinner gas confines the plume less, so it is less dense.
CONDITIONS: dict[Gas, Conditions] = {
    "air": Conditions(_AIR, _plume(1.08, 1.6e17, 5e15, 0.5), 0.6),
    "argon": Conditions({"Ar": 0.98, "N": 0.015, "O": 0.005}, _plume(1.1, 1.5e17, 4e15, 0.5), 0.8),
    "mars": Conditions({"C": 0.32, "O": 0.65, "N": 0.02}, _plume(1.1, 4e16, 1e15, 0.2), 0.4),
    "10mbar": Conditions(_AIR, _plume(1.05, 4e16, 1e15, 0.1), 0.3),
    "0.01mbar": Conditions(_AIR, _plume(1.05, 2.5e16, 6e14, 0.001), 0.2),
}
