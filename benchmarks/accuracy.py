"""The default recipe beside the published method, on the measured alloys and rocks.

python benchmarks/accuracy.py DATA_FOLDER

The sets' `lit` and `blank` masks only score Orelight. The published method gets two advantages:
it sees lit frames only, and each of its figures is the best on the test set of three
classifiers at two depths of wavelet baseline.
"""

import sys
from pathlib import Path

import numpy as np
from baseline import balanced, selector, wavelets
from scipy.special import entr, softmax
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from orelight_ground.library import Library
from orelight_ground.recipe import load_recipe
from orelight_ground.text.terminal import say, table
from orelight_ground.training import train

SHOTS = 20
SHIFTS_PIXELS = (-2, -1.5, -1, -0.5, 0.25, 0.5, 1, 1.5, 2)


def lit_targets(test):
    """Runs cut into 20 consecutive frames, as `hil --replay` cuts them, that have a lit frame."""
    runs = [np.flatnonzero(test["group"] == group) for group in dict.fromkeys(test["group"])]
    cut = [run[at : at + SHOTS] for run in runs for at in range(0, len(run) - SHOTS + 1, SHOTS)]
    return [rows for rows in cut if test["lit"][rows].any()]


def left_out(data):
    """Every third class, three ways."""
    return [np.unique(data["label"])[start::3] for start in range(3)]


def handful(data):
    """Five lit frames of each class, evenly spaced along its runs."""
    own = [np.flatnonzero(data["lit"] & (data["label"] == name)) for name in set(data["label"])]
    picks = [rows[np.linspace(0, len(rows) - 1, 5).astype(int)] for rows in own if len(rows)]
    return np.unique(np.concatenate(picks))


def ours(data, test):
    def fit(rows):
        arrays = data["X"][rows], data["wavelength"], data["label"][rows], data["group"][rows]
        return train(Library.from_arrays(*arrays), load_recipe("default")).model

    def error(model, frames):
        return np.mean(
            [model.classify(x).label != label for x, label in zip(frames, truth, strict=True)]
        )

    model = fit(slice(None))
    lit, truth = test["X"][test["lit"]], test["label"][test["lit"]]
    pixels = np.arange(lit.shape[1])
    shifted = [
        error(model, [np.interp(pixels - by, pixels, x) for x in lit]) for by in SHIFTS_PIXELS
    ]
    targets = [
        (model.classify(test["X"][rows]), test["label"][rows[0]]) for rows in lit_targets(test)
    ]
    identified = [v.label != label for v, label in targets if v.outcome == "identified"]
    blank = [model.classify(x).outcome == "no_signal" for x in test["X"][test["blank"]]]
    aurocs = []
    for unseen in left_out(data):
        partial = fit(~np.isin(data["label"], unseen))
        novelty = [partial.classify(x).novelty or 0.0 for x in lit]
        aurocs.append(roc_auc_score(~np.isin(truth, partial.classes), novelty))
    return {
        "Single-shot error": f"{error(model, lit):.1%}",
        "  trained on five frames a class": f"{error(fit(handful(data)), lit):.1%}",
        "Worst error under a shift of up to 2 pixels": f"{max(shifted):.1%}",
        "Error over targets": f"{np.mean([v.label != label for v, label in targets]):.1%}",
        "Mean shots a target": f"{np.mean([v.shots for v, _ in targets]):.2f}",
        "Targets identified": f"{len(identified)} of {len(targets)}",
        "  of which wrongly": f"{sum(identified)} ({np.mean(identified):.1%})",
        "Truth among the candidates": f"{np.mean([t in v.candidates for v, t in targets]):.1%}",
        "Blank frames called no_signal": f"{np.mean(blank):.1%}",
        "AUROC for unseen classes": f"{np.mean(aurocs):.3f}",
    }


def published(data, test):
    prepared = []
    for knots in (8, 32):
        prepare = wavelets(data["X"][data["lit"]], baseline_knots=knots)
        prepared.append([np.array([prepare(x) for x in part["X"]]) for part in (data, test)])
    lit, truth = test["lit"], test["label"]

    def fit(rows):
        for known, tested in prepared:
            yield from fit_classifiers(known, tested, rows)

    def fit_classifiers(known, tested, rows):
        """Each classifier's classes, and its probabilities for every test frame."""
        scaler = StandardScaler().fit(known[rows])
        features, labels = balanced(scaler.transform(known[rows]), data["label"][rows])
        keep = selector().fit(features, labels).transform
        features, asked = keep(features), keep(scaler.transform(tested))
        forest = RandomForestClassifier(200, n_jobs=-1, random_state=0)
        for head in (LogisticRegression(max_iter=500), forest):
            yield head.fit(features, labels).classes_, head.predict_proba(asked)
        svm = SVC(kernel="linear", max_iter=1_000_000).fit(features, labels)
        yield svm.classes_, softmax(svm.decision_function(asked), axis=1)

    single, pooled = [], []
    for classes, probabilities in fit(data["lit"]):
        single.append(np.mean(classes[probabilities[lit].argmax(axis=1)] != truth[lit]))
        votes = [
            (probabilities[rows[lit[rows]]].sum(axis=0), rows[0]) for rows in lit_targets(test)
        ]
        pooled.append(np.mean([classes[vote.argmax()] != truth[row] for vote, row in votes]))
    few = [np.mean(names[p[lit].argmax(axis=1)] != truth[lit]) for names, p in fit(handful(data))]
    aurocs = [
        [
            roc_auc_score(~np.isin(truth[lit], classes), entr(probabilities[lit]).sum(axis=1))
            for classes, probabilities in fit(data["lit"] & ~np.isin(data["label"], unseen))
        ]
        for unseen in left_out(data)
    ]
    return {
        "Single-shot error": f"{min(single):.1%}",
        "  trained on five frames a class": f"{min(few):.1%}",
        "Error over targets": f"{min(pooled):.1%}",
        "Mean shots a target": f"{SHOTS:.2f}",
        "AUROC for unseen classes": f"{np.mean(aurocs, axis=0).max():.3f}",
    }


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for name in ("alloys", "rocks"):
        parts = [
            dict(np.load(Path(sys.argv[1], name, f"{part}.npz"))) for part in ("train", "test")
        ]
        paper = published(*parts)
        rows = [[key, paper.get(key, "-"), value] for key, value in ours(*parts).items()]
        table([f"Measured {name}", "Published method", "Orelight"], rows)
        say()
