"""Where an emulated instrument's frames come from."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from orelight.acquisition import Acquisition
from orelight.arrays import Floats
from orelight_flight.links.interface import Counts


class Source(Protocol):
    """It is pickled once, and lives in the instrument's process."""

    @property
    def wavelength_nm(self) -> Floats: ...

    @property
    def acquisition(self) -> Acquisition: ...

    def aim(self, target: Any) -> None:
        """Turn to a new target, described by anything that can be pickled."""

    def fire(self) -> Counts:
        """The frame of one shot."""

    def dark(self) -> Counts:
        """A frame without the laser."""

    def move(self) -> bool:
        """Go to a new spot on the target, if there is one."""


@dataclass
class Replay:
    """A target is a stack of frames, served in order, and from the top again if they run out."""

    wavelength_nm: Floats
    acquisition: Acquisition

    def __post_init__(self) -> None:
        self.aim(np.zeros((1, len(self.wavelength_nm)), np.float32))

    def aim(self, target: Floats) -> None:
        self._frames, self._served = target, 0

    def fire(self) -> Counts:
        frame: Counts = self._frames[self._served % len(self._frames)]
        self._served += 1
        return frame

    def dark(self) -> Counts:
        """No dark frame was recorded, so a flat one at the level of the darker pixels stands in."""
        return np.full(len(self.wavelength_nm), np.nanquantile(self._frames[0], 0.05), np.float32)

    def move(self) -> bool:
        return False
