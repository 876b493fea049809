"""What a table says about each frame beside its counts: names, position, laser and exposure."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from orelight.arrays import Floats, Mask, Names
from orelight.verdict import fold_label
from orelight_ground.readers.contents import Tags
from orelight_ground.readers.dialect import Dialect
from orelight_ground.readers.headings import (
    FILE,
    LABEL,
    SPECIMEN,
    Role,
    X,
    Y,
    find_heading,
    find_names,
    find_positions,
    meaning,
    says_laser_off,
)

Fact = tuple[str, Names]  # a heading, and its cell for each frame

_LASER = ["laserfirestatus", "laserfired", "laserfire", "laserfiring", "laseron", "laseronoff"]
_LASER += ["laserstatus", "laserstate", "laserenabled", "fired"]
_SWITCH = ["laser", "shutter", "shutteropen"]
_DARK = ["laseroff", "isdark", "isbackground"]
_DARK_SWITCH = ["dark", "background", "blank"]
_DOSE = ["laserenergy", "pulseenergy", "laserpower", "numberofpulses"]
_KIND = ["type", "frametype", "spectrumtype", "measurementtype", "shottype", "kind", "mode"]
_NO = {"0", "0.0", "0,0", "off", "false", "no", "n", "closed", "aus", "nein", "falsch", "faux"}
_YES = {"1", "1.0", "1,0", "on", "true", "yes", "y", "open", "an", "ein", "ja", "wahr", "vrai"}
_EXPOSURE = re.compile(r"integration|exposure|int\W?time|gate.?width|gain|accumulations", re.I)

_NUMBERED = re.compile(r"(.*?)([-_. #]*)(\d+)")
_NUMBERED_THINGS = re.compile(
    r"sample|specimen|target|rock|std|standard|probe|muestra|样品|образец"
)
_NAMELESS = {"sheet", "tabelle", "feuil", "hoja", "лист", "v", "x", "y", "spot", "point", "run"}
_NAMELESS |= {"ch", "t", "on"}


def frame_tags(facts: Sequence[Fact], dialect: Dialect) -> Tags:
    titles = [title for title, _ in facts]
    label, specimen = find_names(titles)
    labels, specimens = (None if at is None else facts[at][1] for at in (label, specimen))
    settings = [cells for title, cells in facts if _EXPOSURE.search(title)]
    samples = named_samples(labels, specimens)
    if label is None or titles[label].casefold() == "name":  # "name" may be the spectrum's own
        samples = samples if specimens is not None else _implied_samples(facts)
    return Tags(
        labels=labels,
        specimens=specimens,
        positions=_positions(facts, dialect),
        samples=samples,
        laser_off=_laser_off(facts),
        exposures=np.array(list(map(" ".join, zip(*settings, strict=True)))) if settings else None,
    )


def describes_frames(heading: str) -> bool:
    """Whether a row or column so headed says something of each frame."""
    known = [*LABEL, *SPECIMEN, *X, *Y, *_LASER, *_SWITCH, *_KIND]
    return find_heading([heading], known) is not None or bool(_EXPOSURE.search(heading))


def named_samples(labels: Names | None, specimens: Names | None) -> Names | None:
    """A name for each frame's sample, which tells "1" of quartz from "1" of pyrite."""
    if labels is None or specimens is None:
        return specimens if labels is None else labels
    pairs = list(zip(labels.tolist(), specimens.tolist(), strict=True))
    names = {
        (label, own): own if fold_label(label) in fold_label(own) else f"{label} {own}".strip()
        for label, own in set(pairs)
    }
    return np.array([names[pair] for pair in pairs], dtype=str)


