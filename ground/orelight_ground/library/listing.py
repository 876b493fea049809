"""List a library's files, with their classes and specimens, from a folder or a manifest."""

import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from orelight.errors import OrelightError
from orelight_ground.readers import has_spectrum_suffix, headings
from orelight_ground.readers.dialect import SEPARATORS, Dialect
from orelight_ground.readers.row_table import find_row_header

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
class _Layout:
    dialect: Dialect
    start: int  # the first line of entries, counted from 0
    file: int
    label: int
    specimen: int | None


def read_manifest(lines: list[str], folder: Path) -> list[Entry] | None:
    """The files that these lines list, relative to `folder`, or None if they are no manifest."""
    layout = _headed(lines) or _headless(lines, folder)
    if layout is None:
        return None
    header = layout.dialect.cells(lines[layout.start - 1]) if layout.start else []
    entries, faults = [], []
    listings: dict[Path, dict[str, Path]] = {}
    for line, cells in layout.dialect.rows(lines, layout.start):
        name, label, specimen = (
            cells[column] if column is not None and column < len(cells) else ""
            for column in (layout.file, layout.label, layout.specimen)
        )
        if not any(cells) or cells == header:
            continue
        path = _locate(folder, name, listings)
        alone = not any(cells[1:]) and not has_spectrum_suffix(Path(name))
        if path is None and (alone or cells[0].startswith("#")):
            continue  # a remark
        if name and label:
            entries.append(Entry(path or folder / name, label, specimen or None))
        else:
            faults.append(f"line {line} has no {'label for ' + name if name else 'file'}")
    if faults or not entries:
        raise OrelightError(
            "a manifest needs a file and a label on every row:\n"
            + "\n".join(faults or ["it has no rows"])
        )
    return entries


def _headed(lines: list[str]) -> _Layout | None:
    for line, text in enumerate(lines[:_MAX_TITLE_LINES]):
        for dialect in map(Dialect, SEPARATORS):
            cells = dialect.cells(text[:3000])
            file = headings.find_heading(cells, headings.FILE)
            if file is None or len(cells) < 2:
                continue
            if find_row_header([text], dialect):
                return None  # the spectra are in this table, and "file" only says where from
            below = (row[file] for _, row in dialect.rows(lines[line + 1 :][:20]) if row[file:])
            if not any(re.search(r"\.[^\W\d]", name) for name in below):
                continue  # a title or a setting that has the word in it, with no files under it
            label = headings.find_heading(cells, headings.LABEL)
            specimen = headings.find_heading(cells, headings.SPECIMEN, taken=label)
            if label is not None and (dialect.separator != " " or len(cells) == 2 or specimen):
                return _Layout(dialect, line + 1, file, label, specimen)
            if dialect.separator != " " and not any(map(has_spectrum_suffix, map(Path, cells))):
                raise OrelightError(
                    f"line {line + 1} heads a list of files, but no column says what they are. "
                    'Head one "label"'
                )
    return None


def _headless(lines: list[str], folder: Path) -> _Layout | None:
    """With no header, the columns are file, label and specimen."""
    first = next(filter(str.strip, lines), "")[:3000]
    for dialect in map(Dialect, SEPARATORS):
        cells = list(filter(None, dialect.cells(first)))
        if len(cells) in (2, 3) and _locate(folder, cells[0], {}):
            return _Layout(dialect, 0, 0, 1, 2)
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
