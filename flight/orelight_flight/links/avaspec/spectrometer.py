"""The command sequences that connect to the units, take a scan and stop them.

Each procedure is a generator. It yields the time at which to resume it if nothing is heard first,
and raises `Fault` at the first thing that is amiss. Nothing here is ever tried a second time.
"""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from orelight.acquisition import Acquisition
from orelight.arrays import Floats, Ints
from orelight.axis.channels import ascending_pixels
from orelight_flight.links.avaspec import messages
from orelight_flight.links.avaspec.messages import REPLY, Id, Measurement
from orelight_flight.links.avaspec.unit import Fault, Unit
from orelight_flight.links.interface import Counts

T = TypeVar("T")
Procedure = Generator[float, None, T]

_ONE_SCAN = messages.SCANS.pack(1)
_PIXELS_OF_ANY_SENSOR = 64
_LONGEST_SCAN_BYTES = 2 * (messages.MAX_PIXELS + messages.MAX_DARK_PIXELS)
_QUIET_S = 0.05


@dataclass(frozen=True)
class Setup:
    """serials: the units to use, master first. None takes each port's unit, in order.
    external_trigger: the master waits for its trigger pin, and the laser is fired from outside.
    """

    integration_ms: float
    integration_delay_cycles: int
    timeout_s: float
    serials: Sequence[str] | None = None
    external_trigger: bool = False
    subtract_dark_pixels: bool = False
    laser_delay_cycles: int = 0
    laser_width_cycles: int = 0

    def delay_ns(self, latency_ns: int = messages.LATENCY_NS) -> float:
        """From the laser pulse to the start of the exposure. Negative if the pulse comes later."""
        cycles = self.integration_delay_cycles - self.laser_delay_cycles
        return round(latency_ns + 1000 * cycles / messages.CYCLES_A_US, 1)