def samples_in(names: Sequence[str]) -> Names | None:
    """The samples behind names of spectra: quartz_1 and quartz_2 are one, AGV-1 and AGV-2 two.

    None if they name no sample, as "shot 1", "Sheet2" and "09:14:34" do not.
    """
    bare = [re.sub(r"\.[a-zA-Z]\w{1,3}$", "", name) for name in names]
    if not any(map(_names_something, set(bare))):
        return None
    series = defaultdict(list)
    for index, name in enumerate(bare):
        found = _NUMBERED.fullmatch(name)
        if not found or _NUMBERED_THINGS.fullmatch(found[1].casefold()):
            continue
        if found[2] in ("_", ".") or re.search(r"[^\W\dA-Z]{3}", found[1]):
            series[found[1]].append((index, int(found[3][-18:])))
    for stem, members in series.items():
        numbers = sorted({number for _, number in members})
        if numbers[0] <= 1 or (len(numbers) > 2 and numbers[-1] - numbers[0] < len(numbers)):
            for index, _ in members:
                bare[index] = stem
    return np.array(bare, dtype=str)


def _names_something(name: str) -> bool:
    said = meaning(re.sub(r"(?<=\d)T(?=\d)|(?<=\d)Z$|(?<=\d) ?([AP]M|[nuµm]?s)$", " ", name))
    return said.role is Role.NAMED and not said.subject <= _NAMELESS


def _implied_samples(facts: Sequence[Fact]) -> Names | None:
    """From a column of names or files, or one with no heading, such as pandas's index."""
    for title, cells in facts:
        names = not title or find_heading([title], ["name", "id", "index", "unnamed0", *FILE]) == 0
        if names and (samples := samples_in(cells.tolist())) is not None:
            return samples
    return None


def _positions(facts: Sequence[Fact], dialect: Dialect) -> Floats | None:
    def numbers(columns: Sequence[int]) -> Floats:
        return np.array([_numbers(facts[at][1].tolist(), dialect) for at in columns], float).T

    titles = [title for title, _ in facts]
    if headed := find_positions(titles):
        return numbers(headed)
    # LabSpec and WiRE may head neither. Two such columns are positions if they make a grid.
    if titles == ["", ""] and np.isfinite(pair := numbers([0, 1])).all():
        xs, ys = (len(np.unique(axis)) for axis in pair.T)
        whole = (pair % 1 == 0).all() and all(
            np.ptp(axis) < count for axis, count in zip(pair.T, (xs, ys), strict=True)
        )  # as spot and shot numbers are
        if min(xs, ys) > 1 and xs * ys == len(np.unique(pair, axis=0)) and not whole:
            return pair
    return None


def _numbers(cells: list[str], dialect: Dialect) -> list[float | None]:
    """Whole counts say nothing of the decimal mark, so a column may have the other one."""
    found = [dialect.number(cell) for cell in cells]
    if None not in found:
        return found
    other = Dialect(dialect.separator, "," if dialect.decimal == "." else ".")
    return min(found, [other.number(cell) for cell in cells], key=lambda own: own.count(None))


def _laser_off(facts: Sequence[Fact]) -> Mask | None:
    titles = [title for title, _ in facts]
    marks = []
    for plain, vague, off, on in ((_LASER, _SWITCH, _NO, _YES), (_DARK, _DARK_SWITCH, _YES, _NO)):
        if (at := find_heading(titles, [*plain, *vague])) is not None:
            cells = np.strings.lower(facts[at][1])
            said = set(cells.tolist()) - {""}
            # "laser: 0" or "dark: yes" throughout may be a laser's number, or a correction.
            clear = said & on or said == {"off"}
            if (clear and said <= off | on) or find_heading([titles[at]], plain) == 0:
                marks.append(np.isin(cells, list(off)))
    for title, cells in facts:
        dark = list(filter(says_laser_off, names := set(cells.tolist())))
        if find_heading([title], _KIND) == 0:
            dark = [name for name in names if meaning(name).role is Role.BACKGROUND]
        if dark:
            marks.append(np.isin(cells, dark))
    if not marks and (at := find_heading(titles, _DOSE)) is not None:
        none = np.array([bool(re.fullmatch("0([.,]0*)?", cell)) for cell in facts[at][1].tolist()])
        marks.append(none & ~none.all())  # zero throughout means that it was not measured
    found: Mask = np.any(marks, axis=0)
    return found if found.any() else None
