"""A composition as a geologist reads it: atomic per cent, and oxides by weight with error bars."""

import numpy as np

from orelight.arrays import Floats
from orelight.stacks import PerFrame, total
from orelight.verdict import MAJOR_OXIDES

# Each element's usual oxide, and its mass for one atom of the element. S and the halogens are
# volatile, and the noble metals form no oxide, so they are left out.
# fmt: off
OXIDES = {
    "Si": ("SiO2", 60.084), "Ti": ("TiO2", 79.866), "Al": ("Al2O3", 50.981), "Fe": ("FeOT", 71.844),
    "Mg": ("MgO", 40.304), "Ca": ("CaO", 56.077), "Na": ("Na2O", 30.989), "K": ("K2O", 47.098),
    "Mn": ("MnO", 70.937), "P": ("P2O5", 70.972), "Cr": ("Cr2O3", 75.995), "Li": ("Li2O", 14.94),
    "Be": ("BeO", 25.012), "B": ("B2O3", 34.81), "V": ("V2O3", 74.941), "Co": ("CoO", 74.933),
    "Ni": ("NiO", 74.693), "Cu": ("CuO", 79.545), "Zn": ("ZnO", 81.38), "As": ("As2O5", 114.92),
    "Rb": ("Rb2O", 93.468), "Sr": ("SrO", 103.62), "Y": ("Y2O3", 112.905), "Zr": ("ZrO2", 123.22),
    "Nb": ("Nb2O5", 132.905), "Mo": ("MoO3", 143.95), "Cd": ("CdO", 128.41), "Sn": ("SnO2", 150.71),
    "Sb": ("Sb2O3", 145.76), "Ba": ("BaO", 153.33), "La": ("La2O3", 162.905),
    "Ce": ("Ce2O3", 164.115), "Nd": ("Nd2O3", 168.24), "Ta": ("Ta2O5", 220.945),
    "W": ("WO3", 231.84), "Pb": ("PbO", 223.2), "Bi": ("Bi2O3", 232.98), "Th": ("ThO2", 264.04),
    "U": ("UO2", 270.03),
}
# fmt: on

_SEEN = 2.5  # error bars, by which a minor element must stand above nothing
_MIN_ROOT = 0.04  # and the root of the least share that is reported
_SURELY_SEEN = 0.25
_SIGMA_FLOOR = 0.012  # in roots


class Reporter:
    """Works on the visible roots of one target or of a stack. What is not seen is NaN."""

    def __init__(self, symbols: list[str], oxide_scale: float) -> None:
        self._scale = oxide_scale
        formers = [symbol for symbol in OXIDES if symbol in symbols]
        self.oxide_names = [OXIDES[symbol][0] for symbol in formers]
        self._formers = np.array([symbols.index(symbol) for symbol in formers])
        self._masses = np.array([OXIDES[symbol][1] for symbol in formers])
        self._major = np.array([OXIDES.get(s, "?")[0] in MAJOR_OXIDES for s in symbols])

    def __call__(self, roots: Floats, sigma: Floats) -> tuple[Floats, Floats, Floats]:
        """The elements in atomic per cent, and the oxides and their sigma in weight per cent."""
        seen = roots > np.minimum(_SEEN * sigma + _MIN_ROOT, _SURELY_SEEN)
        seen |= self._major
        shares = np.square(roots * seen, dtype=np.float64)
        sigma = np.hypot(self._scale * sigma, _SIGMA_FLOOR)
        spread = (sigma * (2 * roots + sigma) * seen).take(self._formers, axis=-1) * self._masses
        weights = shares.take(self._formers, axis=-1) * self._masses
        mass = _total(weights) + 1e-300
        weights /= mass
        # The oxides are scaled to 100, so an error in one is an error in all the others too.
        variance = np.square(spread / mass)
        variance += weights * (weights * _total(variance) - 2 * variance)
        shown = np.where(seen, 100.0, np.nan)
        shares *= shown / _total(shares)
        shown = shown.take(self._formers, axis=-1)
        return (
            shares,
            weights * shown,
            np.sqrt(np.minimum(np.maximum(variance, 1e-8), 0.25)) * shown,
        )


def _total(values: Floats) -> PerFrame:
    """A plain number for one target, which is quicker, and a column for a stack."""
    return total(values) if values.ndim == 1 else total(values)[:, None]
