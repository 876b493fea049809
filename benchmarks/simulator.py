"""Simulated frames a second on one core, by process time.

python benchmarks/simulator.py
"""

from time import process_time

from threadpoolctl import threadpool_limits

from orelight_ground.text.terminal import table
from orelight_sim.library_plan import LibraryPlan
from orelight_sim.simulator import Artefacts
from orelight_sim.spectrometer.instrument import load_instrument
from orelight_sim.targets.materials import load_targets


def rate(name, **settings):
    plan = LibraryPlan(
        load_instrument(name), load_targets(), artefacts=Artefacts(misfire=0), **settings
    )
    start = process_time()
    frames = sum(1 for _ in plan.frames())
    return f"{frames / (process_time() - start):.0f}"


if __name__ == "__main__":
    with threadpool_limits(1):
        rows = [
            [name, rate(name, specimens=2, shots=20), rate(name, specimens=8, shots=1, vary=True)]
            for name in ("echelle", "avantes", "generic")
        ]
    table(["Instrument", "20 shots a specimen", "A new laboratory each shot"], rows)
