"""Raw counts to verdict on one core, beside the stock pipeline, on simulated frames.

python benchmarks/classify.py
"""

from time import perf_counter

import numpy as np
from baseline import Stock, simulated
from msgspec.structs import replace
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

import orelight
from orelight_ground.recipe import load_recipe
from orelight_ground.text.terminal import table
from orelight_ground.training import train
from orelight_sim.spectrometer.instrument import instrument_like

ROUNDS = 12
BATCH = 25


def timings_us(works, frames):
    """Each work's time on each frame. They take turns, so that all meet the same machine."""
    times = [[] for _ in works]
    for start in np.tile(np.arange(0, len(frames), BATCH), ROUNDS):
        batch = frames[start : start + BATCH].copy()  # in cache, as a frame that just arrived is
        for work, spent in zip(works, times, strict=True):
            for frame in batch:
                before = perf_counter()
                work(frame)
                spent.append(1e6 * (perf_counter() - before))
    return [np.array(spent) for spent in times]


def row(name, classify, model, stock, frames):
    frames = frames[[classify(frame).label is not None for frame in frames]]  # misfires flatter
    with threadpool_limits(1):
        works = [classify, lambda frame: stock(frame.astype(float)), stock, np.sum]
        ours, plain, theirs, one_pass = timings_us(works, frames)
    median = np.median(ours)
    return [
        name,
        f"{median:.0f}",
        f"{np.percentile(ours, 99):.0f}",
        f"{np.median(theirs):.0f}",
        f"{np.median(theirs) / median:.1f}x",
        f"{np.median(plain) / median:.1f}x",
        f"{median / np.median(one_pass):.1f}",
        f"{len(model.data) / 1000:.0f}",
        f"{len(stock.onnx) / 1000:.0f}",
    ]


def rows():
    recipe = load_recipe("default")
    small = instrument_like(np.linspace(240.0, 500.0, 1024))
    for instrument in ("echelle", "avantes", small):
        library = simulated(instrument, specimens=9, shots=2, seed=1)
        frames = simulated(instrument, specimens=2, shots=4, seed=2).counts()
        axis = library.wavelength_nm
        size = f"{len(axis):,} pixels"
        stock = Stock(library, LogisticRegression(max_iter=300))
        model = train(library, replace(recipe, forest=None)).model
        yield row(size, model.classify, model, stock, frames)
        if instrument == "echelle":
            shipped = orelight.load("minerals-uv")
            yield row(f"{size}, minerals-uv", shipped.classify, shipped, stock, frames)
            forest = train(library, replace(recipe, logistic=None)).model
            stock_forest = Stock(library, RandomForestClassifier(100, random_state=0))
            yield row(f"{size}, forest", forest.classify, forest, stock_forest, frames)
        if instrument == "avantes":
            model, size = orelight.load("minerals"), f"{size}, minerals"
        else:
            axis = axis + 0.3 * np.gradient(axis)
        yield row(
            f"{size}, foreign axis",
            lambda frame, model=model, axis=axis: model.classify(frame, axis),
            model,
            stock,
            frames,
        )


if __name__ == "__main__":
    header = [
        "Frame",
        "Median µs",
        "p99 µs",
        "Stock µs",
        "Speed-up",
        "On float64",
        "Passes",
        "KB",
        "Stock KB",
    ]
    table(header, list(rows()))
