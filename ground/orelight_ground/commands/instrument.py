"""`orelight instrument`"""

from contextlib import closing
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from orelight.errors import OrelightError
from orelight_flight.addresses import INSTRUMENT_ADDRESS
from orelight_ground.commands.options import FileOptions
from orelight_ground.text.terminal import note


def command(
    *,
    simulate: str | None = None,
    replay: Path | None = None,
    watch: Path | None = None,
    target: str | None = None,
    address: str = INSTRUMENT_ADDRESS,
    keys: Path | None = None,
    baud: Annotated[int, Parameter(validator=validators.Number(gte=1200))] = 921_600,
    settle: Annotated[float, Parameter(validator=validators.Number(gte=0))] = 1.0,
    seed: int = 0,
    files: FileOptions = FileOptions(),
) -> None:
    """Serve frames to a daemon, as a spectrometer would, until Ctrl-C.

    Args:
        simulate: Simulate the spectrometer and the minerals of this model.
        replay: Serve this library's frames.
        watch: Send each file saved in this folder as one target, to a daemon that only listens.
        target: The class to simulate or replay. Each pause of a second turns to a new spot on it.
        address: A ZeroMQ address to listen on, or a serial device.
        keys: The folder of CURVE keys, for an address beyond this machine.
        baud: For a serial device.
        settle: Seconds for which a watched file must not have changed.
        seed: For the simulator.
    """
    if sum(choice is not None for choice in (simulate, replay, watch)) != 1:
        raise OrelightError("give one of --simulate MODEL, --replay LIBRARY and --watch FOLDER")

    from orelight import load
    from orelight_flight.serve import open_port
    from orelight_ground.hil.simulation import simulated_traverse
    from orelight_ground.hil.stand_ins import serve_folder, serve_traverse
    from orelight_ground.hil.traverse import replay_traverse
    from orelight_ground.library import load_library

    with closing(open_port(address, keys, baud)) as port:
        note(f"serving on {port.address}")
        if watch:
            serve_folder(watch, settle, port, note, files.reading())
        elif replay:
            serve_traverse(
                replay_traverse(load_library(replay, reading=files.reading())), target, port, note
            )
        else:
            serve_traverse(simulated_traverse(load(str(simulate)), seed), target, port, note)
