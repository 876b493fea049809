"""Andor Solis .sif files."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np

from orelight.acquisition import Acquisition
from orelight.errors import OrelightError
from orelight_ground.readers.contents import Channel, Contents, parsing

# Older files keep the gate's delay and width, in ps, after the gain, where sif_parser skips them.
_OLD_GATE = re.compile(rb" \d+ \0 (?:\S+ ){5}([\d.e+]+) ([\d.e+]+) ")


class _Finite(io.BufferedReader):
    """Raises at the end of the file, where sif_parser would otherwise loop for ever."""

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        if size and not data:
            raise EOFError("it ends inside its header")
        return data


def read_sif(path: Path) -> Contents:
    import sif_parser

    with parsing("Andor .sif"), _Finite(io.FileIO(path)) as file:
        head = file.peek(512)[:512]
        try:
            images, info = sif_parser.np_open(file)
        except ValueError:
            raise EOFError("it is cut short, or its header is unknown") from None
        # An image's rows are heights on the slit, not shots, so they are binned as the chip would.
        counts = images.sum(axis=1)
        axes = sif_parser.utils.extract_calibration({**info, "ImageLength": counts.shape[1]})
        acquisition = _acquisition(info, head)
    if axes is None:
        raise OrelightError(
            "it has no wavelength calibration. Calibrate it in Solis and save again"
        )
    axes = np.atleast_2d(axes)
    if (axes == axes[0]).all():
        return Contents([Channel("", axes[0], counts, acquisition)])
    return Contents(
        [  # the grating moved between frames
            Channel(f"window {index}", axis, counts[index : index + 1], acquisition)
            for index, axis in enumerate(axes)
        ]
    )


def _acquisition(info: dict[str, Any], head: bytes) -> Acquisition:
    accumulations = info["AccumulatedCycles"] or None
    if not info["DetectorType"].startswith("DH"):  # no intensifier, so no gate and no gain
        return Acquisition(accumulations=accumulations)
    delay_ns = gate_ns = None
    if "GateDelay" in info:
        delay_ns, gate_ns = round(info["GateDelay"] * 1e9, 3), round(info["GateWidth"] * 1e9, 3)
    elif old := _OLD_GATE.search(head):
        delay_ns, gate_ns = float(old[1]) / 1e3, float(old[2]) / 1e3
    return Acquisition(delay_ns, gate_ns or None, info["GainDAC"], accumulations)
