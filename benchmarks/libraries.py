"""Whether models from small or confounded libraries keep the error rate, on the measured alloys.

python benchmarks/libraries.py DATA_FOLDER
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from orelight_ground.library import Library
from orelight_ground.recipe import load_recipe
from orelight_ground.text.terminal import say, table
from orelight_ground.training import train

SHOTS = 20
CLOSE_TARGETS = 2


def fit(data, rows, labels, files=False):
    library = Library.from_arrays(data["X"][rows], data["wavelength"], labels[rows])
    if files:  # as a CLASS/FILE folder loads
        library = replace(library, groups=library.sources, named=~library.named)
    return train(library, load_recipe("default")).model


def targets(data, run):
    cut = [run[at : at + SHOTS] for at in range(0, len(run) - SHOTS + 1, SHOTS)]
    return [rows for rows in cut if data["lit"][rows].any()]


def score(model, data, some):
    """How many targets were identified, and how many of those wrongly."""
    verdicts = [(model.classify(data["X"][rows]), data["label"][rows[0]]) for rows in some]
    wrong = [v.label != truth for v, truth in verdicts if v.outcome == "identified"]
    return f"{len(wrong)} of {len(some)}", sum(wrong)


def first_frames(data, runs, frames, files):
    first = [run[data["lit"][run]][:frames] for run in runs]
    model = fit(data, np.concatenate(first), data["label"], files)
    later = [targets(data, run[run > own[-1]]) for run, own in zip(runs, first, strict=True)]
    close = [rows for own in later for rows in own[:CLOSE_TARGETS]]
    name = f"{frames} a class" + (", a file each" if files else "")
    return [name, *score(model, data, close), *score(model, data, sum(later, []))]  # noqa: RUF017


def split_in_time(data, runs, trained):
    """For each alloy, whether each test target is identified once its training run is halved."""
    found = {}
    for start in range(3):  # every third alloy, three ways
        labels = data["label"].astype(object)
        for run in runs[start::3]:
            own = run[run < trained]
            labels[own[len(own) // 2 :]] += " late"
        model = fit(data, np.arange(trained), labels)
        for run in runs[start::3]:
            verdicts = [model.classify(data["X"][t]) for t in targets(data, run[run >= trained])]
            found[str(data["label"][run[0]])] = [v.outcome == "identified" for v in verdicts]
    return found


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    parts = [np.load(Path(sys.argv[1], "alloys", f"{part}.npz")) for part in ("train", "test")]
    alloys = {key: np.concatenate([part[key] for part in parts]) for key in ("X", "label", "lit")}
    alloys["wavelength"] = parts[0]["wavelength"]
    whole_runs = [np.flatnonzero(alloys["label"] == name) for name in np.unique(alloys["label"])]
    cases = (3, False), (10, False), (10, True), (40, False), (40, True)
    table(
        ["First lit frames", "Next 40 shots: identified", "wrongly", "All later", "wrongly"],
        [first_frames(alloys, whole_runs, *case) for case in cases],
    )
    split = split_in_time(alloys, whole_runs, len(parts[0]["label"]))
    missed = {name: sum(own) for name, own in split.items() if any(own)}
    total = sum(map(len, split.values()))
    say(f"\nSplit in time: {sum(missed.values())} of {total} targets identified: {missed}")
