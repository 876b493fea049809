"""Make the echelle's axis a model's own, so that it reads the echelle's frames with no resampling.

    python tools/put_on_echelle.py MODEL

The model must be trained on `generic-uv`, whose pixels are whole runs of the echelle's.
"""

import sys
from pathlib import Path

import numpy as np
from msgspec.structs import replace

import orelight
from orelight.axis.channels import Knots
from orelight_sim.spectrometer.instrument import load_instrument

RUN_PIXELS = 12

path = Path(sys.argv[1])
model, echelle_nm = orelight.load(path), load_instrument("echelle").wavelength_nm
binning = model.bundle.binning
width = RUN_PIXELS * binning.width
binning = replace(binning, first=len(echelle_nm) - width * binning.bins, width=width)
np.testing.assert_allclose(binning.centres_nm(echelle_nm), model.bins_nm, atol=0.01)
bundle = replace(model.bundle, axis=Knots.through(echelle_nm), binning=binning)
path.write_bytes(orelight.Model.sealed(bundle, model.provenance.seed).data)
