"""Training time beside the published method, and time and memory on a very large library.

python benchmarks/training.py [--large SCRATCH_FOLDER]

With --large it writes 9 GB of simulated frames to that folder, and removes them afterwards.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
from baseline import balanced, selector, simulated, wavelets
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler

from orelight_ground.recipe import load_recipe
from orelight_ground.text.terminal import say, table
from orelight_ground.training import train

# The paper does not list its grid. This is a small one over the two settings that it searched.
GRID = {"n_estimators": [50, 100, 200], "max_features": [0.1, 0.3, 0.5]}
LARGE_PIXELS = 40_002


def published(library):
    """One split of the paper's ten, with selection and SMOTE done once, outside the search."""
    counts = library.counts()
    prepare = wavelets(counts)
    features = StandardScaler().fit_transform([prepare(frame) for frame in counts])
    features, labels = balanced(features, library.labels)
    search = GridSearchCV(RandomForestClassifier(random_state=0), GRID, cv=5, n_jobs=-1)
    search.fit(selector().fit_transform(features, labels), labels)


def seconds(work, *arguments):
    before = perf_counter()
    work(*arguments)
    return perf_counter() - before


def run(*arguments):
    """Seconds and peak resident bytes of one `orelight` command."""
    before = perf_counter()
    command = [sys.executable, "-m", "orelight_ground", *map(str, arguments)]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return perf_counter() - before, usage.ru_maxrss * 1024


def large(scratch):
    with TemporaryDirectory(dir=scratch) as name:
        axis, library, model = (Path(name, part) for part in ("axis.npz", "library.npz", "model"))
        np.savez(
            axis, X=np.ones((1, LARGE_PIXELS)), wavelength=np.linspace(200, 1000, LARGE_PIXELS)
        )
        for specimens in (4, 40):
            run("simulate", library, "--instrument", axis, "--specimens", specimens, "--shots", 50)
            spent, resident = run("train", library, "-o", model)
            yield [
                f"{25 * specimens * 50:,} x {LARGE_PIXELS:,}",
                f"{spent:.0f}",
                f"{resident / 1e9:.2f}",
            ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--large", type=Path, metavar="SCRATCH_FOLDER")
    if scratch := parser.parse_args().large:
        table(["Frames x pixels", "Seconds", "Resident GB"], list(large(scratch)))
    else:
        library = simulated("echelle", specimens=6, shots=3, seed=1, spectra=417)
        ours, theirs = seconds(train, library, load_recipe("default")), seconds(published, library)
        say(f"417 x 47,693: default {ours:.1f} s, published {theirs:.1f} s, {theirs / ours:.1f}x")
