"""What a bad line does to bytes and packets, drawn from a seed."""

import heapq
import random
import time
import zlib
from collections import deque
from collections.abc import Callable
from typing import Any

import msgspec

from orelight_flight.links.interface import Waitable
from orelight_flight.links.ports import Port
from orelight_flight.links.wire import MAX_PACKET_BYTES, VERSION

_WEIGHTS = {"mangle": 30, "drop": 15, "repeat": 20, "late": 15, "stale": 10, "malformed": 10}
_OVERSIZED_SHARE = 0.01  # of the faults; each is megabytes


def _sealed(content: bytes) -> bytes:
    return content + zlib.crc32(content).to_bytes(4, "little")


def rewritten(packet: bytes, rewrite: Callable[[dict[str, Any]], object]) -> bytes:
    """An intact packet whose message `rewrite` has changed in place, as flawed firmware might."""
    message = msgspec.msgpack.decode(packet[3:-4])
    rewrite(message)
    return _sealed(packet[:3] + msgspec.msgpack.encode(message))


class LineFaults:
    """Spoils about `rate` of what passes. A late packet is up to two `timeout_s` late."""

    def __init__(self, seed: int, rate: float, timeout_s: float) -> None:
        self.random = random.Random(seed)
        self.rate, self.timeout_s = rate, timeout_s
        self.flaw: dict[str, object] = {}  # keys that replace those of each frame

    def strikes(self) -> bool:
        return self.rate > 0 and self.random.random() < self.rate

    def mangle(self, data: bytes) -> bytes:
        """Flip a bit, or drop or repeat a few bytes."""
        start = self.random.randrange(len(data))
        end = start + self.random.randint(1, 8)
        flipped = bytes([data[start] ^ 1 << self.random.randrange(8)]) + data[start + 1 : end]
        return data[:start] + self.random.choice([flipped, b"", data[start:end] * 2]) + data[end:]

    def noise(self, data: bytes) -> bytes:
        """For the raw bytes of a serial line, where the delimiters can be hit too."""
        return self.mangle(data) if data and self.strikes() else data

    def malformed(self) -> bytes:
        """A sound checksum round nonsense, which only the decoder can refuse."""
        return _sealed(bytes([VERSION, 0, 0]) + self.random.randbytes(self.random.randrange(40)))


class _Direction:
    def __init__(self, faults: LineFaults, may_be_oversized: bool) -> None:
        self._faults, self._may_be_oversized = faults, may_be_oversized
        self._past: deque[bytes] = deque(maxlen=30)
        self._late: list[tuple[float, bytes]] = []

    def spoil(self, packet: bytes) -> list[bytes]:
        faults, draw = self._faults, self._faults.random
        self._past.append(packet)
        if not (packet and faults.strikes()):
            return [packet]
        if self._may_be_oversized and draw.random() < _OVERSIZED_SHARE:
            return [bytes(2 * MAX_PACKET_BYTES + 1), packet]
        match draw.choices(list(_WEIGHTS), list(_WEIGHTS.values()))[0]:
            case "mangle":
                return [faults.mangle(packet)]
            case "repeat":
                return [packet] * draw.randint(2, 4)
            case "stale":
                return [draw.choice(self._past), packet]
            case "malformed":
                return [faults.malformed(), packet]
            case "late":
                due = time.monotonic() + draw.uniform(0, 2 * faults.timeout_s)
                heapq.heappush(self._late, (due, packet))
        return []

    def overdue(self) -> list[bytes]:
        packets = []
        while self._late and self._late[0][0] <= time.monotonic():
            packets.append(heapq.heappop(self._late)[1])
        return packets


class FaultyPort:
    """An instrument's port behind a bad line. Nothing passes until `silent_until`."""

    def __init__(self, port: Port, faults: LineFaults) -> None:
        self._port, self._faults = port, faults
        self._in, self._out = _Direction(faults, False), _Direction(faults, True)
        self.byte_s, self.heard_at, self.trouble = port.byte_s, port.heard_at, port.trouble
        self.address = port.address
        self.silent_until = 0.0

    def waitables(self) -> list[Waitable]:
        return self._port.waitables()

    def send(self, packet: bytes) -> None:
        if flaw := self._faults.flaw:
            packet = rewritten(packet, lambda keys: keys["type"] == "frame" and keys.update(flaw))
        self._pass_on(self._out.spoil(packet))

    def receive(self) -> list[bytes]:
        self._pass_on(self._out.overdue())
        packets = [each for packet in self._port.receive() for each in self._in.spoil(packet)]
        return [] if time.monotonic() < self.silent_until else packets + self._in.overdue()

    def reset(self) -> None:
        self._port.reset()

    def close(self) -> None:
        self._port.close()

    def _pass_on(self, packets: list[bytes]) -> None:
        if time.monotonic() >= self.silent_until:
            for packet in packets:
                self._port.send(packet)
