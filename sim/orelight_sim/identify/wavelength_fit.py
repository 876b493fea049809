"""Fit a channel's wavelengths to the lines that a known target or lamp must show."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from orelight.arrays import Floats
from orelight.axis.channels import channel_boundaries
from orelight.errors import OrelightError
from orelight_sim.identify.alignment import AMBIENT, SEARCH_WIDTHS, ChannelFit, align
from orelight_sim.identify.elements import identify
from orelight_sim.physics.atoms import atoms
from orelight_sim.targets.materials import load_targets

AGREEMENT_PIXELS = 3


def known_composition(target: str) -> Floats:
    """The atom fractions of a shipped mineral or a formula."""
    minerals, rng = load_targets(), np.random.default_rng(0)
    name = target.lower() if target.lower() in minerals.names else target.replace("-", "")
    return np.asarray(np.mean([minerals.bulk(name, rng) for _ in range(20)], axis=0))


def fit_axis(
    wavelength_nm: Floats,
    counts: Floats,
    composition: Floats,
    max_shift_nm: float = 5.0,
    boundaries_nm: Sequence[float] = (),
) -> list[ChannelFit]:
    """Fit each channel separately. They meet at `boundaries_nm`, or else as the axis shows."""
    given = np.searchsorted(wavelength_nm, sorted(boundaries_nm)).tolist()
    edges = [0, *(given or channel_boundaries(wavelength_nm)), len(wavelength_nm)]
    if min(np.diff(edges)) < 2:
        raise OrelightError(
            "the channel boundaries (--seam-nm) must be distinct, and within "
            f"{wavelength_nm[0]:.0f}-{wavelength_nm[-1]:.0f} nm"
        )
    return [
        _fit_channel(wavelength_nm[start:stop], counts[start:stop], composition, max_shift_nm)
        for start, stop in pairwise(edges)
    ]


def _fit_channel(
    wavelength_nm: Floats, counts: Floats, composition: Floats, max_shift_nm: float
) -> ChannelFit:
    """Among so many trial axes one may fit by luck, so a fit must pass two more checks."""
    first = align(wavelength_nm, counts, composition, max_shift_nm)
    if not first.lines:
        return first
    blank = ChannelFit(replace(first.correction, add_nm=[0.0]))
    # A search over all elements must find an expected one on the new axis.
    seen = identify(first.correction.corrected(wavelength_nm), counts).elements
    wanted = {atoms().symbols[element] for element in np.flatnonzero(composition)} | AMBIENT.keys()
    if not wanted.intersection(seen[:2]):
        return blank
    # Then the lines of those elements alone, impurities included, must give the same axis.
    shown = atoms().composition(**{symbol: 1 / place for place, symbol in enumerate(seen, 1)})
    second = align(wavelength_nm, counts, shown, max_shift_nm)
    across = [-0.5, 0, 0.5]
    apart_nm = abs(second.correction.added_nm(across) - first.correction.added_nm(across))
    pixel_nm = float(np.median(np.diff(wavelength_nm)))
    close = apart_nm.max() < max(AGREEMENT_PIXELS * pixel_nm, max_shift_nm / SEARCH_WIDTHS)
    return second if second.lines and close else blank
