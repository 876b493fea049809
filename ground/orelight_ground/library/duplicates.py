"""Find spectra that a library holds more than once."""

from collections.abc import Iterable

import numpy as np

from orelight.arrays import Floats, Ints, Mask, Names
from orelight_ground.text.terminal import Notice

# A copy that went through a text export differs by rounding, about 1e-6 of its size. Two real
# shots differ by their noise, which is a hundred times this limit or more.
_TOLERANCE = 1e-5
_PROJECTIONS = 12


def rows_to_keep(blocks: Iterable[Floats], labels: Names, sources: Names, notice: Notice) -> Mask:
    """Keep the first of each set of copies, or none if they are labelled differently."""
    rows = np.arange(len(labels))
    first = _first_copies(blocks) if len(labels) else rows
    clashing = labels != labels[first]
    disputed = np.isin(first, first[clashing])
    repeated = (first != rows) & ~disputed
    if repeated.any():
        row = repeated.argmax()
        notice(
            f"duplicate spectra left out, so that none is both trained and tested on: "
            f"{repeated.sum():,}. For example, {sources[row]} repeats {sources[first[row]]}"
        )
    if disputed.any():
        row = clashing.argmax()
        notice(
            f"duplicate spectra left out because their labels disagree: {disputed.sum():,}. "
            f'For example, {sources[first[row]]} is "{labels[first[row]]}" and the same spectrum '
            f'in {sources[row]} is "{labels[row]}". Remove the wrong one'
        )
    keep: Mask = ~(repeated | disputed)
    return keep


def _first_copies(blocks: Iterable[Floats]) -> Ints:
    """For each row, the first row with the same spectrum. Flat and broken frames match nothing."""
    prints, limits = _fingerprints(blocks)
    first = np.arange(len(prints))
    usable = np.flatnonzero(np.isfinite(prints).all(axis=1) & np.isfinite(limits) & (limits > 0))
    order = usable[np.argsort(prints[usable, 0])]
    keys = prints[order, 0]
    lows = np.searchsorted(keys, keys - limits[order], side="left")
    highs = np.searchsorted(keys, keys + limits[order], side="right")
    crowded = highs - lows > 1
    for row, low, high in sorted(zip(order[crowded], lows[crowded], highs[crowded], strict=True)):
        if first[row] == row:
            near = order[low:high]
            same = (np.abs(prints[near] - prints[row]) <= limits[row]).all(axis=1)
            first[near[same & (near > row)]] = row
    return first


def _fingerprints(blocks: Iterable[Floats]) -> tuple[Floats, Floats]:
    """A few random projections of each frame, and how far a copy's may be from them."""
    prints, limits = [], []
    directions = None
    for block in blocks:
        if directions is None:
            shape = (block.shape[1], _PROJECTIONS)
            directions = np.random.default_rng(0).standard_normal(shape, np.float32)
        with np.errstate(invalid="ignore", over="ignore"):
            level = block[:, :1].copy()
            block -= level  # a large dark level would hide what tells frames apart
            prints.append(np.hstack([block @ directions, level]))
            limits.append(_TOLERANCE * np.sqrt(np.einsum("ij,ij->i", block, block)))
    return np.concatenate(prints), np.concatenate(limits)
