"""Manifests of standards: files of spectra, each with its specimen's oxides in weight per cent."""

import re
import unicodedata
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from orelight.errors import OrelightError
from orelight_ground.library.listing import Listing, find_listing, manifest_sheets
from orelight_ground.readers import headings
from orelight_ground.readers.contents import Reading, about, naming
from orelight_ground.text.terminal import Notice, warn

_OXIDES = """SiO2 TiO2 Al2O3 MgO CaO Na2O K2O MnO P2O5 Cr2O3 NiO BaO SrO SO3 ZrO2 V2O5 ZnO CuO PbO
    Li2O Rb2O B2O3 BeO CoO FeO Fe2O3 FeOT Fe2O3T"""
_SPELLING = {oxide.casefold(): oxide for oxide in _OXIDES.split()}
_FEO_PER_FE2O3 = 0.8998
_MAX_TOTAL = 110.0

_UNIT = re.compile(r"(?:wt|weight|mass|gew|ma)?\W*(?:%|pct|per ?cent)|wt\b|ppm|m/m|w/w|g/100 ?g")
_TOTAL_IRON = re.compile(r"(?:total|tot|t|σ)(feo|fe2o3)|(feo|fe2o3)(?:total|tot|t|\*)")  # noqa: RUF001
_UNKNOWN = re.compile(r"[-\u2013\u2014?.]*|#?n[./ ]*[adr]\.?|nan|null|none|unknown")
_UNDETECTED = re.compile(r"<.*|b\.?d\.?(l\.?)?|lod|tr(ace|\.)?")
_VALUE = re.compile(r"(\d*[.,]?\d+(?:e[-+]?\d+)?)\.? *(?:(?:wt\.? ?)?%)?(?: *(?:±|\+/?-).*)?")


@dataclass(frozen=True)
class Standard:
    """A row of a manifest. Several rows may be of one specimen."""

    file: Path
    specimen: str  # the file's name, where the manifest gives none
    oxides: dict[str, float]  # weight per cent, with all iron as FeOT; an unknown one is absent


def read_standards(
    path: str | PathLike[str], reading: Reading = Reading(), notice: Notice = warn
) -> list[Standard] | None:
    """The rows of a manifest of standards, or None if `path` is anything else."""
    path = Path(path)
    if path.is_dir():
        return None
    with naming(path):
        for text in manifest_sheets(path, reading):
            listing = find_listing(text.lines)
            if listing and any(map(oxide_named, listing.header)):
                standards = _standards(listing, path.parent)
                text.warn_if_guessed((each.specimen for each in standards), about(path, notice))
                return standards
    return None


def oxide_named(heading: str) -> str | None:
    """The oxide that a heading such as "SIO2 (wt%)" or "Fe₂O₃ total" stands for."""
    bare = re.sub(r"[^\w*]|_", "", _UNIT.sub("", _folded(heading).replace("_", " ")))
    if iron := _TOTAL_IRON.fullmatch(bare):
        bare = (iron[1] or iron[2]) + "t"
    return _SPELLING.get(bare)


def _standards(listing: Listing, folder: Path) -> list[Standard]:
    header = listing.header
    columns = {column: oxide for column, cell in enumerate(header) if (oxide := oxide_named(cell))}
    if twice := [oxide for oxide in columns.values() if [*columns.values()].count(oxide) > 1]:
        raise OrelightError(f"it has two columns of {twice[0]}. Remove one")
    specimen = headings.find_heading(header, [*headings.SPECIMEN, "standard", "name", "target"])
    standards, faults = [], []
    for line, cells, file in listing.rows(folder):
        units = file is None and not any(re.search(r"\d", cells[column]) for column in columns)
        if units or (headings.is_statistic(cells[0]) and not (file and file.exists())):
            continue
        try:
            if file is None:
                raise OrelightError("no file")
            if any(cells[len(header) :]):
                raise OrelightError(
                    "more cells than the header. If commas mark decimals, save the manifest with "
                    "semicolons between its columns"
                )
            oxides = _oxides({oxide: (header[c], cells[c]) for c, oxide in columns.items()})
        except OrelightError as error:
            faults.append(f"line {line} has {error}")
            continue
        name = "" if specimen is None else " ".join(cells[specimen].split())
        standards.append(Standard(file, name or cells[listing.file], oxides))
    if faults or not standards:
        raise OrelightError(
            "a manifest of standards needs a file and oxides in weight per cent on every row:\n"
            + "\n".join(faults or ["it has no rows"])
        )
    if len(columns) > 3 and all(
        sum(each.oxides.values()) <= _MAX_TOTAL / 100 for each in standards
    ):
        raise OrelightError("its oxides total 1 or less, as fractions do. Give weight per cent")
    return standards


def _oxides(cells: dict[str, tuple[str, str]]) -> dict[str, float]:
    found = {oxide: _per_cent(heading, cell) for oxide, (heading, cell) in cells.items()}
    oxides = {oxide: value for oxide, value in found.items() if value is not None}
    ferrous, ferric, total, ferric_total = (
        oxides.pop(name, None) for name in ("FeO", "Fe2O3", "FeOT", "Fe2O3T")
    )
    if total is not None:
        oxides["FeOT"] = total
    elif ferric_total is not None:
        oxides["FeOT"] = _FEO_PER_FE2O3 * ferric_total
    elif ferrous is not None or ferric is not None:
        oxides["FeOT"] = (ferrous or 0) + _FEO_PER_FE2O3 * (ferric or 0)
    if not oxides:
        raise OrelightError("no oxide")
    if sum(oxides.values()) > _MAX_TOTAL:
        raise OrelightError(f"oxides that total {sum(oxides.values()):.1f}%")
    return oxides


def _per_cent(heading: str, cell: str) -> float | None:
    """Below the limit of detection is zero. No per cent has thousands, so a comma is decimal."""
    text = _folded(cell).strip("()[] ")  # certificates bracket their indicative values
    if _UNKNOWN.fullmatch(text):
        return None
    if _UNDETECTED.fullmatch(text):
        return 0.0
    in_ppm = "ppm" in heading.casefold()
    value = _VALUE.fullmatch(text)
    if value is None or (in_ppm and re.search(r"\d,\d{3}$", text)):
        raise OrelightError(f'"{cell[:40]}" for {heading}. Give a plain number, or leave it empty')
    return float(value[1].replace(",", ".")) * (1e-4 if in_ppm else 1)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
