"""Another laboratory: the same axis, but all else drawn afresh within a profile's unknowns.

A model trained across many of them learns what a mineral shows everywhere, and not one
instrument's response or one plasma's temperature.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

import msgspec
import numpy as np

from orelight.arrays import Floats, Ints
from orelight_sim.physics.atoms import STAGES, atoms
from orelight_sim.physics.conditions import CONDITIONS
from orelight_sim.simulator import Artefacts, Simulator
from orelight_sim.spectrometer.instrument import Channel, Instrument

LINE_SCATTER = 0.3  # in natural logarithms
ESTIMATE_SCATTER = 0.8
SPECIES_SCATTER = 0.4
COLD_EDGE_DEPTH = 0.5  # the mean optical depth of the plume's cold edge
MAX_GAP_NM = 45


@dataclass(frozen=True)
class Laboratory:
    simulator: Simulator
    gaps: Sequence[slice] = ()
    baseline_pixels: int = 0  # the window of the vendor's own baseline removal, if it has one

    def export(self, counts: Floats) -> Floats:
        """The frame as this laboratory's software saves it, on the profile's axis."""
        if self.baseline_pixels:
            starts = np.arange(0, len(counts) - self.baseline_pixels + 1, self.baseline_pixels)
            windows = counts[: starts[-1] + self.baseline_pixels].reshape(len(starts), -1)
            middles = starts + self.baseline_pixels / 2
            baseline = np.interp(np.arange(len(counts)), middles, np.median(windows, axis=1))
            floor = -10 * self.simulator.instrument.detector.read_noise_counts
            counts = np.maximum(counts - baseline, floor).astype(np.float32)
        for gap in self.gaps:
            counts[gap] = np.linspace(counts[gap.start], counts[gap.stop], len(counts[gap]))
        return counts


def draw_laboratory(
    instrument: Instrument, artefacts: Artefacts, rng: np.random.Generator
) -> Laboratory:
    unknowns, axis_nm = instrument.unknowns, instrument.wavelength_nm
    channels, boundaries = _draw_channels(instrument, rng)
    gas = unknowns.gases[rng.integers(len(unknowns.gases))] if unknowns.gases else instrument.gas

    # Steps are even in wavenumber, because a response varies faster in the blue.
    across = np.interp(1 / axis_nm, 1 / axis_nm[[-1, 0]], [1, 0])
    slope = rng.normal(1, 1.2) * np.log(axis_nm)
    log_response = (_curve(across, rng.integers(3, 14), rng) + slope) * unknowns.response_scatter
    error_nm = np.empty(len(axis_nm))
    for channel in channels:
        within = np.linspace(0, 1, len(across[channel.pixels]))
        step_nm = float(np.median(np.diff(axis_nm[channel.pixels])))
        usual_nm = unknowns.axis_error_nm
        usual_nm = 0.2 * channel.fwhm_pixels * step_nm if usual_nm is None else usual_nm
        error_nm[channel.pixels] = usual_nm * (rng.normal(0, 0.8) + 0.5 * _curve(within, 3, rng))
        tilt = rng.normal() + 0.6 * _curve(within, 3, rng)
        log_response[channel.pixels] += 0.9 * unknowns.response_scatter * tilt

    usual = instrument.detector
    detector = msgspec.structs.replace(
        usual,
        peak_counts=usual.peak_counts * rng.lognormal(0, 0.9),
        read_noise_counts=usual.read_noise_counts * rng.lognormal(0, 0.8),
        counts_per_electron=usual.counts_per_electron * rng.lognormal(0, 0.8),
        dark_counts=max(usual.dark_counts, 50 * usual.read_noise_counts),
    )
    varied = replace(
        instrument,
        channels=channels,
        response=instrument.response * np.exp(log_response),
        detector=detector,
        gas=gas,
        axis_error_nm=error_nm,
    )
    conditions = CONDITIONS[gas].delayed(instrument.acquisition.delay_ns).scattered(1, rng)
    humid = conditions.gas | {"H": rng.lognormal(np.log(0.015), 1.2)}
    conditions = replace(conditions, gas=humid)
    simulator = Simulator(varied, rng, artefacts, conditions, _draw_line_factors(rng))

    gaps = []
    for boundary in rng.permutation(boundaries)[: rng.integers(unknowns.gaps + 1)]:
        stop = int(np.searchsorted(axis_nm, axis_nm[boundary] + rng.uniform(0, MAX_GAP_NM)))
        gaps.append(slice(boundary, min(stop, len(axis_nm) - 1)))
    flattened = unknowns.seams and rng.random() < 0.3
    window = len(axis_nm) // int(rng.integers(30, 120)) if flattened else 0
    return Laboratory(simulator, gaps, window)


def _draw_channels(
    instrument: Instrument, rng: np.random.Generator
) -> tuple[list[Channel], list[int]]:
    """The profile's channels, cut at random new boundaries, each with a new resolution."""
    unknowns, pixels = instrument.unknowns, len(instrument.wavelength_nm)
    edges = [channel.pixels.start for channel in instrument.channels] + [pixels]
    boundaries: list[int] = []
    for boundary in rng.integers(pixels, size=rng.integers(unknowns.seams + 1)).tolist():
        if min(abs(boundary - edge) for edge in edges + boundaries) > max(32, pixels // 16):
            boundaries.append(boundary)
    overall = rng.uniform(-1, 1)
    channels = []
    for start, stop in pairwise(sorted(edges + boundaries)):
        whole = instrument.channels[int(np.searchsorted(edges, start, side="right")) - 1]
        factor = unknowns.width_factor ** np.clip(overall + rng.normal(0, 0.4), -1, 1)
        channels.append(
            replace(whole, pixels=slice(start, stop), fwhm_pixels=whole.fwhm_pixels * factor)
        )
    return channels, boundaries


def _curve(across: Floats, knots: int | np.integer, rng: np.random.Generator) -> Floats:
    """A random curve of about unit size."""
    return np.asarray(np.interp(across, np.linspace(0, 1, knots), rng.normal(size=knots)))


def _draw_line_factors(rng: np.random.Generator) -> Floats:
    """Random line strengths, for non-equilibrium, uneven ablation and errors in atomic data."""
    species, sigma, resonant = _line_uncertainties()
    scatter = sigma * (rng.standard_normal(len(sigma), np.float32) - sigma / 2)
    scatter += rng.normal(0, SPECIES_SCATTER, species.max() + 1).astype(np.float32)[species]
    scatter -= resonant * rng.exponential(COLD_EDGE_DEPTH)
    return np.asarray(np.exp(scatter))


@cache
def _line_uncertainties() -> tuple[Ints, Floats, Floats]:
    lines = atoms().lines
    sigma = np.where(lines.estimated, np.float32(ESTIMATE_SCATTER), np.float32(LINE_SCATTER))
    # The plume's cold edge absorbs strong lines that end near the ground state.
    resonant = np.exp(-lines.lower_ev / 0.4) * lines.ga_per_s / (lines.ga_per_s + 1e8)
    return lines.element * len(STAGES) + lines.charge, sigma, resonant
