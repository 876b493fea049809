"""What a table says about each frame beside its counts: names, position, laser and exposure."""

import re
from collections.abc import Sequence

import numpy as np

from orelight.arrays import Names
from orelight_ground.readers import headings
from orelight_ground.readers.contents import Tags
from orelight_ground.readers.dialect import Dialect

Fact = tuple[str, Names]  # a heading, and its cell for each frame

_LASER = ["laserfirestatus", "laserfired", "laserfire", "laseron", "laserstatus", "laser"]
_EXPOSURE = re.compile(r"integration|exposure|gate.?width|gain|accumulations", re.I)


def frame_tags(facts: Sequence[Fact], dialect: Dialect) -> Tags:
    titles = [title for title, _ in facts]
    label = headings.find_heading(titles, headings.LABEL)
    specimen = headings.find_heading(titles, headings.SPECIMEN, taken=label)
    x, y = (headings.find_heading(titles, [n, n + "pos", n + "position"]) for n in "xy")
    laser = headings.find_heading(titles, _LASER)
    settings = [cells for title, cells in facts if _EXPOSURE.search(title)]
    positions = None
    if x is not None and y is not None:
        numbers = [[dialect.number(cell) for cell in facts[at][1]] for at in (x, y)]
        positions = np.array(numbers, np.float64).T
    return Tags(
        labels=None if label is None else facts[label][1],
        specimens=None if specimen is None else facts[specimen][1],
        positions=positions,
        laser_off=None if laser is None else np.isin(facts[laser][1], ["0", "off"]),
        exposures=np.array(list(map(" ".join, zip(*settings, strict=True)))) if settings else None,
    )
