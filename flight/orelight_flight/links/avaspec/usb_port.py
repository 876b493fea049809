"""AvaSpec units on USB, through pyusb."""

import errno
import socket
import threading
import time
from array import array
from contextlib import suppress
from importlib.util import find_spec
from typing import Protocol

from orelight.errors import OrelightError
from orelight_flight.links.avaspec.messages import Splitter
from orelight_flight.links.interface import Waitable

VENDOR = 0x1992
PHILIPS = 0x0471  # some ULS3648 units have this vendor id, as do all of Philips's own devices
AS5216, MINI = 0x0667, 0x0668
TO_DEVICE, FROM_DEVICE = 0x02, 0x86

_UNSUPPORTED = {
    0x0666: "it is of the generation before USB2, which has another command set",
    0x0669: "it seems to be an EVO, whose replies are not known well enough to fire a laser",
}
_READ_MS = 100  # also the longest that a closed port keeps hold of its device
_WRITE_MS = 250
_READ_BYTES = 1 << 16  # a whole number of USB packets, or a read could overflow


class Device(Protocol):
    """The part of pyusb's `Device` that is used. Its errors are OSErrors."""

    bus: int
    address: int
    idVendor: int
    idProduct: int

    def set_configuration(self) -> None: ...
    def write(self, endpoint: int, data: bytes, timeout: int) -> int: ...
    def read(self, endpoint: int, buffer: "array[int]", timeout: int) -> int: ...
    def finalize(self) -> None: ...


def attached() -> list[Device]:
    """Every Avantes device on the bus. None of them is opened."""
    try:
        import usb.core
    except ImportError:
        if find_spec("usb"):  # it is installed, so the extra is not what is missing
            raise
        raise OrelightError(
            'an AvaSpec on USB needs the "usb" extra. In the checkout, run: pip install ".[usb]"'
        ) from None
    try:
        return list(usb.core.find(find_all=True, custom_match=_is_avaspec))
    except usb.core.NoBackendError:
        raise OrelightError(
            "libusb is missing, or can reach no USB bus. On Debian: apt install libusb-1.0-0"
        ) from None


def _is_avaspec(device: Device) -> bool:
    return device.idVendor == VENDOR or (device.idVendor, device.idProduct) == (PHILIPS, AS5216)


class UsbPort:
    """A `Port` to one unit. It never reopens, and never sends a message twice.

    pyusb can only block, so a thread reads, and passes the bytes on through a socket that the
    daemon's loop can wait for.
    """

    byte_s = 0.0

    def __init__(self, device: Device) -> None:
        self.address = f"USB {device.bus}.{device.address}"
        self.heard_at = 0.0
        self.trouble: str | None = None
        self._device = device
        self._splitter = Splitter()
        self._incoming: socket.socket | None = None
        self._closed = threading.Event()
        if device.idProduct not in (AS5216, MINI):
            self._fail(_UNSUPPORTED.get(device.idProduct, f"unknown product {device.idProduct:#x}"))
            return
        try:
            device.set_configuration()
        except (OSError, NotImplementedError) as error:  # the latter is Windows without WinUSB
            self._fail(error)
            device.finalize()
            return
        self._incoming, outgoing = socket.socketpair()
        self._incoming.setblocking(False)
        threading.Thread(target=self._read, args=(outgoing,), name=self.address).start()

    def waitables(self) -> list[Waitable]:
        return [self._incoming.fileno()] if self._incoming else []

    def send(self, packet: bytes) -> None:
        """After a failed write the unit may hold part of a message, so nothing may follow it."""
        if self.trouble is None:
            try:
                if self._device.write(TO_DEVICE, packet, _WRITE_MS) != len(packet):
                    self._fail("a write was cut short")
            except OSError as error:
                self._fail(error)

    def receive(self) -> list[bytes]:
        with suppress(BlockingIOError):
            if self._incoming and (data := self._incoming.recv(_READ_BYTES)):
                self.heard_at = time.monotonic()
                return self._splitter.feed(data)
        return []

    def reset(self) -> None:
        self._splitter = Splitter()

    def close(self) -> None:
        self._fail("closed")
        self._closed.set()
        if self._incoming:
            self._incoming.close()
            self._incoming = None

    def _read(self, outgoing: socket.socket) -> None:
        buffer = array("B", bytes(_READ_BYTES))
        with outgoing:  # closing it wakes the loop
            while not self._closed.is_set():
                try:
                    size = self._device.read(FROM_DEVICE, buffer, _READ_MS)
                    outgoing.sendall(memoryview(buffer)[:size])
                except OSError as error:
                    if error.errno != errno.ETIMEDOUT:
                        self._fail(error)
                        break
        self._closed.wait()  # so that the handle cannot go from under a write
        with suppress(OSError):
            self._device.finalize()

    def _fail(self, cause: Exception | str) -> None:
        text = getattr(cause, "strerror", None) or cause
        if getattr(cause, "errno", None) == errno.EACCES:
            text = "access is denied. The kit's udev rule gives it to the group orelight"
        self.trouble = self.trouble or f"{self.address}: {text}"
