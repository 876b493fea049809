"""SLIP framing (RFC 1055), which marks where packets begin and end on a serial line.

The delimiter never occurs inside a packet, so after any damage the next one resynchronises.
"""

from orelight_flight.links.interface import LinkHealth
from orelight_flight.links.wire import MAX_PACKET_BYTES

END, ESC = b"\xc0", b"\xdb"
ESCAPED_END, ESCAPED_ESC = b"\xdb\xdc", b"\xdb\xdd"


def frame(packet: bytes) -> bytes:
    """The leading delimiter cuts off any noise or half-sent packet that came before."""
    return b"".join((END, packet.replace(ESC, ESCAPED_ESC).replace(END, ESCAPED_END), END))


class Deframer:
    """Bytes in, packets out, however the bytes are split. Checksums are the codec's job."""

    def __init__(self, health: LinkHealth, most_bytes: int = 2 * MAX_PACKET_BYTES) -> None:
        self._health = health
        self._most_bytes = most_bytes
        self._partial = bytearray()
        self._oversized = False

    def feed(self, data: bytes) -> list[bytes]:
        *ends, rest = data.split(END)
        packets = []
        for end in ends:
            self._gather(end)
            if self._partial:
                escaped = bytes(self._partial)
                packets.append(escaped.replace(ESCAPED_END, END).replace(ESCAPED_ESC, ESC))
            self._partial.clear()
            self._oversized = False
        self._gather(rest)
        return packets

    def _gather(self, piece: bytes) -> None:
        self._partial += piece
        if not self._oversized and len(self._partial) > self._most_bytes:
            self._oversized = True
            self._health.damaged += 1
        if self._oversized:
            self._health.dropped_bytes += len(self._partial)
            self._partial.clear()
