"""From a measured spectrum's peaks to its elements, and to a corrected wavelength axis."""

from orelight_sim.identify.elements import Identification, identify

__all__ = ["Identification", "identify"]
