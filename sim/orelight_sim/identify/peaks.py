"""Find the emission lines in a measured spectrum, whatever its units and resolution."""

from dataclasses import dataclass

import numpy as np

from orelight.arrays import Floats

BLOCK_PIXELS = 128  # over which the noise is taken as constant
REACH_PIXELS = 60  # how far from its top a peak's foot is sought


@dataclass(frozen=True)
class Peaks:
    """Parallel arrays, in order of wavelength."""

    wavelength_nm: Floats
    height: Floats  # counts above the higher of the two valleys beside it
    fwhm_nm: Floats

    def __len__(self) -> int:
        return len(self.height)

    def tallest(self, most: int, stretches: int = 1) -> "Peaks":
        """The tallest `most`, shared evenly among that many stretches of wavelength."""
        order = np.argsort(self.height)
        edges_nm = np.histogram_bin_edges(self.wavelength_nm, stretches)[1:-1]
        stretch = np.searchsorted(edges_nm, self.wavelength_nm[order])
        kept = np.concatenate([order[stretch == n][-most // stretches :] for n in range(stretches)])
        kept = kept[np.argsort(self.wavelength_nm[kept])]
        return Peaks(self.wavelength_nm[kept], self.height[kept], self.fwhm_nm[kept])

    def resolution_nm(self) -> float:
        """The width of the sharper strong lines, which only the instrument has broadened."""
        return float(np.quantile(self.tallest(60).fwhm_nm, 0.25))


def noise_level(counts: Floats) -> Floats:
    """The standard deviation at each pixel, from the quieter stretches around it."""
    # Resampling and intensifiers smooth noise over a pixel or two, so compare every other one.
    rough = np.abs(counts[4:] - 2 * counts[2:-2] + counts[:-4])
    blocks = np.array_split(rough, max(1, len(rough) // BLOCK_PIXELS))
    # A fifth of such differences of unit normal noise are under 0.62.
    levels = [np.quantile(block[block > 0], 0.2) / 0.62 if block.any() else 0 for block in blocks]
    middles = (np.arange(len(blocks)) + 0.5) * len(counts) / len(blocks)
    return np.asarray(np.interp(np.arange(len(counts)), middles, levels))


def find_peaks(wavelength_nm: Floats, counts: Floats, min_snr: float = 5) -> Peaks:
    finite = np.isfinite(counts)
    wavelength_nm, counts = wavelength_nm[finite], counts[finite].astype(np.float64)
    if len(counts) < 5:
        return Peaks(*np.empty((3, 0)))
    tops = np.flatnonzero((counts[1:-1] > counts[:-2]) & (counts[1:-1] >= counts[2:])) + 1
    padded = np.pad(counts, REACH_PIXELS, mode="edge")
    steps = np.arange(REACH_PIXELS + 1)
    sides = padded[REACH_PIXELS + tops[:, None] + np.array([-steps, steps])[:, None]]
    summit = counts[tops]
    # Each side ends where it climbs above the top; on the left, a tie counts as above.
    higher = sides > summit[:, None]
    higher[0, :, 1:] |= sides[0, :, 1:] == summit[:, None]
    valleys = np.where(np.logical_or.accumulate(higher, axis=2), np.inf, sides).min(axis=2)
    height = summit - valleys.max(axis=0)

    real = height > min_snr * noise_level(counts)[tops]
    tops, height, sides = tops[real], height[real], sides[:, real]
    half = (counts[tops] - height / 2)[:, None]
    below = (sides <= half).argmax(axis=2)[..., None]
    outer, inner = np.take_along_axis(sides, below, 2), np.take_along_axis(sides, below - 1, 2)
    left, right = (below - (half - outer) / (inner - outer))[..., 0]
    pixels = np.arange(len(counts))
    low_nm, high_nm = np.interp([tops - left, tops + right], pixels, wavelength_nm)
    return Peaks((low_nm + high_nm) / 2, height, high_nm - low_nm)
