"""Write a library as an .npz, a block at a time."""

import zipfile
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import IO

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from orelight.acquisition import Acquisition
from orelight.arrays import Floats
from orelight.atomic_write import atomic_write
from orelight_ground.library.library import as_compositions
from orelight_ground.readers.npz import FORMAT_VERSION


def write_npz(
    path: str | PathLike[str],
    blocks: Iterable[Floats],
    wavelength_nm: ArrayLike,
    labels: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    simulated: ArrayLike | None = None,
    acquisition: Acquisition | None = None,
    compositions: ArrayLike | None = None,
    classes: str | None = None,
    positions: ArrayLike | None = None,
) -> None:
    """Write `blocks` (frames or stacks of them, one frame a label) as float32.

    The same content gives the same bytes, and a failure leaves any old file at `path` as it was.
    """
    axis_nm, names = np.asarray(wavelength_nm, np.float64), np.asarray(labels, str)
    arrays = {"orelight_format": FORMAT_VERSION, "wavelength": axis_nm, "label": names}
    if groups is not None:
        arrays["group"] = np.asarray(groups, str)
    if simulated is not None:
        arrays["simulated"] = np.broadcast_to(simulated, len(names)).astype(bool)
    if classes is not None:
        arrays["classes"] = np.asarray(classes, str)
    if positions is not None:
        arrays["x"], arrays["y"] = np.asarray(positions, np.float64).reshape(len(names), 2).T
    arrays |= msgspec.to_builtins(acquisition or Acquisition())
    with atomic_write(Path(path)) as file, zipfile.ZipFile(file, "w") as archive:
        for name, values in arrays.items():
            with _member(archive, name) as member:
                np.lib.format.write_array(member, np.asarray(values), allow_pickle=False)
        with _member(archive, "X") as member:
            _write_counts(member, blocks, len(names), len(axis_nm))
        if compositions is not None:  # last, so that they can be filled in as the frames are made
            with _member(archive, "composition") as member:
                np.lib.format.write_array(member, as_compositions(compositions, len(names)))


def _member(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    return archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True)


def _write_counts(file: IO[bytes], blocks: Iterable[Floats], frames: int, pixels: int) -> None:
    header = {"descr": "<f4", "fortran_order": False, "shape": (frames, pixels)}
    np.lib.format.write_array_header_1_0(file, header)
    written = 0
    for block in blocks:
        stack = np.ascontiguousarray(np.atleast_2d(block), "<f4")
        if stack.shape[1:] != (pixels,):
            raise ValueError(f"a block of shape {stack.shape} does not suit {pixels} wavelengths")
        file.write(stack.ravel().data)
        written += len(stack)
    if written != frames:
        raise ValueError(f"{written} frames were given for {frames} labels")
