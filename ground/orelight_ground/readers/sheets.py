"""A text file or a workbook as lines of text, so that one table reader serves both."""

import re
import warnings
import zipfile
from pathlib import Path

import chardet

from orelight.errors import OrelightError
from orelight_ground.readers.contents import MAX_FILE_BYTES, parsing

# Given every encoding to choose from, a detector misreads the odd accent in a page of digits.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"]
_OPENS = re.compile(r'(^|[,;\t|] ?)"[^"]*$')
_CLOSES = re.compile(r'[^"]*"($|[,;\t|])')
_MAX_HEADING_LINES = 500
_MAX_CELL_LINES = 5  # so that an unclosed quote cannot swallow the numbers


def text_lines(path: Path) -> list[str]:
    data = path.read_bytes()
    found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)
    text = data.decode(found["encoding"] or "cp1252", "replace")
    # AvaSoft pads its header with NUL, and DOS programs end a file with Ctrl-Z.
    text = text.replace("\0", "").replace("\x1a", "")
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    _join_wrapped_headings(lines)
    return lines


def workbook_lines(path: Path) -> dict[str, list[str]]:
    """Each visible sheet's rows, separated by tabs, by the sheet's name."""
    import openpyxl

    sheets = {}
    with parsing(".xlsx"), path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which do not matter here
        if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > MAX_FILE_BYTES:
            raise OrelightError(
                f"it unpacks to more than the limit of {MAX_FILE_BYTES >> 30} GiB. Split it"
            )
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
            if sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # some writers state a wrong size
                sheets[sheet.title] = ["\t".join(map(_cell, row)) for row in sheet.values]
    return sheets


def _join_wrapped_headings(lines: list[str]) -> None:
    """Move a row that has line breaks in quoted cells onto its last line. No line is renumbered."""
    for first in range(min(len(lines), _MAX_HEADING_LINES)):
        if lines[first].count('"') % 2 and _OPENS.search(lines[first]):
            for last in range(first + 1, min(first + _MAX_CELL_LINES, len(lines))):
                if '"' in lines[last]:
                    if _CLOSES.match(lines[last]):
                        row = " ".join(lines[first : last + 1])
                        lines[first : last + 1] = [""] * (last - first) + [row]
                    break


def _cell(value: object) -> str:
    if isinstance(value, str):
        text = " ".join(value.split())
        return '"' + text.replace('"', '""') + '"' if '"' in text else text
    return "" if value is None else str(value)
