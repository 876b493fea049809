"""A target's spectrum over the mean of the class that it was given, with the deciding lines."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from orelight.arrays import Floats
from orelight.bundle import Bundle
from orelight.model import Model
from orelight.verdict import Verdict
from orelight_ground.reports.chemistry_plots import draw_composition, draw_tas, is_rock
from orelight_ground.reports.selected_lines import seen_lines, weigh_lines
from orelight_ground.reports.spectrum_plot import Selected, label_lines
from orelight_ground.reports.style import (
    BLUE,
    GREY,
    ORANGE,
    house_style,
    new_figure,
    save_plot,
    short,
)
from orelight_ground.text.verdicts import describe

_MAX_NAMED = 30
_STRETCHES = 3  # of the axis, one above another, where there is room


def write_verdict_plot(
    path: Path, model: Model, targets: Sequence[tuple[str, Floats, Floats, Verdict]]
) -> None:
    """Draw each name, axis, frames and verdict, in the format that the suffix names."""
    stretches = _STRETCHES if len(targets) == 1 else 1
    heights = [3.3 * stretches + 4.2 * bool(verdict.elements) for *_, verdict in targets]
    with house_style():
        figure = new_figure(sum(heights), 13)
        panels = figure.add_gridspec(len(targets), height_ratios=heights)
        for at, (name, wavelength_nm, frames, verdict) in enumerate(targets):
            rows = [3.3] * stretches + [4.2] * bool(verdict.elements)
            grid = panels[at].subgridspec(len(rows), 2, height_ratios=rows)
            spectra = [figure.add_subplot(grid[row, :]) for row in range(stretches)]
            _draw(spectra, model, name, wavelength_nm, frames, verdict)
            if verdict.elements:
                rock = is_rock(verdict)
                draw_composition(
                    figure.add_subplot(grid[-1, 0] if rock else grid[-1, :]), [verdict]
                )
                if rock:
                    draw_tas(figure.add_subplot(grid[-1, 1]), [(name, verdict)])
        save_plot(figure, path)


def deciding_lines(
    model: Model, wavelength_nm: Floats, counts: Floats, signal: Floats, label: str
) -> list[tuple[float, str]]:
    """Lines that the model reads, which are strong here as in this class and not the others."""
    lines = seen_lines(wavelength_nm, {"": counts})
    if not isinstance(model.bundle, Bundle):  # a chemistry model reads every line
        every = Selected(model.bins_nm, model.bins_nm, signal)
        weighed = weigh_lines(lines, every, signal)[:_MAX_NAMED]
        return [(line.wavelength_nm, line.name) for line, _ in weighed]
    selected = model.bundle.selected
    means, own = np.sqrt(model.bundle.means.signals[:, selected]), np.sqrt(signal[selected])
    misfit = (means - own) ** 2
    support = model.importance * (misfit.mean(axis=0) - misfit[model.classes.index(label)])
    support *= own > means.mean(axis=0)  # only lines that are present can be labelled
    weighed = weigh_lines(lines, Selected.by(model), support)
    return [(line.wavelength_nm, line.name) for line, weight in weighed[:_MAX_NAMED] if weight > 0]


def _draw(
    all_axes: Sequence[Axes],
    model: Model,
    name: str,
    wavelength_nm: Floats,
    frames: Floats,
    verdict: Verdict,
) -> None:
    all_axes[0].set_title(f"{short(name, 50)}: {verdict.outcome}, {short(describe(verdict), 90)}")
    all_axes[-1].set_xlabel("wavelength (nm)")
    bins_nm = model.bins_nm
    parts = np.array_split(np.arange(len(bins_nm)), len(all_axes))
    for axes, part in zip(all_axes, parts, strict=True):
        axes.set_xlim(*bins_nm[part[[0, -1]]])
    read = [(frame, model.signal(frame, wavelength_nm)) for frame in frames]
    usable = [(frame, signal) for frame, signal in read if signal is not None]
    if verdict.label is None or not usable:
        for axes in all_axes:
            axes.plot(wavelength_nm, frames[-1], color=GREY, linewidth=0.6)
            axes.set_ylabel("counts in the last frame")
        return
    counts, signal = (np.mean(each, axis=0) for each in zip(*usable, strict=True))
    lines = deciding_lines(model, wavelength_nm, counts, signal, verdict.label)
    mean = model.class_mean(verdict.label)
    own, usual = np.sqrt(signal), np.sqrt(mean * signal.sum() / (mean.sum() or 1))
    tops, whose = np.maximum(own, usual), f"usual for {short(verdict.label)}"
    for axes, part in zip(all_axes, parts, strict=True):
        axes.fill_between(bins_nm, usual, color=ORANGE, alpha=0.4, linewidth=0.8, label=whose)
        axes.plot(bins_nm, own, color=BLUE, linewidth=0.7, label="this target")
        axes.set(ylim=(0, 1.02 * tops[part].max() or 1), ylabel="√ signal")
        label_lines(axes, bins_nm, tops, lines)
    all_axes[0].legend(loc="lower right", bbox_to_anchor=(1, 0.99), ncols=2, borderaxespad=0)
