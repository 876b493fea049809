"""Which wavelengths a model reads. It stands alone so that a plot need not load scikit-learn."""

from typing import NamedTuple

from orelight.arrays import Floats
from orelight.model import Model


class Selected(NamedTuple):
    """The bins that RF-FS kept, out of all `bins_nm`."""

    bins_nm: Floats
    wavelength_nm: Floats
    importance: Floats

    @classmethod
    def by(cls, model: Model) -> "Selected":
        return cls(model.bins_nm, model.selected_nm, model.importance)
