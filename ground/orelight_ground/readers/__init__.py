"""Spectra from the files that instruments and spreadsheets write."""

from orelight_ground.readers.contents import Channel, Spectra
from orelight_ground.readers.files import has_spectrum_suffix, read_channels, read_spectra

__all__ = ["Channel", "Spectra", "has_spectrum_suffix", "read_channels", "read_spectra"]
