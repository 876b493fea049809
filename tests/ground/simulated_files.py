"""Simulated spectra as files, and what commands print about them."""

import json

import numpy as np

from orelight_sim.simulator import Artefacts, Simulator
from orelight_sim.spectrometer.instrument import load_instrument
from orelight_sim.targets.materials import load_targets

AVANTES = load_instrument("avantes")


def records(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def save_csv(path, what, axis_nm=AVANTES.wavelength_nm):
    simulator = Simulator(AVANTES, artefacts=Artefacts(dust=0, misfire=0))
    simulator.aim(load_targets().specimen(what, np.random.default_rng(0)))
    counts = np.mean([simulator.fire() for _ in range(10)], axis=0)
    np.savetxt(path, np.c_[axis_nm, counts], "%.4f", ",")
    return path
