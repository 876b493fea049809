"""Grid searches as heat maps of validation accuracy."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from orelight_ground.comparison.grids import Setting, shown, title

CAPTION = (
    "Grid-search heat maps: validation accuracy in per cent, with the best cell framed. A cell "
    "holds the best over any setting that is not on an axis."
)
_MAX_COLUMNS = 5  # with more, there is no room for each cell's number or tick


def draw_heat_map(
    axes: Axes, grid: Mapping[Setting, float], heading: str, max_rows: int = 10
) -> None:
    """Of more than two settings, the last two that vary make the axes."""
    settings = [dict(setting) for setting in grid]
    values = {name: list(dict.fromkeys(each[name] for each in settings)) for name in settings[0]}
    telling = sorted(values, key=lambda name: len(values[name]) > 1)[-2:]
    up, across = ["", *(name for name in values if name in telling)][-2:]
    rows, columns = values.get(up, [""]), values[across]
    cells = np.full((len(rows), len(columns)), np.nan)
    for setting, accuracy in zip(settings, grid.values(), strict=True):
        at = rows.index(setting.get(up, "")), columns.index(setting[across])
        cells[at] = np.fmax(cells[at], 100 * accuracy)
    best = np.nanmax(cells)
    lowest = min(np.nanmin(cells), best - 10)  # so that tiny differences get similar shades
    image = axes.imshow(
        cells, cmap="Blues", vmin=lowest, vmax=best, aspect="auto", interpolation="none"
    )
    if len(columns) <= _MAX_COLUMNS and len(rows) <= max_rows:
        for row, column in np.argwhere(np.isfinite(cells)):
            colour = "white" if cells[row, column] > (lowest + best) / 2 else "black"
            axes.text(
                column,
                row,
                f"{cells[row, column]:.1f}",
                color=colour,
                fontsize=8,
                ha="center",
                va="center",
            )
    else:
        axes.figure.colorbar(image, ax=axes)
    row, column = np.argwhere(cells == best)[0]
    frame = Rectangle(
        (column - 0.5, row - 0.5), 1, 1, fill=False, color="orange", linewidth=2, clip_on=False
    )
    axes.add_patch(frame)
    for axis, marks, most in (
        (axes.xaxis, columns, _MAX_COLUMNS),
        (axes.yaxis, rows, max_rows),
    ):
        places = range(0, len(marks), (len(marks) - 1) // most + 1)
        axis.set_ticks(places, [shown(marks[place]) for place in places], fontsize=8)
    axes.set(title=heading, xlabel=title(across), ylabel=title(up))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
