"""A text file or a workbook as lines of text, so that one table reader serves both."""

import codecs
import re
import warnings
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import chardet

from orelight.errors import OrelightError
from orelight_ground.readers.contents import MAX_FILE_BYTES, parsing
from orelight_ground.text.terminal import Notice

# A few accents cannot tell one Latin code page from another, so the commonest stands for them all.
_OTHER_LATIN = ["cp1250", "cp1254", "cp1257", "cp1258"]
_NUMERALS = re.compile(rb"[-+0-9.,;\teE \r\n]{8,}+")  # left out, so that the words decide
_OPENS = re.compile(r'(^|[,;\t|] ?)"[^"]*$')
_CLOSES = re.compile(r'[^"]*"($|[,;\t|])')
_MAX_HEADING_LINES = 500
_MAX_CELL_LINES = 5  # so that an unclosed quote cannot swallow the numbers


@dataclass(frozen=True)
class Text:
    lines: list[str]
    guess: str | None = None  # the code page, where it could only be guessed

    def warn_if_guessed(self, names: Iterable[str], notice: Notice) -> None:
        """Show the user a name that depends on the guess, if any does."""
        if self.guess and (name := next(filter(self._is_doubtful, names), None)):
            notice(
                f'it is not UTF-8, and was read as {self.guess}, which gives "{name[:40]}". '
                "If that is wrong, give --encoding"
            )

    def _is_doubtful(self, name: str) -> bool:
        """All Latin code pages agree on é or ü, but not on è, which is č in Prague."""
        if name.isascii() or codecs.lookup(str(self.guess)).name not in ("cp1252", "iso8859-1"):
            return not name.isascii()
        data = name.encode("cp1252", "replace")
        return any(data.decode(other, "replace") != name for other in _OTHER_LATIN[:2])


def decode(path: Path, encoding: str | None) -> Text:
    data, guess = path.read_bytes(), None
    if encoding is None:
        words = _NUMERALS.sub(b" ", data)
        encoding = guess = (
            chardet.detect(
                words,
                encoding_era=chardet.EncodingEra.MODERN_WEB,
                exclude_encodings=_OTHER_LATIN,
                max_bytes=len(words) + 1,
            )["encoding"]
            or "cp1252"
        )
    try:
        text = data.decode(encoding, "replace" if guess else "strict")
    except (LookupError, UnicodeError) as error:
        raise OrelightError(f"it cannot be read with --encoding {encoding} ({error})") from None
    # AvaSoft pads its header with NUL, and DOS programs end a file with Ctrl-Z.
    text = text.replace("\0", "").replace("\x1a", "").replace("\ufeff", "")
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    _join_wrapped_headings(lines)
    certain = encoding.lower().startswith("utf") and "\ufffd" not in text
    return Text(lines, None if certain else guess)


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
