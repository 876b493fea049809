"""Brings one downlink into a folder, whose files are the only record of what has come down."""

import os
import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from orelight.atomic_write import sync_folder
from orelight.errors import OrelightError
from orelight_flight.client import Client, Refused, Restarted
from orelight_flight.commands import MIN_DOWNLINK_BYTES, Chunk, FetchDownlink, PackDownlink
from orelight_flight.downlink.format import Downlink
from orelight_ground.campaign.downlink_folder import (
    PARTIAL,
    WHOLE,
    downlink_files,
    file_id,
    latest_id,
    next_path,
    read_downlink,
)

_FIRST_WAIT_S, _MAX_WAIT_S = 0.1, 10.0  # asking whether it is packed costs bytes too


@dataclass(frozen=True)
class Arrival:
    """`path` is None if nothing was worth keeping. `downlink.whole` is False if it needs more."""

    path: Path | None
    downlink: Downlink
    size: int
    resumed: bool


class Transfer:
    """However often `run` is called after a break, it fetches `budget_bytes` at most in all."""

    def __init__(self, folder: Path, budget_bytes: int, wanted: Sequence[str] = ()) -> None:
        self._folder, self._budget_bytes, self._wanted = folder, budget_bytes, list(wanted)
        self._inherited = downlink_files(folder, PARTIAL)
        self.fetched = 0

    def run(
        self,
        daemon: Client,
        chunk_bytes: int = 4096,
        progress: Callable[[int, int], None] = lambda received, size: None,
    ) -> Arrival:
        """Finish the downlink that was under way, or else have a new one packed and fetch it."""
        for path in downlink_files(self._folder, PARTIAL):
            if arrival := self._fetch(daemon, path, chunk_bytes, progress):
                return arrival
        self._folder.mkdir(parents=True, exist_ok=True)
        left = max(self._budget_bytes - self.fetched, MIN_DOWNLINK_BYTES)
        order = PackDownlink(secrets.token_hex(6), left, self._wanted, latest_id(self._folder))
        path = next_path(self._folder, order.id)
        path.touch()  # first, so that a lost reply still leaves the id to ask for
        try:
            daemon.send(order)
        except Refused:
            path.unlink()
            raise
        if arrival := self._fetch(daemon, path, chunk_bytes, progress):
            return arrival
        raise Restarted("the daemon restarted while it was packing the downlink")

    def _fetch(
        self, daemon: Client, path: Path, chunk_bytes: int, progress: Callable[[int, int], None]
    ) -> Arrival | None:
        """None if the board no longer has it."""
        while True:
            offset = path.stat().st_size
            length = min(chunk_bytes, self._budget_bytes - self.fetched)
            chunk = _await_chunk(daemon, FetchDownlink(file_id(path), offset, length))
            if chunk.state == "gone":
                _settle(path, read_downlink(path))
                if chunk.cause:
                    raise OrelightError(f"the board could not pack the downlink: {chunk.cause}")
                return None
            with path.open("r+b") as file:
                file.seek(offset)
                file.write(chunk.data)
                file.flush()
                os.fsync(file.fileno())
            self.fetched += len(chunk.data)
            received, resumed = offset + len(chunk.data), path in self._inherited
            progress(received, chunk.size)
            if received >= chunk.size:
                return _checked(path, chunk.size, resumed)
            if self.fetched >= self._budget_bytes:
                return Arrival(path, read_downlink(path), chunk.size, resumed)


def _await_chunk(daemon: Client, order: FetchDownlink) -> Chunk:
    wait_s = _FIRST_WAIT_S
    while (chunk := daemon.send(order).chunk) is None or chunk.state == "packing":
        time.sleep(wait_s)
        wait_s = min(1.5 * wait_s, _MAX_WAIT_S)
    return chunk


def _checked(path: Path, size: int, resumed: bool) -> Arrival:
    try:
        downlink = read_downlink(path)
    except OrelightError:
        path.unlink()  # or every later run would fail on it
        raise
    kept = _settle(path, downlink)
    if not downlink.whole:
        raise OrelightError("the downlink arrived damaged. Run this again for a new one")
    return Arrival(kept, downlink, size, resumed)


def _settle(path: Path, downlink: Downlink) -> Path | None:
    """Keep a file that will grow no further, if it holds anything."""
    if downlink.is_empty:
        path.unlink()
        return None
    kept = path.replace(path.with_suffix(WHOLE))
    sync_folder(path.parent)
    return kept
