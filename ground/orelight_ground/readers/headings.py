"""What a table's headings say about its columns, and its notes about the acquisition."""

import re
from collections.abc import Sequence

from orelight.acquisition import Acquisition
from orelight.errors import OrelightError

# The likeliest heading first.
FILE = ["file", "filename", "path", "filepath", "spectrumfile", "spectrum"]
LABEL = ["label", "class", "classname", "classlabel", "mineral", "mineralname", "category"]
LABEL += ["material", "target", "targetname", "sample", "samplename", "name"]
SPECIMEN = ["specimen", "specimenid", "specimenname", "group", "groupid", "sampleid", "sample"]
SPECIMEN += ["samplename", "run"]

_WAVELENGTH = re.compile(
    r"\W*(wave(?!\s*number)|wvl|wl(?![a-z])|lambda|λ|nm\b|nanomet|wellenl|longueur|longitud)", re.I
)
_NOT_LENGTH = re.compile(r"wave\s*number|raman|cm\W{0,3}1|1/cm|\bev\b|^\W*(pixel|channel)", re.I)
_NM_PER_UNIT = {r"å|angstr|[(\[]a[)\]]": 0.1, r"[µμ]m|\bum\b|micro": 1e3}

_BRACKETS = re.compile(r"\([^)]*\)|\[[^]]*\]")
_FILLER = {"count", "counts", "spectrum", "spectra", "intensity", "signal", "frame", "value"}
_FILLER |= {"of", "for", "all", "shot", "shots", "no", "nr", "number", "level", "current", "data"}
_BACKGROUND = {"dark", "background", "bg", "bkg", "ref", "reference", "baseline", "continuum"}
_SUMMARY = {"mean", "median", "average", "averaged", "avg", "ave", "sum", "total"}
_NO_SIGNAL = _BACKGROUND | {"std", "stdev", "stddev", "sd", "dev", "standard", "deviation", "rsd"}
_NO_SIGNAL |= {"sigma", "variance", "error", "err", "uncertainty", "noise", "min", "max"}
_NO_SIGNAL |= {"pixel", "pixels", "px", "index", "channel", "wavenumber", "raman", "shift", "time"}
_DERIVED = _SUMMARY | {"reflectance", "transmittance", "transmission", "absorbance", "irradiance"}
_DERIVED |= {"absolute", "photon", "normalised", "normalized", "smoothed", "processed"}
_CORRECTED = {"corrected", "subtracted", "minus"}
_JAZ = {"W": "wavelength", "D": "dark", "R": "reference", "S": "sample", "P": "processed"}

_NS_PER_UNIT = {"p": 1e-3, "n": 1.0, "u": 1e3, "µ": 1e3, "m": 1e6, "": 1e9}
_UNIT = re.compile(r"(?<![a-z])([pnuµm]?)s(?:ecs?)?(?![a-z])")
_VALUE = re.compile(r"\d+(?:[.,]\d+)?(?:e[-+]?\d+)?")


def spelt_out(headings: list[str]) -> list[str]:
    """Ocean's Jaz heads its columns with initials."""
    initials = headings[0] == "W" and set(headings) <= {*_JAZ, ""}
    return [_JAZ.get(heading, "") for heading in headings] if initials else headings


def find_heading(
    headings: Sequence[str], wanted: Sequence[str], taken: int | None = None
) -> int | None:
    """The column, other than `taken`, that has the likeliest of the wanted headings."""
    plain = [re.sub(r"[\W_]", "", _BRACKETS.sub("", heading)).casefold() for heading in headings]
    for name in wanted:
        for column, heading in enumerate(plain):
            if heading in (name, name + "s") and column != taken:
                return column
    return None


def names_wavelength(heading: str) -> bool:
    """Whether this heads a column of wavelengths. "Wavelength (nm): 500" is a setting."""
    return ":" not in heading and _WAVELENGTH.match(heading) is not None


def nm_per_unit(heading: str) -> float:
    """The unit of an axis with this heading and row of units."""
    if _NOT_LENGTH.search(heading):
        raise OrelightError(
            f'its axis is "{heading.strip()[:40]}", not wavelengths. Export it against nm'
        )
    return next((nm for unit, nm in _NM_PER_UNIT.items() if re.search(unit, heading, re.I)), 1.0)


def is_summary(name: str) -> bool:
    """Whether a row so named was computed from the shots."""
    words = _words(name)
    return bool(words) and words <= _SUMMARY | {"std", "stdev", "sd"}


def is_background(name: str) -> bool:
    words = _words(name)
    return bool(words) and words <= _BACKGROUND


def shot_columns(headings: dict[int, str]) -> list[int]:
    """The columns that are shots. Failing any, those of the first kind computed from shots."""
    words = {column: _words(heading) for column, heading in headings.items()}
    if any(map(is_background, headings.values())):
        # The AvaSoft and Jaz layout: all else is derived. A series of scans follows "Samples".
        for column, heading in headings.items():
            if _BRACKETS.sub("", heading).strip().casefold() in ("sample", "samples"):
                return [c for c in headings if c == column or (c > column and not headings[c])]
    known = _NO_SIGNAL | _DERIVED | _CORRECTED
    shots = [column for column, said in words.items() if not said or not said <= known]
    derived = [c for c, said in words.items() if said & _CORRECTED or not said & _NO_SIGNAL]
    return shots or [column for column in derived if words[column] == words[derived[0]]]


def _words(heading: str) -> set[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", _BRACKETS.sub("", heading))
    spaced = re.sub(r"channel\W*\d", "", spaced.casefold())  # counts, unlike "channel" alone
    return set(re.findall(r"[^\W\d_]+", spaced)) - _FILLER


def read_settings(notes: list[str]) -> Acquisition:
    """What Solis, AvaSoft and Ocean's programs write above or below the numbers, in English."""
    lines = [line[:200].casefold().lstrip('#" \t') for line in notes]
    scans = _setting(
        lines, r"number of accumulations|averaging nr|average:|nrofaverages|s\w+ (to )?average"
    )
    return Acquisition(
        delay_ns=_setting(lines, r"gate delay(?! step)", timed=True),
        gate_ns=_setting(lines, r"gate width(?! step)", timed=True)
        or _setting(lines, r"int(egration |\.)time", timed=True),
        gain=_setting(lines, "gain level"),
        accumulations=round(scans) if scans and scans < 1e9 else None,
    )


def _setting(lines: list[str], name: str, timed: bool = False) -> float | None:
    """The number on the first line that starts with `name`. A time is converted to ns."""
    for line in filter(re.compile(name).match, lines):
        value, unit = _VALUE.search(line), _UNIT.search(line)
        if value and (unit or not timed):
            return float(value[0].replace(",", ".")) * (
                _NS_PER_UNIT[unit[1]] if timed and unit else 1
            )
    return None
