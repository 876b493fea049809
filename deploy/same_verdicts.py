"""Check that another build of `orelightd` gives this machine's verdicts on the same frames."""

import argparse
import math
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import orelight
from orelight.verdict import Verdict
from orelight_flight.client import Client
from orelight_flight.serve import Server, Spectrometer, open_port
from orelight_flight.telemetry import MoveRequest, Telemetry
from orelight_ground.hil.simulation import simulated_traverse

CONFIG = """
state = "state"
model = "{model}"
link = {{ kind = "zmq", address = "{address}", timeout_s = 60 }}
laser = {{ max_rate_hz = inf }}
commands = {{ address = "tcp://127.0.0.1:*" }}
"""
TOLERANCE = 1e-3  # of a probability: processors round sums of float32 differently


def verdicts(orelightd: list[str], model: str) -> Iterator[Verdict]:
    """The simulator runs here, so that both daemons get the very same counts."""
    traverse = simulated_traverse(orelight.load(model), seed=0)
    source, stop = traverse.source, threading.Event()
    spectrometer = Spectrometer(source.wavelength_nm, source.fire, None, source.acquisition)
    port = open_port("tcp://127.0.0.1:*")

    def serve() -> None:
        with Server(spectrometer, port) as server:
            while not stop.is_set():
                server.poll(0.05)

    def move(message: Telemetry) -> None:
        if isinstance(message, MoveRequest):
            client.answer_move(source.move())

    with ExitStack() as stack:
        threading.Thread(target=serve).start()
        stack.callback(stop.set)
        config = Path(stack.enter_context(tempfile.TemporaryDirectory()), "orelightd.toml")
        config.write_text(CONFIG.format(model=model, address=port.address))
        command = [*orelightd, str(config)]
        subprocess.run([*command, "--new-counter", "0"], check=True, stdout=subprocess.DEVNULL)
        events = stack.enter_context(config.with_name("events").open("w"))
        daemon = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=events, text=True)
        stack.enter_context(daemon)
        stack.callback(daemon.terminate)
        assert daemon.stdout
        if not (ready := daemon.stdout.readline()):
            sys.exit(f"error: {orelightd[0]} did not start:\n{Path(events.name).read_text()}")
        client = stack.enter_context(Client(ready.split()[-1], timeout_s=60))
        while client.status().link.trouble:
            time.sleep(0.05)
        client.arm()
        for number, target in enumerate(traverse.stops):
            source.aim(target.target)
            yield client.identify(f"target-{number}", move).verdict


def difference(ours: Verdict, theirs: Verdict) -> float:
    """The largest in a probability, or infinity if the verdicts differ in kind."""
    fields = "outcome", "label", "candidates", "shots"
    if any(getattr(ours, field) != getattr(theirs, field) for field in fields):
        print(f"here:  {ours}\nthere: {theirs}")
        return math.inf
    gaps = (abs(p - theirs.probabilities[name]) for name, p in ours.probabilities.items())
    return max(gaps, default=0.0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("orelightd")
    other = parser.parse_args().orelightd
    for model in ("minerals", "minerals-uv"):
        ours = list(verdicts([sys.executable, "-m", "orelight_flight"], model))
        theirs = list(verdicts([other], model))
        worst = max(difference(*pair) for pair in zip(ours, theirs, strict=True))
        if worst > TOLERANCE:
            sys.exit(f"error: {model} gives other verdicts there (difference {worst:.1e})")
        shots = sum(verdict.shots for verdict in ours)
        print(f"{model}: the same {len(ours)} verdicts from {shots} shots, to within {worst:.0e}")


if __name__ == "__main__":
    main()
