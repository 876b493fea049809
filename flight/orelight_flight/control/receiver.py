"""Acts on what the link reports: frames, faults, and an instrument that comes or goes."""

from dataclasses import dataclass

import numpy as np

from orelight.errors import AxisError
from orelight_flight.control.connection import Connection
from orelight_flight.control.executive import LINK_LOST, Executive
from orelight_flight.control.listener import Listener
from orelight_flight.control.publisher import Publisher, printable
from orelight_flight.control.sequencer import Sequencer
from orelight_flight.events import EventCode
from orelight_flight.laser.arming import Laser
from orelight_flight.links.interface import (
    Captured,
    Connected,
    Disconnected,
    Faulted,
    Link,
    LinkEvent,
    Lost,
    PulsesChanged,
)
from orelight_flight.state.settings import Settings


@dataclass
class Receiver:
    _link: Link
    _connection: Connection
    _executive: Executive
    _listener: Listener | None  # only in listen-only mode
    _sequencer: Sequencer
    _laser: Laser
    _settings: Settings
    _publisher: Publisher

    def take(self, event: LinkEvent, now: float) -> None:
        match event:
            case Connected():
                self._on_connected(event, now)
            case Disconnected():
                self._on_disconnected(event.reason, now)
            case PulsesChanged():
                self._laser.declare(event.pulses)
            case Faulted():
                if self._listener:
                    self._publisher.event(EventCode.FRAME_IGNORED, event.reason)
                self._executive.trip(printable(event.reason), now)
            case Lost():
                self._executive.on_lost(event, now)
            case Captured() if self._sequencer.in_flight:
                self._executive.on_captured(event, now)
            case Captured() if self._listener:
                if self._connection.trouble or not self._listener.hear(event, now):
                    self._link.decline()

    def _on_connected(self, instrument: Connected, now: float) -> None:
        try:
            instrument = self._connection.corrected(instrument)
        except AxisError as error:
            self._on_disconnected(str(error), now)
            return
        known = self._connection.instrument
        if known and not np.array_equal(known.wavelength_nm, instrument.wavelength_nm):
            self._on_other_instrument("the instrument came back with other wavelengths", now)
        elif known and known.name != instrument.name and self._laser.armed:
            self._on_other_instrument(f"{instrument.name} answered in place of {known.name}", now)
        self._connection.instrument, self._connection.trouble = instrument, None
        self._settings.use_axis(instrument.wavelength_nm)
        self._laser.declare(instrument.pulses)
        self._sequencer.link_up(now, self._laser.pulses)
        text = f"{instrument.name}, with {len(instrument.wavelength_nm):,} pixels"
        self._publisher.event(EventCode.LINK_UP, text)

    def _on_other_instrument(self, change: str, now: float) -> None:
        """The arming and the current task were meant for the former instrument, so both end."""
        if self._laser.armed:
            self._laser.trip(change)
        self._executive.interrupt(change, now)
        self._executive.advance(now)

    def _on_disconnected(self, reason: str, now: float) -> None:
        """Disarm, since whoever pulled the cable may be at the laser when the link comes back."""
        if reason != self._connection.trouble:
            self._publisher.event(EventCode.LINK_DOWN, reason)
        if self._laser.armed and not self._connection.trouble:
            self._executive.trip(f"{LINK_LOST}: {printable(reason)}", now)
        self._connection.trouble = reason
        self._sequencer.link_down(now)
