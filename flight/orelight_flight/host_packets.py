"""The host's end of the command protocol, which `Client` and the bridge share: no I/O."""

from contextlib import suppress
from typing import TypeVar

import msgspec
import numpy as np

from orelight.errors import OrelightError
from orelight_flight.commands import Command, CommandPacket, Reply
from orelight_flight.telemetry import VERSION, TelemetryPacket

T = TypeVar("T", Reply, TelemetryPacket)

MAX_PACKET_BYTES = 16 << 20  # from the daemon
RENEWALS_PER_LEASE = 5  # so that a few may be lost
_MIN_LEASE_S = 2.5


def lease_duration_s(timeout_s: float) -> float:
    """For a host whose commands are valid for `timeout_s`."""
    return max(timeout_s / 2, _MIN_LEASE_S)


def pack_command(
    id: str, run: str, expires_s: float, command: Command, lease_s: float | None = None
) -> bytes:
    try:
        body = msgspec.Raw(msgspec.msgpack.encode(command, enc_hook=_plain_number))
    except OverflowError:
        raise OrelightError("a number in the command is far too large") from None
    return msgspec.msgpack.encode(CommandPacket(id, run, expires_s, body, lease_s=lease_s))


def unpack(data: bytes, kind: type[T], sender: str) -> T:
    with suppress(msgspec.DecodeError):
        packet = msgspec.msgpack.decode(data, type=kind)
        if packet.version == VERSION:
            return packet
    raise OrelightError(f"{sender} is not a daemon that speaks version {VERSION}")


def reachable(telemetry_address: str, command_address: str) -> str:
    """The daemon may have bound 0.0.0.0, so over TCP only its telemetry's port is of use."""
    if command_address.startswith("tcp://") and telemetry_address.startswith("tcp://"):
        return f"{command_address.rpartition(':')[0]}:{telemetry_address.rpartition(':')[2]}"
    return telemetry_address


def _plain_number(value: object) -> object:
    """Scripts often hold their numbers as numpy's."""
    if isinstance(value, np.generic):
        return value.item()
    raise OrelightError(f"a command cannot carry a {type(value).__name__}")
