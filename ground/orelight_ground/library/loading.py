"""Load libraries."""

from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from orelight_ground.library.library import Library
from orelight_ground.readers import read_spectra
from orelight_ground.readers.npz import open_npz
from orelight_ground.terminal import warn


def load_library(*paths: str | PathLike[str], notice: Callable[[str], None] = warn) -> Library:
    counts, labels, groups, simulated = [], [], [], []
    for path in map(Path, paths):
        for file in sorted(path.glob("*/**/*.csv")) if path.is_dir() else [path]:
            spectra = read_spectra(file)
            frames = len(spectra.counts)
            counts.append(spectra.counts)
            if file == path:
                tags = open_npz(file).tags()
                labels.append(tags.labels)
                groups.append(tags.labels if tags.specimens is None else tags.specimens)
                simulated.append(
                    np.zeros(frames, bool) if tags.simulated is None else tags.simulated
                )
            else:
                label, specimen = file.relative_to(path).parts[:2]
                labels.append(np.full(frames, label))
                groups.append(np.full(frames, specimen))
                simulated.append(np.zeros(frames, bool))
    joined = np.concatenate
    library = Library.from_arrays(
        joined(counts), spectra.wavelength_nm, joined(labels), joined(groups)
    )
    return replace(library, simulated=joined(simulated), acquisition=spectra.acquisition)
