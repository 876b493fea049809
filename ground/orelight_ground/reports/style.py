"""The look of every figure."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# Told apart with any kind of colour blindness.
BLUE, ORANGE, GREEN, PINK, GOLD, SKY = COLOURS = (
    "#0b6aa8",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e6a700",
    "#56b4e9",
)
GREY = "#98a2ad"
PAGE_INCHES = 11.0


@contextmanager
def house_style() -> Iterator[None]:
    """Make and save figures within this."""
    style = rc_context(
        {
            "axes.edgecolor": GREY,
            "axes.prop_cycle": cycler(color=COLOURS),
            "axes.spines.right": False,
            "axes.spines.top": False,
            "axes.titlelocation": "left",
            "axes.titlesize": 10.5,
            "font.size": 9.5,
            "legend.frameon": False,
            "svg.fonttype": "none",  # the browser has glyphs for every script, and we do not
            "svg.hashsalt": "orelight",
            "text.parse_math": False,  # a class may have a $ in its name
        }
    )
    with style, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def new_figure(height: float, width: float = PAGE_INCHES) -> Figure:
    """Sizes are in inches. The default width fills the page."""
    return Figure(figsize=(width, height), layout="constrained")
