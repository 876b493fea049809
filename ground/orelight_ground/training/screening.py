"""Bin a library's frames, fit the quality check to them, and set aside refusals and outliers."""

import math
from dataclasses import dataclass
from hashlib import sha256

import numpy as np
from msgspec.structs import replace

from orelight.arrays import Floats, Ints, Mask, Names
from orelight.axis.binning import Binning, OwnAxis
from orelight.axis.channels import channel_boundaries
from orelight.errors import OrelightError
from orelight.frame.intake import Intake
from orelight.frame.quality import NO_PLASMA, QualityCheck, continuum_level, noise_level
from orelight_ground.library import Library
from orelight_ground.recipe.tables import Bins, Quality, Recipe

MIN_BINS = 32
_VECTOR = 16
_MIN_CHANNEL_BINS = 24


@dataclass(frozen=True)
class Screened:
    binning: Binning
    boundaries: list[int]
    quality: QualityCheck
    bins: Floats  # of the usable frames
    rows: Ints  # their places in the library
    set_aside: dict[int, str]  # why each other row was refused
    sha256: str


def screen(library: Library, recipe: Recipe) -> Screened:
    binning = plan_binning(len(library.wavelength_nm), recipe.bins)
    binner = OwnAxis(binning, len(library.wavelength_nm))
    check = QualityCheck(
        min_line=recipe.quality.min_line, max_saturated=recipe.quality.max_saturated
    )
    bins = np.empty((len(library), binning.bins), dtype=np.float32)
    refusals: list[str | None] = []
    peaks: list[float] = []
    intake = Intake(binner, check, binning.bins)
    digest = sha256("\0".join(library.labels).encode(errors="replace"))
    with np.errstate(all="ignore"):
        for block in library.blocks():
            shots, bins[len(refusals) : len(refusals) + len(block)] = intake.each(block)
            digest.update(np.ascontiguousarray(block).data)
            refusals += [shot.refusal for shot in shots]
            peaks += block.max(axis=1)[[not shot.refusal for shot in shots]].tolist()

    lineless = [row for row, why in enumerate(refusals) if why == NO_PLASMA.refusal]
    continuum = _bare_continuum(bins, lineless, len(peaks), recipe.quality)
    for row in continuum:
        refusals[row] = None
    min_continuum = recipe.quality.min_glow if continuum else None
    if sigmas := recipe.quality.outlier_sigmas:
        lit = np.flatnonzero([why is None for why in refusals])
        for place, why in outliers(bins, lit, library.labels, sigmas).items():
            refusals[place] = why
    rows = np.flatnonzero([why is None for why in refusals])
    # In place, because a library can fill most of memory.
    for place, row in enumerate(rows.tolist()):
        bins[place] = bins[row]
    return Screened(
        binning,
        channel_seams(library.wavelength_nm, binning, recipe),
        replace(check, min_continuum=min_continuum, ceiling=_ceiling(np.array(peaks))),
        bins[: len(rows)],
        rows,
        {row: why for row, why in enumerate(refusals) if why},
        digest.hexdigest(),
    )


def plan_binning(pixels: int, settings: Bins) -> Binning:
    first, last = (round(share * pixels) for share in settings.crop)
    width = math.ceil((last - first) / (settings.max_bins or pixels))
    if width > _VECTOR:  # a long run is averaged fastest in whole vectors
        width = math.ceil(width / _VECTOR) * _VECTOR
    width = max(width, settings.pixels_per_bin)
    if settings.min_bins:
        width = max(min(width, (last - first) // settings.min_bins), 1)
    bins = (last - first) // width
    if bins < MIN_BINS:
        raise OrelightError(
            f"the recipe leaves {max(bins, 0)} bins of the library's {pixels:,} pixels, "
            f"and training needs at least {MIN_BINS}."
        )
    return Binning(first, width, bins, settings.min_coverage)


def _bare_continuum(
    bins: Floats, lineless: list[int], with_lines: int, quality: Quality
) -> list[int]:
    """The frames that hold a bare continuum, if that is how plasma often looks in this library.

    It does under water. An uneven dark level looks like one too, but is the same in every frame.
    """
    levels = np.array([continuum_level(bins[row], noise_level(bins[row])) for row in lineless])
    lit = levels > quality.min_glow
    if lit.sum() < max(5, with_lines / 4):
        return []
    faint, bright = np.percentile(levels[lit], [10, 90])
    return np.array(lineless)[lit].tolist() if bright > 1.5 * faint else []


def _ceiling(peaks: Floats) -> float | None:
    """A detector that saturates softly shows it by its frames' peaks piling up at the top."""
    if len(peaks) < 50:
        return None
    top = float(np.percentile(peaks, 99.5))
    highest = np.mean(peaks > 0.9 * top)
    next_highest = np.mean(peaks > 0.7 * top) - highest
    spread = np.percentile(peaks, 10) < 0.5 * top  # a steady source piles up too
    return 0.9 * top if spread and highest > max(0.05, 1.5 * next_highest) else None


def channel_seams(wavelength_nm: Floats, binning: Binning, recipe: Recipe) -> list[int]:
    if recipe.bins.seams_nm is None:
        pixels = channel_boundaries(wavelength_nm)
    else:
        pixels = np.searchsorted(wavelength_nm, sorted(recipe.bins.seams_nm)).tolist()
    narrowest = _MIN_CHANNEL_BINS + 2 * (recipe.drift.max_shift_bins if recipe.drift else 0)
    boundaries = [0]
    for pixel in pixels:
        boundary = round((pixel - binning.first) / binning.width)
        if boundaries[-1] + narrowest <= boundary <= binning.bins - narrowest:
            boundaries.append(boundary)
    return boundaries[1:]


NOISE_POINTS = 50
TOO_NOISY = "far noisier than the rest"
TOO_INTENSE = "a peak far taller than the rest"
_SIGMA_PER_DEVIATION = 1.4826
_MIN_SPREAD = 0.05  # of a logarithm: frames within a few per cent of each other are all alike


def noise_levels(frames: Floats) -> Floats:
    """The standard deviation of each frame's first points."""
    noise: Floats = frames[:, :NOISE_POINTS].std(axis=1, dtype=np.float64)
    return noise


def outliers(frames: Floats, rows: Ints, labels: Names, sigmas: float) -> dict[int, str]:
    """Those of the `rows` whose noise or tallest peak stands out, and why.

    A frame must stand out from its own class as well as from the library. Otherwise a class
    with a line in the first points, or one that is simply bright, would be lost whole.
    """
    found: dict[int, str] = {}
    if not len(rows):
        return found
    labels = labels[rows]
    peaks = np.array([np.ptp(frames[row]) for row in rows])
    noise = noise_levels(frames[rows, :NOISE_POINTS])
    for why, values in ((TOO_INTENSE, peaks), (TOO_NOISY, noise)):
        levels = np.log(np.maximum(values, 1e-30))
        high = _high(levels, sigmas)
        for label in np.unique(labels[high]):
            high[labels == label] &= _high(levels[labels == label], sigmas)
        found |= dict.fromkeys(rows[high].tolist(), why)
    return found


def _high(levels: Floats, sigmas: float) -> Mask:
    offsets = levels - np.median(levels)
    spread = max(_SIGMA_PER_DEVIATION * float(np.median(np.abs(offsets))), _MIN_SPREAD)
    high: Mask = offsets > sigmas * spread
    return high
