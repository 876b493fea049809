"""Turn what a user calls an instrument into one that can be simulated."""

from pathlib import Path

from orelight_ground.readers import read_spectra
from orelight_sim.data_files import shipped
from orelight_sim.imitation import instrument_like
from orelight_sim.instrument import Instrument, load_instrument


def choose_instrument(name_or_path: str) -> Instrument:
    """A shipped profile, a TOML profile, or a file of spectra to imitate."""
    path = Path(name_or_path)
    if name_or_path in shipped("instruments") or path.suffix.lower() in ("", ".toml"):
        return load_instrument(name_or_path)
    spectra = read_spectra(path)
    brightest = spectra.counts[spectra.counts.std(axis=1).argmax()]
    return instrument_like(spectra.wavelength_nm, brightest, spectra.acquisition)
