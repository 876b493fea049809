"""Join channels that overlap or are out of order, in the same way for files and for live frames."""

import numpy as np

from orelight.arrays import Floats, Ints

_SHORTEST_CHANNEL = 8


def ascending_pixels(wavelength_nm: Floats) -> Ints:
    """Choose the pixels, in order, that make a strictly ascending axis.

    Interleaving two detectors would make a comb of their different responses. So where channels
    overlap, each keeps the half nearer its own middle, and no count is altered.
    """
    if (np.diff(wavelength_nm) > 0).all():
        return np.arange(len(wavelength_nm))
    runs = _sweeps(wavelength_nm)
    if len(runs) * _SHORTEST_CHANNEL > len(wavelength_nm):  # shuffled rows, not channels
        return np.unique(wavelength_nm, return_index=True)[1]
    kept, *rest = sorted(runs, key=lambda run: (wavelength_nm[run[0]], -wavelength_nm[run[-1]]))
    for run in rest:
        old_nm, new_nm = wavelength_nm[kept], wavelength_nm[run]
        if new_nm[-1] > old_nm[-1]:
            seam_nm = (new_nm[0] + old_nm[-1]) / 2
            kept = np.concatenate([kept[old_nm <= seam_nm], run[new_nm > seam_nm]])
        else:  # one channel inside another: the finer one is the reason it was fitted
            below, above = kept[old_nm < new_nm[0]], kept[old_nm > new_nm[-1]]
            if len(below) + len(run) + len(above) > len(kept):
                kept = np.concatenate([below, run, above])
    return kept[np.unique(wavelength_nm[kept], return_index=True)[1]]


def _sweeps(wavelength_nm: Floats) -> list[Ints]:
    """Split the pixels wherever the axis turns back, and give each part in ascending order."""
    signs = np.sign(np.diff(wavelength_nm))
    moving = np.flatnonzero(signs)
    turns = moving[1:][signs[moving][1:] != signs[moving][:-1]]
    starts = [0]
    for turn in turns.tolist():
        if turn > starts[-1]:  # otherwise this is the first step of a new part
            starts.append(turn + 1)
    runs = np.split(np.arange(len(wavelength_nm)), starts[1:])
    return [run if wavelength_nm[run[0]] <= wavelength_nm[run[-1]] else run[::-1] for run in runs]
