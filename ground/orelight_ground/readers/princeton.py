"""Princeton Instruments .spe files, from LightField (version 3) and WinSpec (version 2)."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.polynomial.polynomial import polyval

from orelight.acquisition import Acquisition
from orelight.arrays import Floats
from orelight.errors import OrelightError
from orelight_ground.readers.axes import bin_centres
from orelight_ground.readers.contents import Channel, parsing

_HEADER_BYTES = 4100
_UNCALIBRATED = (
    "it has no wavelength calibration. Calibrate it in LightField or WinSpec and save again"
)
_GATE = re.compile(rb'<RepetitiveGate(?![^>]*relevance="False")[^>]*>\s*<Pulse ([^>]*)>')


def read_spe(path: Path) -> list[Channel]:
    from spexread.parsing import parse_spe_data, parse_spe_metadata
    from spexread.structdef import SPEInfoHeader

    with parsing("Princeton .spe"), path.open("rb") as file:
        header = SPEInfoHeader.from_buffer_copy(file.read(_HEADER_BYTES))
        footer = b""
        if header.file_header_ver >= 3:
            file.seek(header.XMLOffset)
            footer = file.read()
            if b"</SpeFormat>" in footer and b"<WavelengthMapping" not in footer:
                raise OrelightError(_UNCALIBRATED)
        info = parse_spe_metadata(path)
        if _HEADER_BYTES + info.FrameInfo.count * info.FrameInfo.stride > path.stat().st_size:
            raise EOFError("it is cut short")
        channels: dict[bytes, Channel] = {}
        for index, region in enumerate(parse_spe_data(path, info, with_calibration=False)):
            # Rows and regions of the chip are heights on the slit, and all of one exposure.
            counts = region.to_numpy().sum(axis=1, dtype=np.float64)
            axis_nm = _axis(header, info.Calibrations, index, counts.shape[1])
            if same := channels.get(axis_nm.tobytes()):
                counts += same.counts
            channels[axis_nm.tobytes()] = Channel("", axis_nm, counts, _acquisition(footer))
    return list(channels.values())


def _axis(header: Any, calibrations: Any, region: int, pixels: int) -> Floats:
    """spexread's own axis is a pixel out for WinSpec, and wrong for a region's own calibration."""
    mappings = calibrations.SensorMapping
    area = mappings[region] if region < len(mappings) else None
    fits = area is not None and area.width // area.xBin == pixels  # a glued spectrum does not
    chip = (
        bin_centres(area.x + 1, area.xBin, pixels) if area and fits else bin_centres(1, 1, pixels)
    )
    if header.file_header_ver < 3:
        coefficients = np.array(header.xcalibration.polynom_coeff)
        coefficients = coefficients[: header.xcalibration.polynom_order + 1]
        if not coefficients[1:].any() or np.array_equal(np.trim_zeros(coefficients, "b"), [0, 1]):
            raise OrelightError(_UNCALIBRATED)
        return np.asarray(polyval(chip, coefficients))
    listed_nm: Floats = np.asarray(calibrations.WavelengthCalib.wavelength, np.float64)
    then, now = calibrations.WavelengthCalib.orientation, calibrations.SensorInformation.orientation
    if ("Horiz" in then, "Rot" in then) != ("Horiz" in now, "Rot" in now):
        raise OrelightError(
            "its image was turned after it was calibrated. Export it from LightField as CSV"
        )
    if len(listed_nm) == pixels:
        return listed_nm
    if chip[-1] > len(listed_nm):
        raise ValueError(f"it has {len(listed_nm)} wavelengths for {pixels} pixels")
    return np.interp(chip, np.arange(1, len(listed_nm) + 1), listed_nm)


def _acquisition(footer: bytes) -> Acquisition:
    """A PI-MAX's gate, which LightField states in ns."""
    gate = _GATE.search(footer)
    stated = dict(re.findall(rb'(\w+)="([\d.eE+]+)"', gate[1])) if gate else {}
    delay_ns, gate_ns = (float(stated[k]) if k in stated else None for k in (b"delay", b"width"))
    return Acquisition(delay_ns, gate_ns)
