"""A folder of downlinks, each named NUMBER-ID and numbered in the order of arrival."""

import re
from pathlib import Path

from orelight.errors import OrelightError
from orelight_flight.commands import MAX_DOWNLINK_BYTES
from orelight_flight.downlink.format import Downlink, decode

WHOLE, PARTIAL = ".downlink", ".partial"
_STEM = re.compile(r"([0-9]+)-([0-9a-f]{1,64})")


def downlink_files(folder: Path, *suffixes: str) -> list[Path]:
    """Oldest first. A whole one that a user has renamed still counts, and comes first."""
    files = [
        path
        for suffix in suffixes
        for path in folder.glob(f"[!.]*{suffix}")
        if suffix == WHOLE or _STEM.fullmatch(path.stem)
    ]
    return sorted(files, key=lambda path: (_number(path), path))


def file_id(path: Path) -> str:
    return path.stem.partition("-")[2]


def next_path(folder: Path, id: str) -> Path:
    number = max(map(_number, downlink_files(folder, WHOLE, PARTIAL)), default=0) + 1
    return folder / f"{number:04}-{id}{PARTIAL}"


def read_downlink(path: Path) -> Downlink:
    with path.open("rb") as file:
        data = file.read(MAX_DOWNLINK_BYTES + 1)
    if len(data) > MAX_DOWNLINK_BYTES:
        raise OrelightError(f"{path} is not a downlink: none is over {MAX_DOWNLINK_BYTES:,} bytes")
    return decode(data, path)


def latest_id(folder: Path) -> str | None:
    """The newest downlink that is whole, as are all before it. The board resends the rest."""
    sound: list[str | None] = [None]
    for path in downlink_files(folder, WHOLE):
        downlink = read_downlink(path)
        if downlink.whole and downlink.contents and downlink.contents.after in sound:
            sound.append(downlink.contents.id)
    return sound[-1]


def board_losses(downlink: Downlink) -> list[str]:
    """What was lost before it left the board, so that asking again cannot help."""
    losses = []
    if downlink.contents and (size := downlink.contents.damaged_bytes):
        losses.append(
            f"{size:,} bytes of the log on board are damaged, and any verdicts in them are lost. "
            "`orelight log show` on the board says where"
        )
    if downlink.unreadable:
        losses.append(f"{downlink.unreadable:,} of a downlink's verdicts make no sense")
    return losses


def _number(path: Path) -> int:
    return int(match[1]) if (match := _STEM.fullmatch(path.stem)) else 0
