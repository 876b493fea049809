"""Name the atomic lines on a plotted spectrum."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from orelight.arrays import Floats
from orelight.axis.channels import is_gap

LABEL_POINTS = 7.5


def label_lines(
    axes: Axes, wavelength_nm: Floats, counts: Floats, labels: Sequence[tuple[float, str]]
) -> None:
    """Write each (wavelength, text) above a curve that is already drawn, and make room for them.

    Give the most important first: a label that would overlap an earlier one is left out.
    """
    low_nm, high_nm = axes.get_xlim()
    width_points = axes.bbox.width * 72 / axes.figure.dpi
    apart_nm = 1.15 * LABEL_POINTS * (high_nm - low_nm) / width_points
    placed: list[float] = []
    for at_nm, text in labels:
        if not low_nm <= at_nm <= high_nm or any(abs(at_nm - nm) < apart_nm for nm in placed):
            continue
        placed.append(at_nm)
        pixel = int(np.searchsorted(wavelength_nm, at_nm))
        top = float(np.nanmax(counts[max(pixel - 2, 0) : pixel + 2]))
        axes.annotate(
            text,
            (at_nm, top),
            xytext=(at_nm, 0.7),
            textcoords=("data", "axes fraction"),
            arrowprops={"arrowstyle": "-", "color": "0.75", "linewidth": 0.5, "relpos": (0.5, 0)},
            rotation=90,
            ha="center",
            va="bottom",
            fontsize=LABEL_POINTS,
        )
    bottom, top = axes.get_ylim()
    axes.set_ylim(bottom, bottom + (top - bottom) / 0.69)


def open_gaps(wavelength_nm: Floats, counts: Floats) -> Floats:
    """The counts with NaN at each gap between channels, so that no curve is drawn across it."""
    return np.where(np.append(is_gap(wavelength_nm), False), np.nan, counts)
