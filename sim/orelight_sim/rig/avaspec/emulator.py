"""The rig's emulated AvaSpec: a rack of units on the stand-in for USB, with USB's faults."""

import select
import shutil
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from orelight.errors import OrelightError
from orelight_flight.links.avaspec.messages import LATENCY_NS, REFUSALS
from orelight_flight.links.interface import Counts
from orelight_flight.serve import Spectrometer
from orelight_sim.rig.avaspec.firmware import FULL_SCALE_COUNTS, SHORTEST_INTEGRATION_MS, Firmware
from orelight_sim.rig.avaspec.rack import Rack, units_for
from orelight_sim.rig.avaspec.usb_bus import Plug
from orelight_sim.rig.line_faults import LineFaults


class AvaSpecEmulator:
    """USB checks and numbers its own packets, so no bit flips and no command arrives twice."""

    def __init__(self, spectrometer: Spectrometer, folder: Path, faults: LineFaults) -> None:
        assert spectrometer.fire and spectrometer.dark
        units = units_for(np.asarray(spectrometer.wavelength_nm))
        self.rack = Rack(units, spectrometer.fire, spectrometer.dark)
        self._faults, self._bus = faults, folder / "usb"
        shutil.rmtree(self._bus, ignore_errors=True)  # the plugs of an emulator that was killed
        self._bus.mkdir()
        self._plugs = {unit: Plug(self._bus) for unit in units}
        self._out_until = 0.0
        acquisition = spectrometer.acquisition
        delay_ns = LATENCY_NS if acquisition.delay_ns is None else acquisition.delay_ns
        self.link_table: dict[str, object] = {
            "kind": "avaspec",
            "serials": [unit.serial for unit in units],
            "integration_ms": max((acquisition.gate_ns or 0) / 1e6, SHORTEST_INTEGRATION_MS),
            "integration_delay_us": max(delay_ns - LATENCY_NS, 0) / 1000,
            "laser_delay_us": max(LATENCY_NS - delay_ns, 0) / 1000,
            "laser_width_us": 10,
        }

    def poll(self, timeout_s: float) -> None:
        if time.monotonic() < self._out_until:  # commands wait, and are obeyed late
            time.sleep(timeout_s)
            return
        self._plugs = self._plugs or {unit: Plug(self._bus) for unit in self.rack.units}
        select.select(list(self._plugs.values()), [], [], timeout_s)
        for unit, plug in self._plugs.items():
            for message in plug.receive():
                self._deliver(unit, message)
        self.rack.run()
        for unit, plug in self._plugs.items():
            while unit.outbox and plug.claimed and time.monotonic() >= self._out_until:
                plug.send(self._spoil(unit.outbox.popleft()))

    def suffer(self, outage: str) -> None:
        """Units that are unplugged keep their own power, and so their laser width."""
        duration_s = self._faults.timeout_s * (0.3 if outage == "restart" else 1.5)
        self._out_until = time.monotonic() + duration_s
        if outage != "silence":
            self.close()
        if outage == "restart":
            for unit in self.rack.units:
                unit.restart()

    def close(self) -> None:
        while self._plugs:
            self._plugs.popitem()[1].unplug()

    def _strikes(self) -> bool:
        """A fault in any unit spoils the shot, so the fault rate is divided among them."""
        return self._faults.strikes() and self._faults.random.random() < 1 / len(self.rack.units)

    def _deliver(self, unit: Firmware, message: bytes) -> None:
        draw = self._faults.random
        match draw.choice(["ignore", "refuse", "fail"]) if self._strikes() else None:
            case None:
                unit.obey(message)
            case "refuse":
                unit.refuse(draw.choice(REFUSALS))
            case "fail":
                unit.fail()

    def _spoil(self, message: bytes) -> bytes:
        if not self._strikes():
            return message
        return self._faults.random.choice([b"", message * 2, message[: len(message) // 2]])


def check_counts(blocks: Iterable[Counts]) -> None:
    """Refuse frames that the emulator's 16-bit converter would change beyond rounding."""
    extremes = np.array([(block.min(), block.max()) for block in blocks])
    low, high = extremes.min(), extremes.max()
    if not -0.5 <= low <= high <= FULL_SCALE_COUNTS + 0.5:
        raise OrelightError(
            f"an AvaSpec sends counts from 0 to {FULL_SCALE_COUNTS:,}, and these frames run from "
            f"{low:,.0f} to {high:,.0f}. Replay them with --link zmq or --link serial"
        )
