"""Instruments made of files or a traverse, for a daemon that the user runs."""

import math
import time
from collections.abc import Callable
from itertools import cycle
from pathlib import Path
from typing import NoReturn

import numpy as np

from orelight.errors import OrelightError
from orelight.verdict import fold_label
from orelight_flight.links.interface import Counts
from orelight_flight.links.ports import Port
from orelight_flight.serve import Server, Spectrometer
from orelight_ground.hil.traverse import Stop, Traverse
from orelight_ground.hil.watched_folder import WatchedFolder
from orelight_ground.readers import Reading

_PAUSE_S = 1.0  # the silence that tells one spot from the next
_SCAN_S = 0.2
_FRAME_GAP_S = 0.005  # a daemon that only listens cannot ask for a slower pace

Notice = Callable[[str], None]


def serve_traverse(traverse: Traverse, label: str | None, port: Port, notice: Notice) -> NoReturn:
    """Fire on request at one class, by default the first. Each pause turns to a new spot.

    The protocol does not say where a target ends, so a change of class could mix two in one.
    """
    by_class: dict[str, list[Stop]] = {}
    for stop in traverse.stops:
        label = label or stop.truth
        kept = by_class.setdefault(fold_label(stop.truth), [])
        if fold_label(stop.truth) == fold_label(label):
            kept.append(stop)
    if not (chosen := by_class.get(fold_label(label or ""))):
        raise OrelightError(f"there is no {label!r} to fire at. Choose from {', '.join(by_class)}")
    source, stops, fired_at = traverse.source, cycle(chosen), math.inf
    source.aim(next(stops).target)
    notice(f"aimed at {chosen[0].truth}")

    def fire() -> Counts:
        nonlocal fired_at
        if time.monotonic() - fired_at >= _PAUSE_S and not source.move():
            source.aim(next(stops).target)
        fired_at = time.monotonic()
        return source.fire()

    spectrometer = Spectrometer(
        source.wavelength_nm, fire, source.dark, source.acquisition, "stand-in"
    )
    with Server(spectrometer, port) as server:
        while True:
            server.poll(0.5)


def serve_folder(
    folder: Path, settle_s: float, port: Port, notice: Notice, reading: Reading
) -> NoReturn:
    """Offer each new file as one target. The latest file says what the wavelengths are."""
    watched = WatchedFolder(folder, settle_s, notice, reading)
    notice(f"watching {folder}")
    spectrometer = Spectrometer(watched.wavelength_nm, name=f"folder {folder.name}")
    server = Server(spectrometer, port) if len(watched.wavelength_nm) else None
    while True:
        for path, spectra in watched.poll(time.monotonic()):
            if server is None or not np.array_equal(
                spectra.wavelength_nm, spectrometer.wavelength_nm
            ):
                spectrometer = Spectrometer(spectra.wavelength_nm, name=spectrometer.name)
                server = Server(spectrometer, port)
            spectrometer.acquisition = spectra.acquisition
            for number, counts in enumerate(spectra.counts, 1):
                _deliver(server, counts, path.name, number == len(spectra.counts), notice)
            notice(f"sent {path.name}")
        if server is None:
            time.sleep(_SCAN_S)
        else:
            server.poll(_SCAN_S)


def _deliver(server: Server, counts: Counts, name: str, last: bool, notice: Notice) -> None:
    complain_at = time.monotonic() + 3
    while not server.offer(counts, name, last):
        server.poll(_SCAN_S)
        if time.monotonic() > complain_at:
            complain_at += 60
            notice(f"{name} is waiting for a daemon with link.listen_only = true")
    time.sleep(_FRAME_GAP_S)
