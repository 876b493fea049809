"""The daemon's end of a ZeroMQ link without keys, on a plain socket that `zmtp` can bound."""

import socket
import time
from contextlib import suppress

from orelight_flight import zmtp
from orelight_flight.addresses import secure_folder
from orelight_flight.links.interface import Waitable
from orelight_flight.links.wire import MAX_PACKET_BYTES
from orelight_flight.sockets import MAX_PARTS

_RETRY_S = 0.05
_CONNECT_S = 0.1  # on one machine, a connection is made or refused at once
_READ_BYTES = 1 << 18


class LocalPort:
    """A DEALER to its peer. Until it is connected, it holds the latest packet only."""

    byte_s = 0.0
    heard_at = 0.0
    trouble: str | None = None

    def __init__(self, address: str) -> None:
        secure_folder(address)
        self.address = address
        self._socket: socket.socket | None = None
        self._waiting = b""
        self._connect()

    def waitables(self) -> list[Waitable]:
        return [self._socket.fileno()] if self._socket else []

    def send(self, packet: bytes) -> None:
        if self._socket and self._decoder.ready:
            self._write(zmtp.encode([packet]))
        else:
            self._waiting = packet

    def receive(self) -> list[bytes]:
        if self._socket is None:
            if time.monotonic() >= self._retry_at:
                self._connect()
            return []
        try:
            data = self._socket.recv(_READ_BYTES)
            messages = self._decoder.feed(data)
        except BlockingIOError:
            return []
        except (OSError, zmtp.Breach):
            data, messages = b"", []
        if not data:
            self.close()
        elif self._decoder.ready:
            pong, waiting = self._decoder.pong, self._waiting
            self._decoder.pong = self._waiting = b""
            self._write(pong + (waiting and zmtp.encode([waiting])))
        return [parts[-1] for parts in messages]

    def reset(self) -> None:
        self.close()
        self._waiting = b""
        self._connect()

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket, self._retry_at = None, time.monotonic() + _RETRY_S

    def _connect(self) -> None:
        self._decoder = zmtp.Decoder(MAX_PACKET_BYTES, MAX_PARTS)
        scheme, _, place = self.address.partition("://")
        try:
            if scheme == "ipc":
                self._socket = socket.socket(socket.AF_UNIX)
                self._socket.settimeout(_CONNECT_S)
                self._socket.connect("\0" + place[1:] if place.startswith("@") else place)
            else:
                host, _, port = place.replace("localhost", "127.0.0.1").rpartition(":")
                self._socket = socket.create_connection((host.strip("[]"), int(port)), _CONNECT_S)
                self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            self._socket.setblocking(False)
        except OSError:
            self.close()
        self._write(zmtp.opening(b"DEALER"))

    def _write(self, data: bytes) -> None:
        """Packets are small, so a peer that has no room for one has stopped reading."""
        if self._socket and data:
            with suppress(OSError):
                if self._socket.send(data) == len(data):
                    return
            self.close()
