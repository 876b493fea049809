"""CCSDS space packets (CCSDS 133.0-B), each with our secondary header and a CRC. No I/O."""

import struct
from binascii import crc_hqx
from dataclasses import dataclass

from orelight.errors import OrelightError

DEFAULT_APID = 100
SEQUENCE_MODULUS = 1 << 14
MAX_COMMAND_BYTES = 8192

_PRIMARY = struct.Struct(">HHH")
_TELEMETRY = struct.Struct(">QIIQ")  # Unix time in ms, kind, session, clock in ms
_COMMAND = struct.Struct(">IIQ")  # kind, session, clock in ms
_CRC_BYTES = 2
_IS_COMMAND, _HAS_SECONDARY_HEADER, _UNSEGMENTED = 0x1000, 0x0800, 0xC000
_IDLE_APID = 0x7FF
_MIN_COMMAND_BYTES = _PRIMARY.size + _COMMAND.size + _CRC_BYTES

MAX_PACKET_BYTES = 65_535  # a few short of the standard's limit, which not every reader reaches
MAX_MESSAGE_BYTES = MAX_PACKET_BYTES - _PRIMARY.size - _TELEMETRY.size - _CRC_BYTES


def check_apid(apid: int) -> None:
    if not 0 <= apid < _IDLE_APID:
        raise OrelightError(f"the APID must be from 0 to {_IDLE_APID - 1}, not {apid}")


@dataclass(frozen=True)
class Stamp:
    """When a telemetry packet was made. A command quotes the latest that its sender has seen."""

    session: int
    clock_ms: int


@dataclass(frozen=True)
class Telecommand:
    sequence: int
    kind: int
    stamp: Stamp
    arguments: bytes


def telemetry_packet(
    apid: int, sequence: int, time_ms: int, kind: int, stamp: Stamp, message: bytes
) -> bytes:
    data = _TELEMETRY.pack(max(time_ms, 0), kind, stamp.session, stamp.clock_ms) + message
    control = _UNSEGMENTED | sequence % SEQUENCE_MODULUS
    packet = _PRIMARY.pack(_HAS_SECONDARY_HEADER | apid, control, len(data) + _CRC_BYTES - 1) + data
    return packet + _crc(packet).to_bytes(_CRC_BYTES)


class Deframer:
    """Finds the intact commands in a stream of bytes, and counts the bytes that it drops.

    It does not wait for an unfinished packet if a whole one follows. Otherwise a damaged length
    could swallow the `Disarm` behind it.
    """

    def __init__(self, apid: int) -> None:
        self._start = (_IS_COMMAND | _HAS_SECONDARY_HEADER | apid).to_bytes(2)
        self._buffer = b""

    def feed(self, data: bytes) -> tuple[list[Telecommand], int]:
        buffer, commands, used_bytes = self._buffer + data, [], 0
        position, unfinished = 0, None
        while (position := buffer.find(self._start, position)) >= 0:
            size = _claimed_size(buffer[position : position + _PRIMARY.size])
            packet = buffer[position : position + size]
            if size and len(packet) == size and _crc(packet) == 0:
                commands.append(_parse(packet))
                used_bytes, unfinished = used_bytes + size, None
                position += size
                data = buffer[position:]
                continue
            if len(packet) < size and unfinished is None:
                unfinished = position
            position += 1
        if unfinished is not None:
            self._buffer = buffer[unfinished:]
        else:
            self._buffer = data[-1:] if data.endswith(self._start[:1]) else b""
        return commands, len(buffer) - used_bytes - len(self._buffer)


def _claimed_size(header: bytes) -> int:
    """The bytes needed to judge the packet that starts so, or 0 if it can be no command."""
    if len(header) < _PRIMARY.size:
        return _MIN_COMMAND_BYTES
    _, control, length = _PRIMARY.unpack(header)
    size: int = _PRIMARY.size + length + 1
    plausible = control >= _UNSEGMENTED and _MIN_COMMAND_BYTES <= size <= MAX_COMMAND_BYTES
    return size if plausible else 0


def _parse(packet: bytes) -> Telecommand:
    sequence = _PRIMARY.unpack_from(packet)[1] % SEQUENCE_MODULUS
    kind, session, clock_ms = _COMMAND.unpack_from(packet, _PRIMARY.size)
    arguments = packet[_PRIMARY.size + _COMMAND.size : -_CRC_BYTES]
    return Telecommand(sequence, kind, Stamp(session, clock_ms), arguments)


def _crc(data: bytes) -> int:
    """CRC-16/CCITT-FALSE. Over a packet that ends in its own, it is 0."""
    return crc_hqx(data, 0xFFFF)
