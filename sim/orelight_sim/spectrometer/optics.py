"""Draw lines on a spectrometer's pixels as Voigt profiles.

Each line is shared between the two nearest of a ladder of Lorentzian widths, and each rung is
convolved once by FFT. So the cost barely depends on how many lines there are, and no wing is cut.
"""

from dataclasses import dataclass

import numpy as np

from orelight.arrays import Floats
from orelight_sim.spectrometer.instrument import Instrument

MARGIN_PIXELS = 128  # lines this far outside a channel still reach it with their wings
MIN_WIDTH_PIXELS = 0.5
RUNG_RATIO = 3.0
RUNGS = 4  # on the pixels themselves, and as many again on a coarser grid
COARSENING = 4


@dataclass(frozen=True)
class Placement:
    """Where the lines that reach one channel fall on its padded pixels."""

    lines: slice
    position: Floats
    pixels_per_nm: Floats


class Optics:
    def __init__(self, instrument: Instrument) -> None:
        self._instrument = instrument
        true_nm = instrument.wavelength_nm - instrument.axis_error_nm
        self._axes = [_padded_axis(true_nm[channel.pixels]) for channel in instrument.channels]
        self._kernels = [
            _kernels(channel.pixels.stop - channel.pixels.start, channel.fwhm_pixels)
            for channel in instrument.channels
        ]

    def place(self, lines_nm: Floats, drift_nm: Floats) -> list[Placement]:
        """Place ascending lines, when each channel shows them `drift_nm` too high."""
        placements = []
        for (knots_nm, knots, per_nm), drift in zip(self._axes, drift_nm, strict=True):
            seen = slice(*np.searchsorted(lines_nm, knots_nm[[0, -1]] - drift))
            position = np.interp(lines_nm[seen] + drift, knots_nm, knots).astype(np.float32)
            placements.append(Placement(seen, position, per_nm[position.astype(np.intp)]))
        return placements

    def draw(self, placements: list[Placement], photons: Floats, width_nm: Floats) -> Floats:
        """Photons per nm at each pixel. `photons` and `width_nm` are zones x lines."""
        light = np.empty(len(self._instrument.wavelength_nm), np.float32)
        channels = zip(self._instrument.channels, placements, self._kernels, strict=True)
        for channel, at, (fine, coarse) in channels:
            widths = width_nm[:, at.lines] * (at.pixels_per_nm / MIN_WIDTH_PIXELS)
            rung = np.clip(np.log(widths) / float(np.log(RUNG_RATIO)), 0, 2 * RUNGS - 2.001)
            area = photons[:, at.lines] * at.pixels_per_nm
            position = np.broadcast_to(at.position, area.shape)
            wide = rung >= RUNGS - 1
            spectrum = _convolve(fine, rung[~wide], position[~wide], area[~wide])
            spectrum[: coarse.shape[1]] += _convolve(
                coarse, rung[wide] - (RUNGS - 1), position[wide] / COARSENING, area[wide]
            )
            shown = light[channel.pixels]
            shown[:] = np.fft.irfft(spectrum, norm="ortho")[MARGIN_PIXELS:][: len(shown)]
        return np.asarray(np.maximum(light, 0, out=light))


def _padded_axis(axis_nm: Floats) -> tuple[Floats, Floats, Floats]:
    """A channel's wavelengths with its margins, their padded pixels, and the pixels per nm."""
    pixels = np.linspace(0, len(axis_nm) - 1, min(len(axis_nm), 200)).astype(int)
    steps_nm = np.gradient(axis_nm[pixels], pixels)
    reach_nm, last = MARGIN_PIXELS * steps_nm, len(axis_nm) - 1 + 2 * MARGIN_PIXELS
    knots_nm = np.r_[axis_nm[0] - reach_nm[0], axis_nm, axis_nm[-1] + reach_nm[-1]]
    knots = np.r_[0.0, np.arange(len(axis_nm)) + MARGIN_PIXELS, last]
    per_nm = 1 / np.interp(np.arange(last + 1), pixels + MARGIN_PIXELS, steps_nm)
    return knots_nm, knots, per_nm.astype(np.float32)


def _kernels(pixels: int, fwhm_pixels: float) -> tuple[Floats, Floats]:
    """The transform of each rung's profile, on the fine grid and on the coarse one."""
    least = pixels + 2 * MARGIN_PIXELS + 2 * COARSENING
    size = min(odd << max(5, int(np.ceil(np.log2(least / odd)))) for odd in (1, 3, 5, 9, 15, 25))
    frequency = np.fft.rfftfreq(size).astype(np.float32)
    # Sharing a line between two pixels has already widened it by a variance of 1/6.
    variance = max((fwhm_pixels / 2.3548) ** 2 - 1 / 6, 0.15)
    widths = MIN_WIDTH_PIXELS * RUNG_RATIO ** np.arange(2 * RUNGS - 1, dtype=np.float32)
    decay = np.pi * widths[:, None] * frequency + float(2 * np.pi**2 * variance) * frequency**2
    kernels = np.exp(-np.minimum(decay, 40))  # subnormal numbers are slow
    coarse = kernels[RUNGS - 1 :, : size // COARSENING // 2 + 1]
    return kernels[:RUNGS], coarse / COARSENING**0.5  # the two transforms' norms differ


def _convolve(kernels: Floats, rung: Floats, position: Floats, area: Floats) -> Floats:
    size = 2 * (kernels.shape[1] - 1)
    low, left = np.floor(rung), np.floor(position)
    cell = low.astype(np.intp) * size + left.astype(np.intp)
    # This share for the wider rung keeps the line's height, which goes as one over its width.
    wider = area * (1 - RUNG_RATIO ** (low - rung)) / (1 - 1 / RUNG_RATIO)
    right = position - left
    grid = np.zeros(RUNGS * size, np.float32)
    for offset, share in (0, area - wider), (size, wider):
        beyond = share * right
        np.add.at(grid[offset:], cell, share - beyond)
        np.add.at(grid[offset + 1 :], cell, beyond)
    # Unless it is given a norm, numpy transforms float32 in float64, at a third of the speed.
    transform = np.fft.rfft(grid.reshape(RUNGS, size), norm="ortho")
    return np.asarray((transform * kernels).sum(axis=0))