class UnitGroup:
    """The units of one connection, the master first. `clock` gives monotonic seconds."""

    def __init__(self, units: list[Unit], setup: Setup, clock: Callable[[], float]) -> None:
        self.units, self._setup, self._clock = units, setup, clock
        self.wavelength_nm: Floats = np.empty(0)
        self.acquisition = Acquisition()
        self._kept: Ints = np.empty(0, np.intp)

    def connect(self, unopened: Sequence[str]) -> Procedure[None]:
        """`unopened` says why other devices could not be opened, in case one is missed."""
        yield from self._stop_and_drain()
        yield from self._ask(self.units, Id.STOP)
        yield from self._prepare(self.units)
        identities = yield from self._ask(self.units, Id.IDENTIFY)
        for unit, identity in zip(self.units, identities, strict=True):
            with unit.decoding():
                unit.name = messages.read_serial_number(identity)
        self._choose(unopened)
        configurations = yield from self._ask(self.units, Id.READ_CONFIGURATION)
        for unit, configuration in zip(self.units, configurations, strict=True):
            with unit.decoding():
                unit.wavelength_nm = messages.read_axis(configuration)
        self.acquisition = Acquisition(
            delay_ns=self._setup.delay_ns(messages.read_latency_ns(configurations[0])),
            gate_ns=round(1e6 * self._setup.integration_ms),
            accumulations=1,
        )
        joined_nm = np.concatenate([unit.wavelength_nm for unit in self.units])
        self._kept = ascending_pixels(joined_nm)
        self.wavelength_nm = joined_nm[self._kept]
        yield from self.settle()

    def settle(self) -> Procedure[None]:
        """Leave each unit stopped and prepared with no laser width, even one that has restarted."""
        yield from self._ask(self.units, Id.STOP)
        if len(self.units) > 1:
            yield from self._ask(self.units, Id.SET_SYNC, lambda u: bytes([u is self.units[0]]))
        yield from self._prepare(self.units)

    def has_spoken(self) -> bool:
        return any(unit.has_spoken() for unit in self.units)

    def start_followers(self) -> Procedure[None]:
        """They scan when the master does."""
        yield from self._ask(self.units[1:], Id.START, lambda _: _ONE_SCAN)

    def prepare_master(self, *, fire: bool) -> Procedure[None]:
        """The only place where a laser width is ever sent."""
        measurement = self._measurement(self.units[0])
        if fire:
            measurement = replace(
                measurement,
                laser_delay_cycles=self._setup.laser_delay_cycles,
                laser_width_cycles=self._setup.laser_width_cycles,
            )
        yield from self._ask(self.units[:1], Id.PREPARE, lambda _: measurement.pack())

    def start_master(self) -> Procedure[None]:
        for unit in self.units:
            unit.take(None)  # a scan from before the pulse must not pass for its frame
        yield from self._ask(self.units[:1], Id.START, lambda _: _ONE_SCAN)

    def receive(self) -> Procedure[Counts]:
        """One scan from each unit, acknowledged, and joined on `wavelength_nm`."""
        delay_s = self._setup.integration_delay_cycles / messages.CYCLES_A_US / 1e6
        exposure_s = delay_s + self._setup.integration_ms / 1000
        payloads = yield from self._await(self.units, Id.SCAN, "scan", exposure_s)
        spectra = []
        for unit, payload in zip(self.units, payloads, strict=True):
            unit.send(Id.ACKNOWLEDGE)
            with unit.decoding():
                spectra.append(self._spectrum(messages.read_scan(payload, len(unit.wavelength_nm))))
        counts: Counts = np.concatenate(spectra)[self._kept]
        return counts

    def close(self) -> None:
        """Stop every unit and take its laser width away, if it still responds."""
        for unit in self.units:
            unit.port.send(messages.encode(Id.STOP))
            unit.port.send(messages.encode(Id.PREPARE, self._measurement(unit).pack()))
            unit.port.close()

    def _stop_and_drain(self) -> Procedure[None]:
        """An earlier connection may have left a scan running, and replies unread."""
        for unit in self.units:
            unit.send(Id.STOP)
        give_up_at = self._deadline(messages.MAX_MESSAGE_BYTES)
        heard, quiet_at = None, 0.0
        while True:
            for unit in self.units:
                unit.discard()
            if heard != (heard := [unit.port.heard_at for unit in self.units]):
                quiet_at = self._clock() + _QUIET_S
            if self._clock() >= quiet_at:
                break
            if self._clock() >= give_up_at:
                raise Fault("a unit keeps sending after Stop. Is it an AvaSpec?")
            yield quiet_at
        for unit in self.units:
            unit.port.reset()

    def _choose(self, unopened: Sequence[str]) -> None:
        if (wanted := self._setup.serials) is None:
            return
        found = {unit.name: unit for unit in self.units}
        if not wanted:
            raise Fault(f"list the units in link.serials, master first. Found: {', '.join(found)}")
        if missing := [serial for serial in wanted if serial not in found]:
            seen = "; ".join([", ".join(found), *unopened])
            raise Fault(f"there is no AvaSpec {', '.join(missing)}. Found: {seen}")
        chosen = [found[serial] for serial in wanted]
        for unit in self.units:
            if unit not in chosen:
                unit.port.close()
        self.units = chosen

    def _measurement(self, unit: Unit) -> Measurement:
        follows = unit is not self.units[0]
        return Measurement(
            first_pixel=0,
            last_pixel=(len(unit.wavelength_nm) or _PIXELS_OF_ANY_SENSOR) - 1,
            integration_ms=self._setup.integration_ms,
            integration_delay_cycles=self._setup.integration_delay_cycles,
            hardware_trigger=follows or self._setup.external_trigger,
            trigger_from_sync=follows,
        )

    def _spectrum(self, scan: messages.Scan) -> Counts:
        if not (self._setup.subtract_dark_pixels and len(scan.dark)):
            return scan.counts
        # The median needs no table of which of a sensor's masked pixels can be trusted.
        return scan.counts - np.float32(np.median(scan.dark))

    def _prepare(self, units: list[Unit]) -> Procedure[None]:
        yield from self._ask(units, Id.PREPARE, lambda unit: self._measurement(unit).pack())

    def _ask(
        self, units: list[Unit], id: Id, payload: Callable[[Unit], bytes] = lambda _: b""
    ) -> Procedure[list[bytes]]:
        for unit in units:
            unit.send(id, payload(unit))
        what = f"answer to {id.name.replace('_', ' ').capitalize()}"
        return (yield from self._await(units, id + REPLY, what))

    def _await(
        self, units: list[Unit], id: int, what: str, extra_s: float = 0
    ) -> Procedure[list[bytes]]:
        is_long = id == Id.READ_CONFIGURATION + REPLY
        give_up_at = self._deadline(messages.MAX_MESSAGE_BYTES if is_long else _LONGEST_SCAN_BYTES)
        payloads: dict[Unit, bytes | None] = dict.fromkeys(units)
        while True:
            for unit in self.units:
                if unit in payloads and payloads[unit] is None:
                    payloads[unit] = unit.take(id, after_stop=id == Id.STOP + REPLY)
                else:
                    unit.has_spoken()  # or its input would keep waking the loop
            if not (silent := [unit.name for unit in units if payloads[unit] is None]):
                return [payloads[unit] or b"" for unit in units]
            if self._clock() >= give_up_at + extra_s:
                raise Fault(f"there is no {what} from {', '.join(silent)}")
            yield give_up_at + extra_s

    def _deadline(self, size: int) -> float:
        """Beyond the timeout, allow for that many bytes to cross a slow line, each doubled."""
        return self._clock() + self._setup.timeout_s + 2 * size * self.units[0].port.byte_s
