"""A map as one page. Its pictures are plain images, and a script adds only the pointing."""

import base64
import gzip
import io
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
from matplotlib.image import imsave

from orelight.arrays import Floats, Ints
from orelight.verdict import MAJOR_OXIDES
from orelight_ground.maps.images import RAMP, class_image, layer_image, symbols
from orelight_ground.maps.key import share_text
from orelight_ground.maps.layout import Layout
from orelight_ground.maps.mineral_map import Layer, MineralMap
from orelight_ground.reports.page import escaped, report
from orelight_ground.text.terminal import plain
from orelight_ground.text.verdicts import counted

_HERE = Path(__file__).parent


def write_page(
    path: Path,
    mineral_map: MineralMap,
    title: str,
    subtitle: str,
    unit: str,
    warnings: Sequence[str] = (),
) -> None:
    layout, count = mineral_map.layout, len(mineral_map.positions)
    with report(path, title, subtitle) as page:
        page.markup(f"<style>{(_HERE / 'page.css').read_text('utf-8')}</style>")
        for warning in warnings:
            page.warning(warning)
        page.tiles(
            {"spot" if count == 1 else "spots": f"{count:,}"}
            | {
                outcome.replace("_", " "): share_text(spots / count) if spots else "0%"
                for outcome in ("identified", "ambiguous", "unknown", "no_signal")
                for spots in [mineral_map.outcomes[outcome]]
            }
        )
        page.section("Minerals")
        page.markup(f'<div class="minerals">{_classes(mineral_map, unit)}{_key(mineral_map)}</div>')
        page.text(
            "Point at a spot to see its verdict, or at a class to see where it lies. An ambiguous "
            "spot is drawn as its likeliest class. Classes that the model seldom tells apart in "
            "this scan are drawn as one, under their chemical group if it gives one, with their "
            "commonest labels beneath."
        )
        page.section("Confidence and unknowns")
        page.text(
            "Confidence is the model's probability for the class drawn. Novelty is how unlike "
            "every class a spot is. Unknown spots are black on the map above."
        )
        page.markup(_gallery(layout, mineral_map.checks))
        page.section("Elements")
        if mineral_map.elements:
            page.text(
                "Atomic per cent among the elements other than H, C, N and O. These estimates are "
                "semi-quantitative, and each map has its own scale."
            )
            page.markup(_gallery(layout, mineral_map.elements))
        else:
            page.text("These verdicts have no chemistry. A model that estimates it maps it here.")
        page.markup(f'<div id="verdict" role="status" hidden data-spots="{_data(mineral_map)}">')
        page.markup("</div>")
        page.script((_HERE / "page.js").read_text("utf-8"))


def _classes(mineral_map: MineralMap, unit: str) -> str:
    layout, key, index = mineral_map.layout, mineral_map.key, mineral_map.index
    marks = "".join(
        f'<b style="left:{across:.2%};top:{down:.2%};color:{entry.ink}">{entry.symbol}</b>'
        for entry, across, down in symbols(layout, key, index)
    )
    length, share = layout.scale_bar
    low, high = mineral_map.positions.min(axis=0), mineral_map.positions.max(axis=0)
    ranges = f"x from {low[0]:.8g} to {high[0]:.8g}, y from {low[1]:.8g} to {high[1]:.8g}"
    if layout.kind == "line":
        ranges = f"A line of {counted(len(index), 'spot')}, with {ranges}"
    else:
        ranges += " upwards" + ". The bar is for x: y is not to its scale" * layout.stretched
    picture = _map(layout, class_image(layout, key, index), "Minerals", "<canvas></canvas>" + marks)
    return (
        f'<figure style="max-width:max({80 * layout.aspect:.1f}vh,6rem)">{picture}'
        f'<div class="bar" style="width:{share:.2%}">{length:g} {escaped(unit or "units")}</div>'
        f"<figcaption>{ranges}</figcaption></figure>"
    )


def _key(mineral_map: MineralMap) -> str:
    labels = mineral_map.labels
    rows = "".join(
        f'<tr data-class="{entry.number}" tabindex="0">'
        f'<td><i style="background:{entry.colour};color:{entry.ink}">{entry.symbol}</i></td>'
        f"<td>{escaped(entry.name)}<small>{escaped(labels.get(entry.name, ''))}</small></td>"
        f'<td class="number">{share_text(entry.share)}</td>'
        f'<td class="number">{entry.spots:,}</td></tr>'
        for entry in mineral_map.key
    )
    measure = "length" if mineral_map.layout.kind == "line" else "area"
    header = f'<th><th>class<th class="number">{measure}<th class="number">spots'
    return f'<div class="key"><table><tr>{header}</tr>{rows}</table></div>'


def _gallery(layout: Layout, layers: Sequence[Layer]) -> str:
    ramp = _png(RAMP(np.linspace(0, 1, 64)[None], bytes=True))
    figures = "".join(
        f"<figure><figcaption><b>{escaped(layer.name)}</b> {layer.unit}</figcaption>"
        f"{_map(layout, layer_image(layout, layer), layer.name)}"
        f'<div class="ramp">0<img alt="" src="{ramp}">{layer.top:g}</div></figure>'
        for layer in layers
    )
    rem = min(max(13 * layout.aspect, 7), 60) * (1.5 if len(layers) < 3 else 1)
    return f'<div class="gallery" style="--least:{rem:.1f}rem">{figures}</div>'


def _map(layout: Layout, image: Ints, name: str, overlay: str = "") -> str:
    return (
        f'<div class="map" style="aspect-ratio:{layout.aspect:.5f}">'
        f'<img alt="Map: {escaped(name)}" src="{_png(image)}">{overlay}<u hidden></u></div>'
    )


def _png(image: Ints) -> str:
    file = io.BytesIO()
    imsave(file, image, format="png")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def _data(mineral_map: MineralMap) -> str:
    """What page.js needs, as gzipped JSON. NaN becomes null."""

    def rounded(values: Floats, decimals: int) -> object:
        return values.astype(float).round(decimals).tolist()

    layout, (confidence, novelty) = mineral_map.layout, mineral_map.checks
    oxides = mineral_map.oxides if mineral_map.elements else mineral_map.oxides[:0]
    data = {
        "columns": layout.spot.shape[1],
        "pixels": layout.spot.ravel().tolist(),
        "extent": layout.extent,
        "places": layout.places.ravel().tolist(),
        "positions": mineral_map.positions.ravel().tolist(),
        "classes": {entry.number: plain(entry.name) for entry in mineral_map.key},
        "index": mineral_map.index.tolist(),
        "words": [*map(plain, mineral_map.words)],
        "confidence": rounded(confidence.values, 0),
        "novelty": rounded(novelty.values, 2),
        "elements": {layer.name: rounded(layer.values, 1) for layer in mineral_map.elements},
        "oxideNames": MAJOR_OXIDES,
        "oxides": rounded(oxides.ravel(), 1),
    }
    return base64.b64encode(gzip.compress(msgspec.json.encode(data), 3, mtime=0)).decode()
