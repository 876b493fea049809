"""Run `orelight demo`, and draw what it printed for the README.

python tools/draw_demo.py docs/demo.svg
"""

import subprocess
import sys
from html import escape
from pathlib import Path

COLOURS = {
    "=> identified": "#7ee787",
    "=> ambiguous": "#e3b341",
    "=> unknown": "#d2a8ff",
    "shot": "#9aa4af",
    "this spot": "#9aa4af",
}
LINE_PX, LETTER_PX, MARGIN_PX = 17, 7.9, 20


def draw(lines):
    width = round(max(map(len, lines)) * LETTER_PX) + 2 * MARGIN_PX
    height = len(lines) * LINE_PX + 2 * MARGIN_PX
    yield (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="Menlo, Consolas, monospace" font-size="13">'
    )
    yield '<rect width="100%" height="100%" rx="8" fill="#14181d"/>'
    for number, line in enumerate(lines, 1):
        text = line.lstrip()
        colour = next((c for start, c in COLOURS.items() if text.startswith(start)), "#f0f3f6")
        x, y = MARGIN_PX + (len(line) - len(text)) * LETTER_PX, MARGIN_PX + number * LINE_PX - 4
        if text:
            yield f'<text x="{x:.0f}" y="{y}" fill="{colour}">{escape(text)}</text>'
    yield "</svg>\n"


if __name__ == "__main__":
    printed = subprocess.check_output([sys.executable, "-m", "orelight_ground", "demo"], text=True)
    lines = ["$ orelight demo", *printed.partition("\nNext:")[0].splitlines()]
    Path(sys.argv[1]).write_text("\n".join(draw(lines)), encoding="utf-8")
