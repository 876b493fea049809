"""A traverse over simulated specimens of the classes that a model knows."""

from dataclasses import dataclass

import numpy as np

from orelight.acquisition import Acquisition
from orelight.arrays import Floats
from orelight.errors import OrelightError
from orelight.model import Model
from orelight_ground.hil.traverse import Stop, Traverse
from orelight_ground.library import fold_label
from orelight_sim.imitation import instrument_like
from orelight_sim.simulator import Simulator
from orelight_sim.targets import Specimen, load_targets


@dataclass
class Simulated:
    """The simulator as a rig's source. A target is a `Specimen`."""

    simulator: Simulator

    @property
    def wavelength_nm(self) -> Floats:
        return self.simulator.instrument.wavelength_nm

    @property
    def acquisition(self) -> Acquisition:
        return self.simulator.instrument.acquisition

    def aim(self, target: Specimen) -> None:
        self.simulator.aim(target)

    def fire(self) -> Floats:
        return self.simulator.fire()

    def dark(self) -> Floats:
        return self.simulator.dark()

    def move(self) -> bool:
        self.simulator.move()
        return True


def simulated_traverse(model: Model, seed: int) -> Traverse:
    """One specimen of each class, in a shuffled order."""
    rng, targets = np.random.default_rng(seed), load_targets("minerals")
    known = [label for label in model.classes if fold_label(label) in targets.names]
    if not known:
        raise OrelightError(
            "the simulator knows none of this model's classes. Serve spectra with --replay LIBRARY"
        )
    stops = [Stop(n, targets.specimen(fold_label(n), rng)) for n in rng.permutation(known).tolist()]
    return Traverse(Simulated(Simulator(instrument_like(model.wavelength_nm), seed)), stops)
