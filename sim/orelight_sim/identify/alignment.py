"""Align one channel's peaks with the lines that a composition should show."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace
from numpy.polynomial.polynomial import polyval, polyvander

from orelight.arrays import Floats
from orelight.axis.correction import ChannelCorrection
from orelight_sim.identify.matching import relative_heights
from orelight_sim.identify.peaks import find_peaks
from orelight_sim.physics.atoms import atoms

# Air and fingerprints put these in nearly every plasma. They let a channel be fitted where
# the target has no lines.
AMBIENT = {"O": 0.1, "N": 0.05, "H": 0.05, "Na": 0.03, "K": 0.02, "Ca": 0.02, "Mg": 0.02}
TESTED_PEAKS = 60
STRETCHES = 4  # peaks are taken from each, so that they span the channel
MIN_LINES = 4
LINES_PER_TERM = 4
MIN_EXPLAINED = 0.3  # of the peaks, by weight
SEARCH_WIDTHS = 60  # lines are broadened so that the search spans at most this many widths
MIN_LEAD = 1.55  # the ratio of the best score to that of the best distinct alignment


@dataclass(frozen=True)
class ChannelFit:
    """Where too few lines were recognised, `correction` is zero and `lines` is 0."""

    correction: ChannelCorrection
    lines: int = 0
    residual_nm: float = 0.0


def align(
    wavelength_nm: Floats, counts: Floats, composition: Floats, max_shift_nm: float
) -> ChannelFit:
    blank = ChannelCorrection(float(wavelength_nm[0]), float(wavelength_nm[-1]), [0.0])
    found = find_peaks(wavelength_nm, counts)
    if len(found) < MIN_LINES:
        return ChannelFit(blank)
    peaks, fwhm_nm = found.tallest(TESTED_PEAKS, STRETCHES), found.resolution_nm()
    span_nm = blank.first_nm - 2 * max_shift_nm, blank.last_nm + 2 * max_shift_nm
    across = blank.across(peaks.wavelength_nm)
    weight = (peaks.height / peaks.height.max()) ** 0.3

    blur_nm = max(fwhm_nm, max_shift_nm / SEARCH_WIDTHS)
    grid_nm, expected = _expected(composition, span_nm, blur_nm)
    add_nm = _search(peaks.wavelength_nm, across, weight, grid_nm, expected, max_shift_nm, blur_nm)
    if add_nm is None:
        return ChannelFit(blank)

    # Blends are taken from a drawn spectrum, so they lie where this resolution shows them.
    grid_nm, expected = _expected(composition, span_nm, fwhm_nm)
    lines = find_peaks(grid_nm, expected, min_snr=0).tallest(3 * TESTED_PEAKS, STRETCHES)
    strength = (lines.height / lines.height.max()) ** 0.3
    for reach_nm in np.geomspace(blur_nm, 0.6 * fwhm_nm, 4).repeat(2):
        guess_nm = peaks.wavelength_nm + polyval(across, add_nm)
        miss = abs(guess_nm[:, None] - lines.wavelength_nm)
        miss /= np.maximum(reach_nm, peaks.fwhm_nm / 4)[:, None]
        line = (strength / (1 + miss**4)).argmax(axis=1)
        used = miss[np.arange(len(line)), line] < 1
        if used.sum() < MIN_LINES:
            return ChannelFit(blank)
        error_nm = (lines.wavelength_nm[line] - peaks.wavelength_nm)[used]
        fit_weight = (np.sqrt(weight * strength[line]) / np.maximum(peaks.fwhm_nm, fwhm_nm))[used]
        add_nm = _simplest_fit(across[used], error_nm, fit_weight)
    if weight[used].sum() < MIN_EXPLAINED * weight.sum():
        return ChannelFit(blank)
    residual_nm = np.median(abs(error_nm - polyval(across[used], add_nm)))
    correction = replace(blank, add_nm=add_nm.round(5).tolist())
    return ChannelFit(correction, int(used.sum()), float(residual_nm))


def _simplest_fit(across: Floats, error_nm: Floats, weight: Floats) -> Floats:
    """The polynomial of lowest degree that predicts each line well when that line is left out."""
    best, best_miss = np.zeros(1), np.inf
    for terms in range(1, min(len(across) // LINES_PER_TERM + 1, 4) + 1):
        design, robust = polyvander(across, terms - 1), weight
        for _ in range(4):  # iteratively reweighted least squares discounts wrong matches
            solver = np.linalg.pinv(design * robust[:, None]) * robust
            residual = error_nm - design @ solver @ error_nm
            robust = weight / np.hypot(1, residual / (2 * np.median(abs(residual)) + 1e-6))
        leverage = np.einsum("ij,ji->i", design, solver)
        miss = (weight @ np.sqrt(abs(residual) / np.maximum(1 - leverage, 0.01))) ** 2
        # Lines clustered in one part of a channel do not constrain its ends.
        unstable = abs(polyvander([-1, 1], terms - 1) @ solver).sum(axis=1).max() > 12
        if miss < 0.9 * best_miss and not unstable:
            best, best_miss = solver @ error_nm, miss
    return best


def _expected(
    composition: Floats, span_nm: tuple[float, float], fwhm_nm: float
) -> tuple[Floats, Floats]:
    """A rough spectrum in which each element shows, whether in a plasma or a lamp."""
    table = atoms()
    share = np.sqrt(composition / composition.max())
    for symbol, min_share in AMBIENT.items():
        element = table.symbols.index(symbol)
        share[element] = max(share[element], min_share)
    heights = share[table.lines.element] * (relative_heights(False) + 0.3 * relative_heights(True))
    grid_nm = np.arange(*span_nm, fwhm_nm / 8)
    edges_nm = np.append(grid_nm, grid_nm[-1] + fwhm_nm / 8) - fwhm_nm / 16
    spikes = np.histogram(table.lines.wavelength_nm, edges_nm, weights=heights)[0]
    bell = np.exp(-0.5 * (np.arange(-16, 17) * 2.355 / 8) ** 2)
    return grid_nm, np.convolve(np.maximum(spikes, 0), bell, "full")[16:-16]


def _search(
    peaks_nm: Floats,
    across: Floats,
    weight: Floats,
    grid_nm: Floats,
    expected: Floats,
    max_shift_nm: float,
    blur_nm: float,
) -> Floats | None:
    """The offset, stretch and bend that align the peaks with the lines, if any clearly do."""
    pattern = expected**0.3
    pattern -= np.convolve(pattern, np.full(81, 1 / 81), "full")[40:-40]
    terms = polyvander(across, 2).T

    def scores(trials_nm: Floats) -> Floats:
        cell = (peaks_nm + trials_nm @ terms - grid_nm[0]) / (grid_nm[1] - grid_nm[0])
        return np.asarray(pattern.take(np.rint(cell).astype(np.int32), mode="clip") @ weight)

    def every(*steps_nm: Floats) -> Floats:
        return np.stack(np.meshgrid(*steps_nm), axis=-1).reshape(-1, 3)

    wide_nm = np.arange(-max_shift_nm, max_shift_nm, blur_nm / 2.5)
    straight_nm = every(wide_nm, wide_nm, np.zeros(1))
    straight_nm = straight_nm[abs(straight_nm).sum(axis=1) <= max_shift_nm + blur_nm]
    score = scores(straight_nm)
    best_nm = straight_nm[score.argmax()]
    # A rival must move most of the peaks, not merely pivot about the tallest.
    moved = (abs((straight_nm - best_nm) @ terms) > blur_nm) @ weight / weight.sum()
    if not score.max() > MIN_LEAD * score[moved > 0.8].max(initial=0):
        return None
    near_nm = np.arange(-12, 13) * blur_nm / 3
    bent_nm = every(near_nm, near_nm, near_nm)
    cost = 0.02 * score.max() * abs(bent_nm[:, 2]) / blur_nm
    return np.asarray(best_nm + bent_nm[(scores(best_nm + bent_nm) - cost).argmax()])
