"""Publishes telemetry, and puts events in the log and on standard error."""

import sys
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec

from orelight_flight.events import EventCode, EventLimiter
from orelight_flight.log.writer import LogWriter
from orelight_flight.telemetry import Event, Telemetry, TelemetryPacket

_ENCODER = msgspec.msgpack.Encoder()


class Publisher:
    """Nothing here can fail or block: a full disk or a slow subscriber must not stop the loop."""

    def __init__(self, run: str, send: Callable[[bytes], object], log: LogWriter) -> None:
        self._run, self._send, self._log = run, send, log
        self._sequence = 0
        self._limiter = EventLimiter()

    def publish(self, message: Telemetry) -> None:
        self._sequence += 1
        self._send(_ENCODER.encode(TelemetryPacket(self._run, self._sequence, message)))

    def event(self, code: EventCode, text: str) -> None:
        held_back = self._limiter.admit(code, time.monotonic())
        if held_back is None:
            return
        text = "".join(c if c.isprintable() else " " for c in text)  # some is the instrument's
        event = Event(time.time_ns(), code.value, code.name.lower(), text, held_back)
        with suppress(OSError):
            self._log.write(event)
        self.publish(event)
        with suppress(OSError):
            print(f"{event.name}: {text}", file=sys.stderr, flush=True)
