"""Manifests: tables that list a library's files with their labels and specimens."""

import os
from dataclasses import dataclass
from pathlib import Path

from orelight.errors import OrelightError
from orelight_ground.library.labels import fold_label
from orelight_ground.library.listing import Entry
from orelight_ground.readers import has_spectrum_suffix, headings
from orelight_ground.readers.dialect import SEPARATORS, Dialect
from orelight_ground.readers.row_table import find_row_header

_MAX_TITLE_LINES = 50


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
    for line, cells in layout.dialect.rows(lines, layout.start):
        name, label, specimen = (
            cells[column] if column is not None and column < len(cells) else ""
            for column in (layout.file, layout.label, layout.specimen)
        )
        if not any(cells) or cells == header:
            continue
        path = _locate(folder, name)
        if not os.path.isfile(path) and (  # noqa: PTH113
            cells[0].startswith("#")
            or (sum(map(bool, cells)) == 1 and not has_spectrum_suffix(path))
        ):
            continue  # a remark
        if name and label:
            entries.append(Entry(path, label, specimen or None))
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
            label = headings.find_heading(cells, headings.LABEL)
            if file is None or label is None or (dialect.separator == " " and len(cells) > 3):
                continue
            if find_row_header([text], dialect):
                return None  # the spectra are in this table, and "file" only says where from
            specimen = headings.find_heading(cells, headings.SPECIMEN, taken=label)
            return _Layout(dialect, line + 1, file, label, specimen)
    return None


def _headless(lines: list[str], folder: Path) -> _Layout | None:
    """With no header, the columns are file, label and specimen."""
    first = next(filter(str.strip, lines), "")[:3000]
    for dialect in map(Dialect, SEPARATORS):
        cells = list(filter(None, dialect.cells(first)))
        if len(cells) in (2, 3) and _locate(folder, cells[0][:200]).is_file():
            return _Layout(dialect, 0, 0, 1, 2)
    return None


def _locate(folder: Path, name: str) -> Path:
    """Find a file as Windows would, where the manifest may have been written."""
    written = Path(name.replace("\\", "/"))
    if os.path.exists(folder / written):  # noqa: PTH110  (Path.exists raises on an overlong name)
        return folder / written
    place = folder
    for part in written.parts:
        entries = place.iterdir() if os.path.isdir(place) else []  # noqa: PTH112
        alike = [entry for entry in entries if fold_label(entry.name) == fold_label(part)]
        place = alike[0] if len(alike) == 1 else place / part
    return place
