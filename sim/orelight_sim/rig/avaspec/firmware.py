"""One emulated AS5216 board: messages in, messages out.

Where the real board's behaviour is not known, this takes the choice that is harder on the host.
"""

import struct
import time
from collections import deque
from collections.abc import Sequence

import numpy as np

from orelight_flight.links.avaspec import messages
from orelight_flight.links.avaspec.messages import REPLY, Id, Malformed, Measurement
from orelight_flight.links.interface import Counts

FULL_SCALE_COUNTS = 0xFFFF
SHORTEST_INTEGRATION_MS = 1.05

_AS_REPLY, _UNPROMPTED = 0x01, 0x21
_ILX554 = 3  # the sensor of the AvaSpec-2048-USB2
_CONFIGURATION_BYTES = 63_484
_PAYLOAD_BYTES = {
    Id.PREPARE: messages.MEASUREMENT.size,
    Id.START: messages.SCANS.size,
    Id.SET_SYNC: 1,
}


class _Refusal(Exception):
    """Its argument is one of `messages.REFUSALS`."""


class Firmware:
    """`outbox` is what the host has yet to read. Like a real board's, it outlasts the host."""

    def __init__(
        self, serial: str, coefficients: Sequence[float], pixels: int, dark_pixels: int = 18
    ) -> None:
        self.serial, self.pixels, self.sensor = serial, pixels, _ILX554
        self._coefficients, self._dark_pixels = coefficients, dark_pixels
        self.outbox: deque[bytes] = deque()
        self.restart()

    def restart(self) -> None:
        self.measurement: Measurement | None = None
        self.scans_left = 0  # negative is endless
        self.triggered = self.drives_sync = False
        self._unacknowledged = 0
        self.outbox.clear()

    def obey(self, data: bytes) -> None:
        try:
            id, payload = messages.decode(data)
            if len(payload) != _PAYLOAD_BYTES.get(Id(id), 0):
                raise Malformed
            if id == Id.ACKNOWLEDGE:
                self._unacknowledged = max(self._unacknowledged - 1, 0)
            else:
                answer = self._answer(id, payload)
                self.outbox.append(messages.encode(id + REPLY, answer, _AS_REPLY))
        except Malformed:
            self.refuse("bad size")
        except ValueError:
            self.refuse("bad command")
        except _Refusal as refusal:
            self.refuse(refusal.args[0])

    def refuse(self, cause: str) -> None:
        code = messages.REFUSALS.index(cause)
        self.outbox.append(messages.encode(Id.REFUSED, bytes([code]), _AS_REPLY))

    def fail(self) -> None:
        self.scans_left = 0
        self.outbox.append(messages.encode(Id.FAILED, kind=_UNPROMPTED))

    def scan(self, light: Counts) -> None:
        """End an integration cycle, in which each of the sensor's pixels gathered `light`."""
        assert self.measurement and self.scans_left
        self.scans_left -= 1
        self._unacknowledged += 1
        wanted = light[self.measurement.first_pixel : self.measurement.last_pixel + 1]
        values = np.r_[np.full(self._dark_pixels, light.min()), wanted]
        counts = np.clip(np.rint(values), 0, FULL_SCALE_COUNTS).astype(">u2")
        ticks = messages.TICKS.pack(int(1e5 * time.monotonic()) % 2**32)
        self.outbox.append(messages.encode(Id.SCAN, ticks + counts.tobytes(), _UNPROMPTED))

    def _answer(self, id: int, payload: bytes) -> bytes:
        if id == Id.STOP:
            self.scans_left = self._unacknowledged = 0
        elif self.scans_left:
            raise _Refusal("measurement in progress")
        elif id == Id.IDENTIFY:
            return messages.IDENTITY.pack(self.serial.encode(), b"Orelight's emulator")
        elif id == Id.READ_CONFIGURATION:
            calibration = messages.CALIBRATION.pack(self.sensor, self.pixels, *self._coefficients)
            sized = struct.pack(">H", _CONFIGURATION_BYTES) + calibration[2:]
            return sized.ljust(_CONFIGURATION_BYTES, b"\0")
        elif id == Id.SET_SYNC:
            self.drives_sync = bool(payload[0])
        elif id == Id.PREPARE:
            self._prepare(Measurement(*messages.MEASUREMENT.unpack(payload)))
        elif id == Id.START:
            self._start(*messages.SCANS.unpack(payload))
        else:
            raise _Refusal("bad command")
        return b""

    def _prepare(self, measurement: Measurement) -> None:
        """A refusal leaves the earlier settings in force, laser width and all."""
        if not measurement.first_pixel <= measurement.last_pixel < self.pixels:
            raise _Refusal("bad pixel range")
        if not SHORTEST_INTEGRATION_MS <= round(measurement.integration_ms, 4) <= 600_000:
            raise _Refusal("bad integration time")
        if measurement.laser_width_cycles > messages.MAX_LASER_WIDTH_CYCLES:
            raise _Refusal("bad parameter")
        if measurement.averages != 1 or measurement.scans_to_ram:
            raise _Refusal("unsupported operation")
        self.measurement = measurement

    def _start(self, scans: int) -> None:
        if self.measurement is None:
            raise _Refusal("wrong state")
        if self._unacknowledged:
            raise _Refusal("no free buffer")
        self.scans_left, self.triggered = scans, not self.measurement.hardware_trigger
