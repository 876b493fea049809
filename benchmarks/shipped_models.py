"""The figures of the model cards, on fresh simulations and on the measured minerals.

python benchmarks/shipped_models.py [DATA_FOLDER] [MODEL_IN_PLACE_OF_MINERALS]
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

import orelight
from orelight_ground.readers import read_spectra
from orelight_ground.text.terminal import table
from orelight_sim.library_plan import LibraryPlan
from orelight_sim.simulator import Artefacts
from orelight_sim.spectrometer.instrument import load_instrument
from orelight_sim.targets.materials import load_targets

IRON = {"hematite", "magnetite", "goethite", "pyrite"}
TWINS = [IRON, {"olivine", "serpentine"}]
FELDSPARS = {"adularia", "microcline", "orthoclase", "plagioclase"}
UNLIKE = ["apatite", "pentlandite", "quartz", "sphene", "spodumene"]
UNLIKE_METALS = ["Co", "Mn", "Ni", "Ti", "V"]
FRACTIONS = np.linspace(0.025, 0.975, 20)
CLEAN = Artefacts(dust=0, misfire=0)
SEED = 7  # the models were trained on seeds 0 and 1


def scores(known, unlike):
    """Counts over (truth, verdict) pairs, and over the verdicts on things unlike every class."""
    identified = [(truth, v) for truth, v in known if v.outcome == "identified"]
    return {
        "known": len(known),
        "exact": sum(v.label == truth for truth, v in known),
        "or twin": sum(
            v.label == truth or any({v.label, truth} <= twins for twins in TWINS)
            for truth, v in known
        ),
        "in 4 candidates": sum(t in v.candidates and len(v.candidates) <= 4 for t, v in known),
        "identified": len(identified),
        "wrongly": sum(v.label != truth for truth, v in identified),
        "unlike": len(unlike),
        "not identified": sum(v.outcome != "identified" for v in unlike),
        "unknown": sum(v.outcome == "unknown" for v in unlike),
    }


def measured_scores(model, folder):
    def verdict(path):
        spectra = read_spectra(path)
        return model.classify(spectra.counts, spectra.wavelength_nm)

    known, unlike = [], [verdict(folder / f"metals/{m}_spectrum.csv") for m in UNLIKE_METALS]
    for path in sorted(folder.glob("minerals/*/*.csv")):
        truth = "feldspar" if path.parent.name in FELDSPARS else path.parent.name
        if truth in model.classes:
            known.append((truth, verdict(path)))
        elif truth in UNLIKE:
            unlike.append(verdict(path))
    return scores(known, unlike)


def simulated_scores(model, instrument, vary):
    plan = LibraryPlan(instrument, load_targets(), 20, 1, 1, SEED, vary, CLEAN, decoys=300)
    verdicts = [model.classify(frame, instrument.wavelength_nm) for frame in plan.frames()]
    pairs = list(zip(plan.labels().tolist(), verdicts, strict=True))
    known = [pair for pair in pairs if pair[0] in model.classes]
    return scores(known, [verdict for truth, verdict in pairs if truth not in model.classes])


def mixture_scores(model, wavelength_nm, pairs):
    """Mix each (hematite, gypsum) pair of frames, scaled to equal light above their darkest 5%."""
    iron, named = [], []
    for pair in pairs:
        lights = [np.maximum(frame - np.quantile(frame, 0.05), 0) for frame in pair]
        hematite, gypsum = (light / light.sum() for light in lights)
        verdicts = [
            model.classify(f * hematite + (1 - f) * gypsum, wavelength_nm) for f in FRACTIONS
        ]
        iron.append([sum(v.probabilities[name] for name in IRON) for v in verdicts])
        mixtures = [set(v.mixture or ()) for v in verdicts[6:14]]
        named += ["gypsum" in mixture and bool(mixture & IRON) for mixture in mixtures]
    return {
        "switch at": f"{np.mean(np.array(iron) < 0.5):.0%}",
        "AUC": f"{roc_auc_score(np.tile(FRACTIONS > 0.5, len(iron)), np.ravel(iron)):.3f}",
        "both named, 30-70%": f"{np.mean(named):.0%}",
    }


def measured_mixtures(model, folder):
    pair = [read_spectra(next(folder.glob(f"minerals/{n}/*.csv"))) for n in ("hematite", "gypsum")]
    return mixture_scores(model, pair[0].wavelength_nm, [[each.counts[0] for each in pair]])


def simulated_mixtures(model, instrument):
    targets = replace(load_targets(), names=["hematite", "gypsum"])
    frames = list(LibraryPlan(instrument, targets, 20, 1, seed=SEED, artefacts=CLEAN).frames())
    pairs = zip(frames[:20], frames[20:], strict=True)
    return mixture_scores(model, instrument.wavelength_nm, pairs)


def show(rows):
    table(["", *next(iter(rows.values()))], [[name, *row.values()] for name, row in rows.items()])
    print()


def main(folder=None, portable="minerals"):
    minerals, uv = orelight.load(portable), orelight.load("minerals-uv")
    generic, avantes, echelle = map(load_instrument, ("generic", "avantes", "echelle"))
    classes = {
        "minerals, simulated laboratories": simulated_scores(minerals, generic, vary=True),
        "minerals, simulated avantes": simulated_scores(minerals, avantes, vary=False),
        "minerals-uv, simulated laboratories": simulated_scores(uv, echelle, vary=True),
        "minerals-uv, simulated echelle": simulated_scores(uv, echelle, vary=False),
    }
    mixtures = {
        "minerals, simulated avantes": simulated_mixtures(minerals, avantes),
        "minerals-uv, simulated echelle": simulated_mixtures(uv, echelle),
    }
    if folder:
        classes["minerals, measured"] = measured_scores(minerals, Path(folder))
        mixtures["minerals, measured"] = measured_mixtures(minerals, Path(folder))
    show(classes)
    show(mixtures)


if __name__ == "__main__":
    main(*sys.argv[1:])
