"""Tell wavelengths in nanometres from whatever else a file may hold in their place."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from orelight.arrays import Floats, Ints
from orelight.axis.channels import MAX_PIXELS, same_axis
from orelight.errors import OrelightError
from orelight_ground.readers.contents import MIN_PIXELS

# From the extreme ultraviolet to past the end of InGaAs. An axis in µm or Å lies outside.
SHORTEST_NM = 10.0
LONGEST_NM = 3000.0

_CALIBRATE = "Export the spectrum with its wavelength calibration, in nanometres"


def counts_pixels(values: Floats) -> bool:
    """Whether these are 0, 1, 2... or a cropped or binned part of that, and so not nanometres.

    A spectrum resampled to whole nanometres, such as 300, 301... 700, looks the same. It is told
    apart by lying where spectrometers work.
    """
    if len(values) < 2 or not np.isfinite(values).all():
        return False
    steps = np.diff(values)
    if steps[0] != round(steps[0]) or steps[0] == 0 or (steps != steps[0]).any():
        return False
    return bool(values.min() < 100 or values.max() > LONGEST_NM)


def is_ordered(values: Floats) -> bool:
    """Whether nearly every step goes the same way, as in channels that are joined end to end."""
    values = values[~np.isnan(values)]
    steps = (values[1:] > values[:-1]).astype(int) - (values[1:] < values[:-1])
    return len(values) >= MIN_PIXELS and bool(abs(steps.mean()) > 0.8)


def is_ramp(values: Floats) -> bool:
    """Whether these move one way in nearly even steps, as an axis does and no spectrum."""
    if np.count_nonzero(np.diff(values[1:16] > values[: len(values[1:16])])) > 2:
        return False  # noise, which is seen at little cost
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.diff(values[np.isfinite(values)])
        if not is_ordered(values):
            return False
        return bool((np.abs(np.diff(steps)) <= 0.6 * np.abs(steps[1:])).mean() > 0.7)


def is_bookkeeping(values: Floats) -> bool:
    """A counter, a second axis, a constant or a flag: anything that has no noise and no lines."""
    ends = values[:: max(1, len(values) // 16)]
    flat = len(set(ends.tolist())) <= 2 and (np.ptp(values) == 0 or np.isin(values, (0, 1)).all())
    return bool(flat) or is_ramp(values)


def bin_centres(first_pixel: int, binning: int, bins: int) -> Floats:
    """Where the bins of a cropped or binned frame lie on the chip, whose pixels are calibrated."""
    return first_pixel + (binning - 1) / 2 + binning * np.arange(bins, dtype=np.float64)


def is_nanometres(values: Floats) -> bool:
    return SHORTEST_NM <= values.min() < values.max() <= LONGEST_NM and not counts_pixels(values)


def same_pixels(one_nm: Floats, other_nm: Floats) -> bool:
    """Whether two stored axes, which need not ascend, differ by no more than rounding."""
    return np.array_equal(one_nm, other_nm) or same_axis(one_nm, other_nm)


def check_axis(wavelength_nm: Floats) -> None:
    if not MIN_PIXELS <= len(wavelength_nm) <= MAX_PIXELS:
        raise OrelightError(
            f"it has {len(wavelength_nm):,} wavelengths, "
            f"but a spectrum has from {MIN_PIXELS} to {MAX_PIXELS:,}"
        )
    if not np.isfinite(wavelength_nm).all():
        first = np.isfinite(wavelength_nm).argmin() + 1
        raise OrelightError(f"its wavelength for pixel {first:,} is not a number. {_CALIBRATE}")
    low, high = wavelength_nm.min(), wavelength_nm.max()
    if counts_pixels(wavelength_nm):
        raise OrelightError(
            f"its axis is pixel numbers ({low:g} to {high:g}), not wavelengths. {_CALIBRATE}"
        )
    if not is_nanometres(wavelength_nm):
        raise OrelightError(
            f"its axis runs from {low:g} to {high:g}, "
            "which cannot be wavelengths in nm. Give its unit with --axis-unit, or export it in nm"
        )
    if (wavelength_nm % 1 == 0).all() and (np.diff(wavelength_nm) == 0).mean() > 0.2:
        raise OrelightError(
            "its wavelengths are whole numbers that repeat: they were rounded, or commas mark both "
            "decimals and columns. Export it again with decimals, and semicolons between columns"
        )


def as_float32(counts: NDArray[Any], pixels: Ints) -> Floats:
    """These pixels of each frame. A count too large for float32 becomes infinite."""
    if not np.array_equal(pixels, np.arange(counts.shape[1])):
        counts = counts.take(pixels, axis=1)
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(counts, np.float32)
