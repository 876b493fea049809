"""Decides whether a command is obeyed: no I/O, and time is passed in."""

import heapq
import re
import zlib
from typing import get_args

from orelight_flight.commands import (
    MAX_VALIDITY_S,
    Abort,
    Command,
    CommandOutcome,
    CommandPacket,
    Disarm,
    Stop,
)

_MAX_REMEMBERED = 20_000
_STOP_WORD = re.compile(rb"disarm|abort")
# The word after the key `type` or `command`, with only framing bytes between the two.
_TYPE = re.compile(rb"(?=(?:type|command)[^a-z]{1,8}([a-z]+))")
_TYPES = {kind.__name__.lower().encode() for kind in get_args(Command)}


def recognise_stop(data: bytes) -> Stop | None:
    """The stop that a malformed packet was meant as, even if it is cut short or is not msgpack.

    The word counts anywhere, unless the packet names another command: it may be a target's name.
    """
    text = data.lower()
    words = _TYPES.intersection(_TYPE.findall(text)) or set(_STOP_WORD.findall(text))
    return Disarm() if b"disarm" in words else Abort() if b"abort" in words else None


class Admission:
    """A command is remembered until it expires and refused from then on, so it acts at most once.

    Commands from before a restart are refused too, so nothing need be remembered on disk.
    """

    def __init__(self, run: str) -> None:
        self._run = run
        self._outcomes: dict[str, tuple[int, CommandOutcome]] = {}  # with the command's CRC-32
        self._expiries: list[tuple[float, str]] = []
        self._forgotten_s = 0.0  # commands that expire by this time may have been forgotten

    def recall(
        self, packet: CommandPacket, command: Command, clock_s: float
    ) -> CommandOutcome | None:
        """The answer to a command whose id has been used. A stop is obeyed even so."""
        self._forget(clock_s)
        if packet.id not in self._outcomes or isinstance(command, Stop):
            return None
        crc, outcome = self._outcomes[packet.id]
        if crc != zlib.crc32(packet.command):
            return CommandOutcome("another command had this id, so this one was not obeyed")
        return outcome

    def refusal(self, packet: CommandPacket, command: Command, clock_s: float) -> str | None:
        """Why a new command may not be obeyed, if it may not."""
        if isinstance(command, Stop):  # stopping late is safer than not stopping
            return None
        if packet.run != self._run:
            return "the daemon has restarted since this command was made, so it was not obeyed"
        if not packet.expires_s > max(clock_s, self._forgotten_s):
            return "the command expired on its way, and was not obeyed"
        if packet.expires_s > clock_s + MAX_VALIDITY_S:
            return f"a command may be valid for {MAX_VALIDITY_S:g} s at most"
        return None

    def remember(self, packet: CommandPacket, outcome: CommandOutcome, clock_s: float) -> None:
        if packet.id not in self._outcomes:
            valid = clock_s < packet.expires_s <= clock_s + MAX_VALIDITY_S
            self._outcomes[packet.id] = zlib.crc32(packet.command), outcome
            heapq.heappush(self._expiries, (packet.expires_s if valid else clock_s, packet.id))

    def _forget(self, clock_s: float) -> None:
        while self._expiries and (
            self._expiries[0][0] <= clock_s or len(self._expiries) > _MAX_REMEMBERED
        ):
            expires_s, id = heapq.heappop(self._expiries)
            self._forgotten_s = max(self._forgotten_s, expires_s)
            del self._outcomes[id]
