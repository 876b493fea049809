"""List a library's files, with their classes and specimens, from a folder or a manifest."""

import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from orelight.errors import OrelightError
from orelight_ground.readers import has_spectrum_suffix, headings
from orelight_ground.readers.contents import MIN_PIXELS, Reading
from orelight_ground.readers.dialect import SEPARATORS, Dialect
from orelight_ground.readers.files import kind_of
from orelight_ground.readers.row_table import find_row_header
from orelight_ground.readers.sheets import Text, decode, workbook_lines

# Files that often lie beside data: system files, backups, read-mes and licences.
_CLUTTER = re.compile(
    r"[.~].*|__macosx|__pycache__|thumbs\.db|desktop\.ini|@eadir|(read_?me|licen[cs]e)\b.*", re.I
)
_MAX_TITLE_LINES = 50


@dataclass(frozen=True)
class Entry:
    """A file of a library. A label or specimen of None is read from the file itself."""

    path: Path
    label: str | None = None
    specimen: str | None = None
    discovered: bool = False  # found in a folder, not named by the user, so maybe not a spectrum


def list_folder(folder: Path) -> Iterator[Entry]:
    """Every file under CLASS/ or CLASS/SPECIMEN/, in the order of the numbers in their names."""
    for path in _walk(folder, frozenset()):
        places = path.relative_to(folder).parts[:-1]
        label, specimen, *_ = (*places, None, None)
        yield Entry(path, label, specimen, discovered=True)


def _walk(folder: Path, above: frozenset[str]) -> Iterator[Path]:
    real = os.path.realpath(folder)
    if real in above:  # a link back to a parent
        return
    for path in sorted(folder.iterdir(), key=_natural_order):
        if not _CLUTTER.fullmatch(path.name):
            yield from _walk(path, above | {real}) if path.is_dir() else [path]


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    """Put shot2 before shot10, since the order of files is taken as firing order."""
    pieces = re.split(r"([0-9]+)", path.name.casefold())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], path.name


@dataclass(frozen=True)
class Listing:
    """A table with a row for each file."""

    lines: list[str]
    dialect: Dialect
    start: int  # the first line of entries, counted from 0
    header: list[str]
    file: int

    def rows(self, folder: Path) -> Iterator[tuple[int, list[str], Path | None]]:
        """Each entry's line number, its cells, and its file if it names one."""
        listings: dict[Path, dict[str, Path]] = {}
        for line, cells in self.dialect.rows(self.lines, self.start):
            if not any(cells) or cells == self.header:
                continue
            cells += [""] * (len(self.header) - len(cells))
            name = cells[self.file]
            path = _locate(folder, name, listings)
            alone = not any(cells[1:]) and not has_spectrum_suffix(Path(name))
            if path is None and (alone or cells[0].startswith("#")):
                continue  # a remark
            yield line, cells, path or (folder / name if name else None)


def manifest_sheets(path: Path, reading: Reading) -> list[Text]:
    """Each table in a file that could be a manifest."""
    kind = kind_of(path)
    if kind == "xlsx":
        return [Text(lines) for lines in workbook_lines(path).values()]
    return [decode(path, reading.encoding)] if kind == "text" else []


def read_manifest(lines: list[str], folder: Path) -> list[Entry] | None:
    """The files that these lines list, relative to `folder`, or None if they are no manifest."""
    listing = find_listing(lines) or _headless(lines, folder)
    if listing is None:
        return None
    label, specimen = headings.find_names(listing.header)
    if label is None:
        raise OrelightError(
            f"line {listing.start} heads a list of files, but no column says what they are. "
            'Head one "label". A manifest of standards needs none, but is only for `orelight adapt`'
        )
    entries, faults = [], []
    for line, cells, path in listing.rows(folder):
        if path and cells[label]:
            named = None if specimen is None else cells[specimen] or None
            entries.append(Entry(path, cells[label], named))
        else:
            lack = f"label for {cells[listing.file]}" if path else "file"
            faults.append(f"line {line} has no {lack}")
    if faults or not entries:
        raise OrelightError(
            "a manifest needs a file and a label on every row:\n"
            + "\n".join(faults or ["it has no rows"])
        )
    return entries


def find_listing(lines: list[str]) -> Listing | None:
    """The table under a header that has a column of files."""
    for line, text in enumerate(lines[:_MAX_TITLE_LINES]):
        for dialect in map(Dialect, SEPARATORS):
            cells = dialect.cells(text[:3000])
            file = headings.find_heading(cells, headings.FILE)
            if file is None or len(cells) < 2:
                continue
            if find_row_header([text], dialect) or _has_axis(cells, lines, dialect, line):
                return None  # the spectra are in this table, and "file" only says where from
            below = (row[file] for _, row in dialect.rows(lines[line + 1 :][:20]) if row[file:])
            if not any(re.search(r"\.[^\W\d]", name) for name in below):
                continue  # a title or a setting that has the word in it, with no files under it
            label, specimen = headings.find_names(cells)
            if dialect.separator == " ":  # any sentence splits at its spaces, so ask for more
                plausible = specimen is not None or (label is not None and len(cells) == 2)
            else:
                plausible = label is not None or not any(map(has_spectrum_suffix, map(Path, cells)))
            if plausible:
                return Listing(lines, dialect, line + 1, cells, file)
    return None


def _has_axis(header: list[str], lines: list[str], dialect: Dialect, line: int) -> bool:
    """Whether this is a long table, in which a file's name stands beside each of its pixels."""
    file = headings.find_heading(header, headings.FILE) or 0
    names = {tuple(row[file : file + 1]) for _, row in dialect.rows(lines[line + 1 :][:MIN_PIXELS])}
    return any(map(headings.names_wavelength, header)) and len(names) == 1 < len(lines) - line - 2


def _headless(lines: list[str], folder: Path) -> Listing | None:
    """With no header, the columns are file, label and specimen."""
    first = next(filter(str.strip, lines), "")[:3000]
    for dialect in map(Dialect, SEPARATORS):
        cells = list(filter(None, dialect.cells(first)))
        if len(cells) in (2, 3) and _locate(folder, cells[0], {}):
            return Listing(lines, dialect, 0, ["file", "label", "specimen"], 0)
    return None


def _locate(folder: Path, name: str, listings: dict[Path, dict[str, Path]]) -> Path | None:
    """Find a file as Windows would, where the manifest may have been written."""
    place = folder
    try:
        for part in Path(name.replace("\\", "/")).parts:
            if (place / part).exists():
                place /= part
                continue
            if place not in listings:
                listings[place] = {_caseless_name(entry.name): entry for entry in place.iterdir()}
            place = listings[place][_caseless_name(part)]
        return place if place.is_file() else None
    except (OSError, KeyError):
        return None


def _caseless_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
