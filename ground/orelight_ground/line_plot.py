"""Plot a spectrum with its atomic lines named."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from orelight.arrays import Floats
from orelight_sim.identify import Identification

LABEL_POINTS = 7.5
PANELS = 3
FAINTEST_LABELLED = 0.02  # of its panel's height; the names of fainter peaks are often chance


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
            parse_math=False,
        )
    bottom, top = axes.get_ylim()
    axes.set_ylim(bottom, bottom + (top - bottom) / 0.69)


def spectrum_figure(
    wavelength_nm: Floats, counts: Floats, found: Identification, title: str
) -> Figure:
    """The spectrum in a few stretches, one above another, each on its own scale."""
    figure = Figure(figsize=(13, 9), dpi=110)
    figure.subplots_adjust(left=0.07, right=0.985, top=0.94, bottom=0.06, hspace=0.14)
    steps_nm = np.diff(wavelength_nm, append=wavelength_nm[-1])
    broken = np.where(steps_nm > 20 * np.median(steps_nm), np.nan, counts)  # leave gaps open
    stretches = np.array_split(np.arange(len(counts)), PANELS)
    for axes, pixels in zip(figure.subplots(PANELS), stretches, strict=True):
        axes.plot(wavelength_nm[pixels], broken[pixels], linewidth=0.6)
        axes.set_xlim(*wavelength_nm[pixels[[0, -1]]])
        axes.set_ylabel("counts")
        least = FAINTEST_LABELLED * np.ptp(axes.get_ylim())
        labels = [(p.wavelength_nm, str(p.line)) for p in found.peaks if p.height > least]
        label_lines(axes, wavelength_nm, counts, labels)
    axes.set_xlabel("wavelength (nm)")
    elements = ", ".join(found.elements) or "no element recognised"
    figure.suptitle(f"{title}: {elements}", parse_math=False)
    return figure
