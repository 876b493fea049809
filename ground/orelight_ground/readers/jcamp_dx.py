"""JCAMP-DX, with one spectrum or several linked blocks."""

import io
import re
from contextlib import redirect_stdout

import numpy as np

from orelight.arrays import Floats
from orelight.errors import OrelightError
from orelight_ground.readers.contents import Channel, Reading, Tags, parsing
from orelight_ground.readers.frame_tags import samples_in
from orelight_ground.readers.notes import Notes
from orelight_ground.readers.units import in_nanometres
from orelight_ground.text.terminal import Notice

_DATA = re.compile(r"##\s*(XY_? ?DATA|XY_? ?POINTS|PEAK_? ?TABLE|NTUPLES)\s*=", re.I)
_NEEDED = {"xunits", "xfactor", "yfactor", "firstx", "lastx", "deltax", "npoints"}
_PAIR = re.compile(r"\s*[-+.\deE]+[\s,]+[-+.\deE]+\s*")
# jcamp 1.3 takes a difference for a count when a space or a squeezed number follows it.
_MISDECODED = re.compile(r"[%J-Rj-r][\dS-Zs]*(?:\s+\S|[@A-Ia-i+-])")
_NOT_SHOT = re.compile(r"\b(dark|background|reference) spectrum\s*$|^\s*(dark|reference)\s*$", re.I)


def is_jcamp(lines: list[str]) -> bool:
    first = next(filter(str.strip, lines), "").lstrip()
    return first.startswith(("##", "$$")) and any(map(_DATA.match, lines))


def read_jcamp(lines: list[str], reading: Reading, notice: Notice) -> list[Channel]:
    starts = [n for n, line in enumerate(lines) if re.match(r"\s*##\s*TITLE", line, re.I)] or [0]
    blocks = [lines[a:b] for a, b in zip(starts, [*starts[1:], len(lines)], strict=True)]
    titled = [(b[0].partition("=")[2].strip(), b) for b in blocks if any(map(_DATA.match, b))]
    # Ocean's programs export the dark and the reference as blocks beside the sample.
    darks = [each for each in titled if reading.as_dark and re.search("(?i)dark", each[0])]
    shots = darks or [each for each in titled if not _NOT_SHOT.search(each[0])] or titled
    samples = samples_in([title for title, _ in shots]) if shots[1:] else None
    channels = []
    for index, (_, block) in enumerate(shots):
        stored, counts, unit = _decoded(block)
        axis_nm = in_nanometres(stored, unit, reading.axis_unit, notice)
        tags = Tags(samples=None if samples is None else samples[index : index + 1])
        channels.append(Channel("", axis_nm, counts[None], Notes(block[:80]).acquisition(), tags))
    return channels


def _decoded(block: list[str]) -> tuple[Floats, Floats, str]:
    """One block's axis, counts and unit."""
    import jcamp

    start = next(n for n, line in enumerate(block) if _DATA.match(line))
    if not re.match(r"##\s*XY", block[start], re.I):
        raise OrelightError(
            "this JCAMP-DX file holds a peak table or NTUPLES, which Orelight does not read. "
            "Export the whole spectrum as XYDATA, or as text"
        )
    header = {}
    for line in block[:start]:
        label, _, value = line.partition("$$")[0].partition("=")
        if (key := re.sub(r"[\W_]", "", label).lower()) in _NEEDED:
            header[key] = value.strip()
    stop = next((n for n in range(start + 1, len(block)) if block[n].startswith("##")), None)
    rows = [row for line in block[start + 1 : stop] if (row := line.partition("$$")[0].strip())]
    # Ocean's programs write "176,36, 32822,795" where the decimal mark is a comma.
    rows = [re.sub(r"(?<=\d),(?=\d)", ".", row) if ", " in row else row for row in rows]
    # With one count a line, the stated wavelengths are better than even steps between the ends.
    packed = "++" in block[start] and not all(map(_PAIR.fullmatch, rows))
    if packed and any(map(_MISDECODED.search, rows)):
        raise OrelightError(
            "this JCAMP-DX file mixes differences and whole counts within a line, which Orelight "
            "does not read. Export it uncompressed"
        )
    form = "##XYDATA=(X++(Y..Y))" if packed else "##XYPOINTS=(XY..XY)"
    plain = [*(f"##{key}={value}" for key, value in header.items()), form, *rows]
    with parsing("JCAMP-DX"), redirect_stdout(io.StringIO()) as complaints:
        found = jcamp.read(plain)
        stored, counts = np.asarray(found["x"], float), np.asarray(found["y"], float)
        stated = found.get("npoints", len(counts))
        if not len(stored) == len(counts) == stated:
            raise EOFError(f"it should have {stated} points, but has {len(counts)}")
        if "Y-Check" in complaints.getvalue():
            raise ValueError("a line does not start where the one before it ended")
    return stored, counts, header.get("xunits", "")
