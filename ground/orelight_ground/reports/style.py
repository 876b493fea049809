"""The look of every figure."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from orelight.atomic_write import atomic_write
from orelight_ground.text.terminal import plain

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
            "figure.constrained_layout.h_pad": 0.07,
            "figure.constrained_layout.w_pad": 0.08,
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


def panels(count: int, columns: int, height: float) -> tuple[Figure, list[Axes]]:
    """So many axes in rows of `columns`, each row `height` inches high."""
    rows = math.ceil(count / columns)
    across = min(count, columns)
    figure = new_figure(rows * height, PAGE_INCHES * across / columns)
    return figure, [figure.add_subplot(rows, across, at + 1) for at in range(count)]


def save_plot(figure: Figure, path: Path) -> None:
    """Write it in the format that the suffix names."""
    with atomic_write(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=130)


def short(name: str, most: int = 28) -> str:
    """A user's name for something, cut to what a figure has room for."""
    line = " ".join(plain(name).split())
    return line if len(line) <= most else f"{line[: most - 1]}…"
