"""A target's spectrum over the mean of the class that it was given, with the deciding lines."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from orelight.arrays import Floats
from orelight.atomic_write import atomic_write
from orelight.model import Model
from orelight.verdict import Verdict
from orelight_ground.line_plot import label_lines
from orelight_ground.reports.selected_lines import seen_lines, weigh_lines
from orelight_ground.reports.style import BLUE, GREY, ORANGE, house_style, new_figure, short
from orelight_ground.verdict_text import describe

_MOST_NAMED = 16


def write_verdict_plot(
    path: Path, model: Model, targets: Sequence[tuple[str, Floats, Floats, Verdict]]
) -> None:
    """A panel for each name, axis, frames and verdict, in the format that the suffix names."""
    with house_style():
        figure = new_figure((5.0 if len(targets) == 1 else 3.8) * len(targets), 13)
        for at, target in enumerate(targets, 1):
            _draw(figure.add_subplot(len(targets), 1, at), model, *target)
        with atomic_write(path) as file:
            figure.savefig(file, format=path.suffix[1:].lower(), dpi=130)


def deciding_lines(
    model: Model, wavelength_nm: Floats, counts: Floats, signal: Floats, label: str
) -> list[tuple[float, str]]:
    """Lines of the spectrum that the model reads, and that suit this class more than the others."""
    selected = model.bundle.selected
    misfit = (np.sqrt(model.bundle.means.signals[:, selected]) - np.sqrt(signal[selected])) ** 2
    support = model.importance * (misfit.mean(axis=0) - misfit[model.classes.index(label)])
    lines = seen_lines(wavelength_nm, {"": counts})
    bin_nm = float(np.median(np.diff(model.bins_nm)))
    weighed = weigh_lines(lines, model.selected_nm, support, bin_nm)
    return [(line.wavelength_nm, line.name) for line, weight in weighed[:_MOST_NAMED] if weight > 0]


def _draw(
    axes: Axes, model: Model, name: str, wavelength_nm: Floats, frames: Floats, verdict: Verdict
) -> None:
    bins_nm = model.bins_nm
    axes.set_title(f"{short(name, 50)}: {verdict.outcome}, {short(describe(verdict), 90)}")
    axes.set_xlabel("wavelength (nm)")
    read = [(frame, model.signal(frame, wavelength_nm)) for frame in frames]
    usable = [(frame, signal) for frame, signal in read if signal is not None]
    if verdict.label is None or not usable:
        axes.plot(wavelength_nm, frames[-1], color=GREY, linewidth=0.6)
        axes.set_ylabel("counts in the last frame")
        return
    counts, signal = (np.mean(each, axis=0) for each in zip(*usable, strict=True))
    mean = model.class_mean(verdict.label)
    own, usual = np.sqrt(signal), np.sqrt(mean * signal.sum() / (mean.sum() or 1))
    axes.fill_between(
        bins_nm,
        usual,
        color=ORANGE,
        alpha=0.45,
        linewidth=0.8,
        label=f"mean of {short(verdict.label)}",
    )
    axes.plot(bins_nm, own, color=BLUE, linewidth=0.6, label="this target")
    tops = np.maximum(own, usual)
    axes.set(xlim=bins_nm[[0, -1]], ylim=(0, 1.02 * tops.max()), ylabel="√ signal", yticks=[])
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.99), ncols=2, borderaxespad=0)
    label_lines(
        axes, bins_nm, tops, deciding_lines(model, wavelength_nm, counts, signal, verdict.label)
    )
