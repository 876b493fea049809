"""A map's layers as RGBA pixels, which the page and the picture both show."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from scipy import ndimage

from orelight.arrays import Ints
from orelight_ground.maps.key import KeyEntry, condensed
from orelight_ground.maps.layout import Layout
from orelight_ground.maps.mineral_map import Layer

RAMP = colormaps["viridis"].with_extremes(bad=(0, 0, 0, 0))
_PROFILE_ROWS = 100


def class_image(layout: Layout, key: Sequence[KeyEntry], index: Ints) -> Ints:
    palette = np.zeros((len(key) + 1, 4), np.uint8)  # the last is for empty pixels
    for entry in key:
        palette[entry.number] = *entry.rgb, 255
    return np.asarray(palette[np.append(index, -1)[layout.spot]])


def layer_image(layout: Layout, layer: Layer) -> Ints:
    """Along a line, each value is a bar of its own height as well as its own colour."""
    levels = layout.paint(layer.values / layer.top, np.nan)
    if layout.kind == "line":
        heights = np.linspace(1, 0, _PROFILE_ROWS)[:, None]
        levels = np.where(heights <= levels, levels, np.nan)
    return np.asarray(RAMP(levels, bytes=True))


def symbols(
    layout: Layout, key: Sequence[KeyEntry], index: Ints
) -> list[tuple[KeyEntry, float, float]]:
    """Where to print each class's symbol: deep inside its largest patches that have room. Places
    are shares of the width from the left, and of the height from the top."""
    across = min(round(300 * layout.aspect), 300)
    shape = 1 if layout.kind == "line" else round(across / layout.aspect), across
    rows, columns = (
        ((np.arange(size) + 0.5) * whole / size).astype(int)
        for size, whole in zip(shape, layout.spot.shape, strict=True)
    )
    classes, places = layout.paint(index, -1)[np.ix_(rows, columns)], []
    for entry in condensed(key):
        inside = classes == entry.number if entry.number >= 0 else np.zeros(shape, bool)
        if layout.kind == "line":
            depth = ndimage.distance_transform_edt(np.pad(inside[0], 1))[None, 1:-1]
        else:
            depth = ndimage.distance_transform_edt(np.pad(inside, 1))[1:-1, 1:-1]
        patches, count = ndimage.label(depth >= 3)
        deepest = ndimage.maximum_position(depth, patches, range(1, count + 1)) if count else []
        for row, column in sorted(deepest, key=lambda at: -depth[at])[:3]:
            places.append((entry, (column + 0.5) / shape[1], (row + 0.5) / shape[0]))
    return places
