"""An emulated instrument for each kind of link. Each speaks that link's real bytes."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal, Protocol

from orelight_flight.links.ports import Port, RouterPort
from orelight_flight.serve import Server, Spectrometer
from orelight_sim.rig import LinkKind
from orelight_sim.rig.avaspec.emulator import AvaSpecEmulator
from orelight_sim.rig.child import private_address
from orelight_sim.rig.line_faults import FaultyPort, LineFaults
from orelight_sim.rig.pseudo_terminal import Cable, CablePort

Outage = Literal["silence", "unplug", "restart"]


class Emulator(Protocol):
    """It calls `spectrometer.fire` once for each laser pulse that a real instrument would give."""

    link_table: dict[str, object]  # the [link] table of a daemon that is to reach it

    def poll(self, timeout_s: float) -> None:
        """Wait up to `timeout_s` for requests, and answer them."""

    def suffer(self, outage: Outage) -> None:
        """This may be called from within `fire`, and the frame of that shot is then lost."""


class PacketEmulator:
    """The same server that an acquisition PC runs, behind a line that may be bad."""

    def __init__(
        self,
        spectrometer: Spectrometer,
        port: Port,
        faults: LineFaults,
        link_table: dict[str, object],
        cable: Cable | None = None,
    ) -> None:
        self.link_table = link_table
        self._spectrometer, self._cable = spectrometer, cable
        self._port = FaultyPort(port, faults)
        self._server = Server(spectrometer, self._port)
        self._timeout_s = faults.timeout_s

    def poll(self, timeout_s: float) -> None:
        self._server.poll(timeout_s)

    def suffer(self, outage: Outage) -> None:
        duration_s = self._timeout_s * (0.3 if outage == "restart" else 1.5)
        self._port.silent_until = time.monotonic() + duration_s
        if outage == "restart":
            self._server = Server(self._spectrometer, self._port)
        elif outage == "unplug" and self._cable:
            self._cable.unplug(duration_s)


def _zmq(spectrometer: Spectrometer, folder: Path, faults: LineFaults) -> Emulator:
    port = RouterPort(private_address(folder, "instrument"), None)
    return PacketEmulator(spectrometer, port, faults, {"kind": "zmq", "address": port.address})


def _serial(spectrometer: Spectrometer, folder: Path, faults: LineFaults) -> Emulator:
    cable = Cable(folder / "serial", faults.noise)
    table = {"kind": "serial", "device": str(cable.device), "baud": 3_000_000}
    return PacketEmulator(spectrometer, CablePort(cable), faults, table, cable)


EMULATORS: dict[LinkKind, Callable[[Spectrometer, Path, LineFaults], Emulator]] = {
    "zmq": _zmq,
    "serial": _serial,
    "avaspec": AvaSpecEmulator,
}
