"""How a spectrometer turns light into counts."""
