"""One spectrum with its atomic lines named, for `orelight inspect`."""

from pathlib import Path

import numpy as np

from orelight.arrays import Floats
from orelight_ground.reports.line_labels import label_lines, open_gaps
from orelight_ground.reports.style import house_style, new_figure, save_plot, short
from orelight_sim.identify.elements import Identification

_STRETCHES = 3
_MIN_LABELLED_HEIGHT = 0.02  # of its panel's height; the names of fainter peaks are often chance


def write_spectrum_plot(
    path: Path, name: str, wavelength_nm: Floats, counts: Floats, found: Identification
) -> None:
    """The spectrum in a few stretches, one above another, each on its own scale."""
    shown = open_gaps(wavelength_nm, counts)
    stretches = np.array_split(np.arange(len(counts)), _STRETCHES)
    with house_style():
        figure = new_figure(9, 13)
        all_axes = figure.subplots(_STRETCHES)
        for axes, pixels in zip(all_axes, stretches, strict=True):
            axes.plot(wavelength_nm[pixels], shown[pixels], linewidth=0.6)
            axes.set(xlim=wavelength_nm[pixels[[0, -1]]], ylabel="counts")
            least = _MIN_LABELLED_HEIGHT * np.ptp(axes.get_ylim())
            labels = [(p.wavelength_nm, str(p.line)) for p in found.peaks if p.height > least]
            label_lines(axes, wavelength_nm, counts, labels)
        elements = ", ".join(found.elements) or "no element recognised"
        all_axes[0].set_title(f"{short(name, 50)}: {elements}")
        all_axes[-1].set_xlabel("wavelength (nm)")
        save_plot(figure, path)
