"""A stand-in for USB between two processes, which needs no pyusb, kernel module or root.

Each unit listens on a loopback port. It is plugged in while a file of that name is in a folder.
"""

import errno
import os
import select
import socket
from array import array
from contextlib import suppress
from pathlib import Path

from orelight_flight.links.avaspec import usb_port
from orelight_flight.links.avaspec.messages import Splitter

_HOST = "127.0.0.1"


class Plug:
    """The unit's end. Like a claimed interface, it serves one host at a time."""

    def __init__(self, bus: Path) -> None:
        self._listener = socket.create_server((_HOST, 0))
        self._mark = bus / str(self._listener.getsockname()[1])
        self._host: socket.socket | None = None
        self._splitter = Splitter()
        self._mark.touch()

    @property
    def claimed(self) -> bool:
        return self._host is not None

    def fileno(self) -> int:
        return (self._host or self._listener).fileno()

    def receive(self) -> list[bytes]:
        if not select.select([self], [], [], 0)[0]:
            return []
        with suppress(OSError):
            if self._host is None:
                self._host, self._splitter = self._listener.accept()[0], Splitter()
                self._host.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                return []
            if data := self._host.recv(1 << 16):
                return self._splitter.feed(data)
        self._release()
        return []

    def send(self, data: bytes) -> None:
        with suppress(OSError):  # `receive` finds that the host has gone
            if self._host:
                self._host.sendall(data)

    def unplug(self) -> None:
        self._mark.unlink(missing_ok=True)
        self._release()
        self._listener.close()

    def _release(self) -> None:
        if self._host:
            self._host.close()
            self._host = None


class Device:
    """The host's end, with the methods and the errors of a pyusb device."""

    bus = 0
    idVendor, idProduct = usb_port.VENDOR, usb_port.AS5216

    def __init__(self, address: int) -> None:
        self.address = address
        self._socket: socket.socket | None = None

    def set_configuration(self) -> None:
        self._socket = socket.create_connection((_HOST, self.address))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def write(self, endpoint: int, data: bytes, timeout: int) -> int:
        assert self._socket and endpoint == usb_port.TO_DEVICE
        return self._socket.send(data)

    def read(self, endpoint: int, buffer: "array[int]", timeout: int) -> int:
        assert self._socket and endpoint == usb_port.FROM_DEVICE
        if not select.select([self._socket], [], [], timeout / 1000)[0]:
            raise OSError(errno.ETIMEDOUT, os.strerror(errno.ETIMEDOUT))
        if size := self._socket.recv_into(buffer):
            return size
        raise OSError(errno.ENODEV, os.strerror(errno.ENODEV))

    def finalize(self) -> None:
        if self._socket:
            self._socket.close()


def attached(bus: Path) -> list[usb_port.Device]:
    return [Device(int(mark.name)) for mark in sorted(bus.glob("*"))]


def replace_usb(folder: Path) -> None:
    """From now on this process sees that folder's emulated units, and no real one."""
    usb_port.attached = lambda: attached(folder / "usb")
