"""How well an element's lines agree with the peaks of a spectrum."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from orelight.arrays import Floats, Ints, Mask
from orelight.axis.channels import is_gap
from orelight_sim.identify.peaks import Peaks
from orelight_sim.physics.atoms import atoms
from orelight_sim.physics.conditions import CONDITIONS
from orelight_sim.physics.plasma import emit

TESTED_LINES = 25
BLIND_SHARE = 0.2  # of the pixels at either end, at most
MAX_MISS = 1.3  # a line further than this many reaches from every peak is missing
MISSING_COST = 1.2  # in log odds


@cache
def relative_heights(early: bool = True) -> Floats:
    """Each line's height in a usual plasma, over that of its element's tallest.

    `early` includes the plasma's hot first stage, which a delayed detector does not see.
    """
    lines, share = atoms().lines, np.full(len(atoms().symbols), 0.05)
    heights = np.zeros(len(lines))
    for zone in CONDITIONS["air"].zones[0 if early else 1 :]:
        photons, width_nm = emit(lines, share, zone)
        heights += photons / (width_nm + 0.15)
    # Spectrometers lose the far ultraviolet, and estimated strengths are less certain.
    heights *= np.clip((lines.wavelength_nm - 195) / 80, 0.05, 1) * (1 - 0.6 * lines.estimated)
    tallest = np.full(len(share), 1e-30)
    np.maximum.at(tallest, lines.element, heights)
    return np.asarray(heights / tallest[lines.element])


@dataclass(frozen=True)
class Pattern:
    """An element's tallest lines that one spectrometer could resolve, tallest first."""

    wavelength_nm: Floats
    height: Floats


class Matcher:
    """Weighs how well a set of lines agrees with the peaks of one spectrum."""

    def __init__(self, axis_nm: Floats, peaks: Peaks) -> None:
        self._peaks = peaks
        self._resolution_nm = peaks.resolution_nm()
        self.tolerance_nm = 0.35 * self._resolution_nm
        steps_nm, within = np.diff(axis_nm), ~is_gap(axis_nm)
        pixel_nm = np.interp(peaks.wavelength_nm, axis_nm[1:][within], steps_nm[within])
        self.reach_nm = np.maximum(
            0.3 * peaks.fwhm_nm, np.maximum(self.tolerance_nm, 0.7 * pixel_nm)
        )
        # The response often vanishes before the axis ends, so lines there are not tested.
        tall_nm = peaks.wavelength_nm[peaks.height > 0.002 * peaks.height.max()]
        inner_nm = np.quantile(axis_nm, [BLIND_SHARE, 1 - BLIND_SHARE])
        low_nm, high_nm = min(tall_nm[0] - 5, inner_nm[0]), max(tall_nm[-1] + 5, inner_nm[1])
        self._axis_nm = axis_nm[(axis_nm >= low_nm) & (axis_nm <= high_nm)]
        self._gaps = is_gap(self._axis_nm)
        # The chance that a random wavelength nearby would match a peak at least this tall.
        near = abs(peaks.wavelength_nm[:, None] - peaks.wavelength_nm) < 25
        rivals = near & (peaks.height >= 0.7 * peaks.height[:, None])
        self._chance = np.clip(rivals @ (2 * self.reach_nm) / 50, 0.002, 1)

    def pattern(self, element: int, early: bool, count: int = TESTED_LINES) -> Pattern:
        lines, axis_nm, heights = atoms().lines, self._axis_nm, relative_heights(early)
        own = np.flatnonzero(lines.element == element)
        pixel = np.searchsorted(axis_nm, lines.wavelength_nm[own])
        inside = (pixel > 2) & (pixel < len(axis_nm) - 2) & (heights[own] > 0.002)
        own, pixel = own[inside], pixel[inside]
        own = own[~self._gaps[pixel - 1]]
        own = own[np.argsort(-heights[own])[: 4 * count]]
        apart_nm = abs(lines.wavelength_nm[own, None] - lines.wavelength_nm[own])
        own = own[~np.tril(apart_nm < 1.2 * self._resolution_nm, -1).any(axis=1)][:count]
        return Pattern(lines.wavelength_nm[own], heights[own])

    def evidence(
        self, pattern: Pattern, shifts_nm: Floats, unclaimed: Mask | bool = True
    ) -> Floats:
        """Log odds that the element is there, for each shift of the axis."""
        if not len(heights := pattern.height):
            return np.full(len(shifts_nm), -np.inf)
        peak, miss = self.nearest(pattern.wavelength_nm + shifts_nm[:, None])
        found = np.maximum(((-np.log(self._chance) - 0.7) * unclaimed)[peak] - miss**2, 0)
        score = np.where(miss < MAX_MISS, found, -MISSING_COST)
        # A trace shows only its tallest lines, so the list may end wherever they fade from view.
        ends = np.append(heights[1:] < 0.85 * heights[:-1], True) & (heights < 0.7 * heights[0])
        ends[0] = heights[1:2].sum() < 0.3 * heights[0]  # such as hydrogen's, which stands alone
        ends[-1] = True
        return np.asarray(np.cumsum(score, axis=1)[:, ends].max(axis=1))

    def claim(self, element: int, early: bool, shift_nm: float) -> tuple[Ints, float]:
        """The peaks that an element accounts for, and the height they imply for its tallest."""
        pattern = self.pattern(element, early, 6 * TESTED_LINES)
        peak, miss = self.nearest(pattern.wavelength_nm + shift_nm)
        peak, expected = peak[miss < MAX_MISS], pattern.height[miss < MAX_MISS]
        # A peak far taller than the element's other lines would suggest belongs to another.
        implied = self._peaks.height[peak] / expected
        tallest = float(np.quantile(implied[: TESTED_LINES // 2], 0.5, method="lower"))
        return peak[implied < 10 * tallest], tallest

    def nearest(self, expected_nm: Floats) -> tuple[Ints, Floats]:
        """The peak nearest each wavelength, and how far it is as a share of its reach."""
        peaks_nm = self._peaks.wavelength_nm
        peak = np.searchsorted((peaks_nm[1:] + peaks_nm[:-1]) / 2, expected_nm)
        return peak, abs(peaks_nm[peak] - expected_nm) / self.reach_nm[peak]
