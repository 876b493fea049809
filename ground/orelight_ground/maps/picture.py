"""A map as a matplotlib figure, to save as a picture or to put in a report."""

import math
from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.colors import Normalize
from matplotlib.figure import Figure, SubFigure
from matplotlib.patches import Patch

from orelight.arrays import Ints
from orelight_ground.maps.images import RAMP, class_image, layer_image, symbols
from orelight_ground.maps.key import KeyEntry, condensed, share_text
from orelight_ground.maps.layout import Layout
from orelight_ground.maps.mineral_map import Layer, MineralMap
from orelight_ground.reports.style import PAGE_INCHES, house_style, new_figure, save_plot, short


def write_picture(path: Path, mineral_map: MineralMap, title: str, unit: str) -> None:
    layout, layers = mineral_map.layout, mineral_map.checks + mineral_map.elements
    columns = min(1 if layout.aspect > 4 else 3 if layout.aspect > 2 else 4, len(layers))
    rows = math.ceil(len(layers) / columns)
    row_inches = min((PAGE_INCHES / columns - 0.8) / layout.aspect, 2.6) + 0.5
    heights = [class_inches(layout, mineral_map.key), rows * row_inches]
    with house_style():
        figure = new_figure(sum(heights))
        cells = figure.add_gridspec(2, height_ratios=heights)
        top, bottom = figure.add_subfigure(cells[0]), figure.add_subfigure(cells[1])
        axes = top.add_subplot()
        draw_classes(axes, layout, mineral_map.key, mineral_map.index, unit)
        axes.set_title(short(title, 80), fontweight="bold")
        draw_key(top, mineral_map.key)
        for number, layer in enumerate(layers, 1):
            draw_layer(bottom.add_subplot(rows, columns, number), layout, layer)
        save_plot(figure, path)


def class_inches(layout: Layout, key: Sequence[KeyEntry]) -> float:
    """The height that the classes and their key need, at the width of a page."""
    return max(min(7.2 / layout.aspect, 6) + 0.9, 0.24 * len(condensed(key)) + 0.9)


def draw_layer(axes: Axes, layout: Layout, layer: Layer) -> None:
    _show(axes, layout, layer_image(layout, layer))
    axes.set(title=f"{layer.name} {layer.unit}", yticks=[])
    if layout.kind != "line":  # a profile is read by its distances
        axes.set_xticks([])
    width = 0.04 / max(layout.aspect / 3, 1) / min(layout.aspect, 1)
    bar = axes.inset_axes((1 + width / 2, 0, width, 1))
    Colorbar(bar, ScalarMappable(Normalize(0, layer.top), RAMP))


def draw_classes(
    axes: Axes,
    layout: Layout,
    key: Sequence[KeyEntry],
    index: Ints,
    unit: str,
    lettered: bool = True,
) -> None:
    _show(axes, layout, class_image(layout, key, index))
    for entry, across, down in symbols(layout, key, index) if lettered else ():
        style = {"color": entry.ink, "fontweight": "bold", "ha": "center", "va": "center_baseline"}
        axes.text(across, 1 - down, entry.symbol, style, transform=axes.transAxes)
    unit = f" ({short(unit)})" if unit else ""
    if layout.kind == "line":
        axes.set(xlabel=f"along the line{unit}", yticks=[])
    else:
        axes.set(
            xlabel=f"x{unit}", ylabel=f"y{unit}" + ", not to the scale of x" * layout.stretched
        )


def draw_key(figure: Figure | SubFigure, key: Sequence[KeyEntry]) -> None:
    patches = [
        Patch(color=e.colour, label=f"{e.symbol}  {short(e.name, 36)}  {share_text(e.share)}")
        for e in condensed(key)
    ]
    figure.legend(handles=patches, loc="outside right center")


def _show(axes: Axes, layout: Layout, image: Ints) -> None:
    axes.imshow(image, extent=layout.extent, aspect="auto", interpolation="nearest")
    axes.set_box_aspect(1 / layout.aspect)
    axes.spines[:].set_visible(True)
