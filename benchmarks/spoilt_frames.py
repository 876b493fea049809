"""What becomes of measured frames that are no plasma, or that a faulty instrument has spoilt.

python benchmarks/spoilt_frames.py DATA_FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import orelight
from orelight_ground.library import Library
from orelight_ground.readers import read_spectra
from orelight_ground.recipe import load_recipe
from orelight_ground.text.terminal import table
from orelight_ground.training import train

RELEASED = Path(__file__).parents[1] / "tests" / "release" / "v1" / "minerals.orelight"
SHIFTS_NM = (-3, -2, -1, 1, 2, 3)


def share(mask):
    return f"{np.sum(mask):,} of {np.size(mask):,} ({np.mean(mask):.1%})"


def lunar(folder):
    frames = pd.concat(pd.read_csv(path) for path in sorted(folder.glob("moon/*.csv")))
    pixels = [name for name in frames if name[0].isdigit()]
    counts = frames[pixels].to_numpy("f4")[frames["Laser Fire Status"].to_numpy() == 0]
    for name in ("minerals", "minerals-uv"):
        verdicts = orelight.load(name).classify_each(counts, np.array(pixels, float))
        yield f"Lunar laser-off frames refused by {name}", share(verdicts.outcome == "no_signal")


def trained(folder, name, spoil=lambda counts: counts):
    data, test = (dict(np.load(folder / name / f"{part}.npz")) for part in ("train", "test"))
    library = Library.from_arrays(
        spoil(data["X"]), data["wavelength"], data["label"], data["group"]
    )
    return train(library, load_recipe("default")).model, data, test


def hot_library(folder):
    hot = 20_000 * np.isin(np.arange(1024), np.random.default_rng(0).choice(1024, 6))
    model, _, test = trained(folder, "rocks", lambda counts: counts + hot)
    verdicts = model.classify_each(test["X"][test["blank"]] + hot)
    yield "Blank rock frames refused, with six hot pixels", share(verdicts.outcome == "no_signal")


def alloys(folder):
    model, data, test = trained(folder, "alloys")
    counts, truth = test["X"].astype("f4"), test["label"]
    sure = counts[model.classify_each(counts).outcome == "identified"][::5]
    rng, kept = np.random.default_rng(0), []
    for excess in np.geomspace(3e4, 6e6, 20):
        hot = excess * np.isin(np.arange(1024), rng.choice(1024, 2))
        kept.append(model.classify_each(sure + hot).outcome == "identified")
    yield "Alloy frames still identified, with two new hot pixels", share(kept)

    dark = np.median(data["X"][data["blank"]])
    verdicts = model.classify_each(np.minimum(dark + 3 * (counts - dark), data["X"].max()))
    wrong = (verdicts.label != truth)[verdicts.outcome == "identified"]
    yield "Wrong among identified alloy frames, at three times the exposure", share(wrong)


def minerals(folder):
    model = orelight.load(RELEASED)
    spectra = [read_spectra(path) for path in sorted(folder.glob("minerals/*/*.csv"))]
    counts, axis_nm = np.vstack([one.counts for one in spectra]), spectra[0].wavelength_nm
    true = model.classify_each(counts, axis_nm)
    yield "Minerals on a good axis that were blamed on it", share(true.axis_fault.astype(bool))
    moved = [model.classify_each(counts, axis_nm + shift_nm) for shift_nm in SHIFTS_NM]
    same = np.array([verdicts.label == true.label for verdicts in moved])
    explained = np.array([verdicts.axis_fault == "shift" for verdicts in moved])
    named = np.array([verdicts.outcome == "identified" for verdicts in moved])
    yield "Minerals shifted by 1 to 3 nm: corrected or explained", share(same | explained)
    yield "  identified as something else", share(named & ~same)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    studies = lunar, hot_library, alloys, minerals
    table(["Measured", "Result"], [list(row) for run in studies for row in run(Path(sys.argv[1]))])
