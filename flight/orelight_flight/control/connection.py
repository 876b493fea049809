"""The instrument as the daemon last saw it, with its wavelengths corrected."""

from dataclasses import replace
from pathlib import Path

from orelight.arrays import Floats
from orelight.axis.correction import load_correction
from orelight.errors import OrelightError
from orelight_flight.links.interface import Connected


class Connection:
    """`instrument` outlasts an outage. `trouble` says why the link is down, or is None."""

    def __init__(self, calibration: Path | None) -> None:
        self._correction = load_correction(calibration) if calibration else None
        self.instrument: Connected | None = None
        self.trouble: str | None = "the instrument has not answered yet"

    @property
    def wavelength_nm(self) -> Floats | None:
        return self.instrument.wavelength_nm if self.instrument else None

    def corrected(self, instrument: Connected) -> Connected:
        """Raise AxisError if the calibration is for another spectrometer."""
        if self._correction is None:
            return instrument
        return replace(instrument, wavelength_nm=self._correction.apply(instrument.wavelength_nm))

    def require_up(self) -> Connected:
        if self.instrument is None or self.trouble:
            raise OrelightError(f"the link is down: {self.trouble}")
        return self.instrument
