"""Imitate a spectrometer from its axis, and from one of its spectra if there is one."""

from itertools import pairwise

import numpy as np

from orelight.acquisition import Acquisition
from orelight.arrays import Floats
from orelight.axis.channels import channel_boundaries
from orelight_sim.identify.peaks import find_peaks, noise_level
from orelight_sim.spectrometer.instrument import Channel, Instrument
from orelight_sim.spectrometer.profile import Detector

USUAL_FWHM_PIXELS = 3.0
MAX_FWHM_PIXELS = 8.0  # a wider line was broadened by the plasma, not the instrument
USUAL_PEAK_OVER_NOISE = 2000
ELECTRONS_AT_PEAK = 40_000


def instrument_like(
    wavelength_nm: Floats, counts: Floats | None = None, acquisition: Acquisition | None = None
) -> Instrument:
    """Copy the axis. From one frame's `counts`, also the resolution, dark level, scale and noise.

    The response curve cannot be told from one spectrum, and is taken as flat.
    """
    edges = [0, *channel_boundaries(wavelength_nm), len(wavelength_nm)]
    channels, detector = [], Detector()
    for start, stop in pairwise(edges):
        fwhm_pixels = USUAL_FWHM_PIXELS
        if counts is not None:
            peaks = find_peaks(np.arange(stop - start, dtype=float), counts[start:stop])
            if len(peaks) >= 3:
                fwhm_pixels = min(peaks.resolution_nm(), MAX_FWHM_PIXELS)
        channels.append(Channel(slice(start, stop), fwhm_pixels))
    if counts is not None and len(find_peaks(wavelength_nm, counts)):
        finite = counts[np.isfinite(counts)].astype(np.float64)
        dark = max(float(np.quantile(finite, 0.1)), 0)
        peak = float(np.ptp(np.quantile(finite, [0.1, 1])))
        detector = Detector(
            peak_counts=peak,
            dark_counts=dark,
            read_noise_counts=float(np.median(noise_level(finite))) or peak / USUAL_PEAK_OVER_NOISE,
            counts_per_electron=peak / ELECTRONS_AT_PEAK,
        )
    flat = np.ones(len(wavelength_nm))
    return Instrument(
        wavelength_nm, channels, flat, detector, acquisition=acquisition or Acquisition()
    )
