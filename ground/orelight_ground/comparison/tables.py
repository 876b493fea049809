"""A study's results as rows of text, the same on the terminal and in the report."""

from collections.abc import Callable

from orelight_ground.comparison.bench import Bench
from orelight_ground.comparison.mixtures import HEADER
from orelight_ground.comparison.results import Result
from orelight_ground.comparison.splits import Kind
from orelight_ground.comparison.studies import Study
from orelight_ground.text.terminal import Table

Column = Callable[[Result], str]

LEGEND = (
    "Random and Grouped are the per cent of single test frames that are labelled rightly. The gap "
    "between them is how much a random split flatters. Later columns are by the grouped split."
)


def frames_line(bench: Bench) -> str:
    frames = f"{len(bench.usable):,} {bench.usable.origin} frames of {len(bench.classes)} classes"
    aside = len(bench.set_aside)
    return f"{frames}; the quality check set {aside:,} more aside." if aside else f"{frames}."


def _percent(measure: str, digits: int = 1) -> Column:
    return lambda result: f"{100 * result.mean(measure):.{digits}f}"


def _accuracy(result: Result) -> str:
    spread = result.deviation("accuracy")
    return _percent("accuracy")(result) + ("" if spread is None else f" ± {100 * spread:.1f}")


def _fold_variance(result: Result) -> str:
    variance = result.validation[1]
    return "-" if variance is None else f"{1e4 * variance:.1f}"  # in points squared


MULTICLASS: dict[str, Column] = {
    "Train": _percent("train_accuracy"),
    "Precision": _percent("precision"),
    "Recall": _percent("recall"),
    "F1": _percent("f1"),
    "Balanced": _percent("balanced_accuracy"),
    "MCC": lambda result: f"{result.mean('mcc'):.3f}",
    "Fold var.": _fold_variance,
}
ONE_AGAINST_REST: dict[str, Column] = {
    **{name: _percent(name.lower(), 2) for name in ("ACC", "SEN", "SPE", "MEAN", "Kappa", "DP")},
    "Train s": lambda result: f"{result.mean('train_s'):.2f}",
    "Test ms": lambda result: f"{1000 * result.mean('test_s'):.3f}",
}


def overview(study: Study) -> Table:
    """Accuracy by both kinds of split, then the paper's other measures by the grouped one."""
    columns = _columns(study)
    rows: list[list[object]] = [
        [
            str(random.method),
            _accuracy(random),
            _accuracy(grouped),
            f"{100 * (random.mean('accuracy') - grouped.mean('accuracy')):+.1f}",
            *(column(grouped) for column in columns.values()),
        ]
        for random, grouped in zip(study.of("random"), study.of("grouped"), strict=True)
    ]
    return ["Method", "Random", "Grouped", "Gap", *columns], rows


def details(study: Study, kind: Kind) -> Table:
    columns: dict[str, Column] = {
        "Accuracy": _accuracy,
        **_columns(study),
        "Setting": lambda result: result.setting,
    }
    return ["Method", *columns], [
        [str(r.method), *(column(r) for column in columns.values())] for r in study.of(kind)
    ]


def mixture_fits(results: list[Result]) -> Table:
    fits = {full_name(result): result.mixture for result in results if result.mixture}
    return ["Method", *HEADER], [[name, *fit.row()] for name, fit in fits.items()]


def grouped_results(studies: list[Study]) -> list[Result]:
    """Every study's, with each whole recipe once and last."""
    found = {full_name(result): result for study in studies[::-1] for result in study.of("grouped")}
    order = [study.name for study in studies]
    return sorted(
        found.values(), key=lambda r: len(order) if r.method.whole else order.index(r.method.recipe)
    )


def best_of_each_recipe(results: list[Result]) -> list[Result]:
    recipes = dict.fromkeys(result.method.recipe for result in results)
    return [
        max((r for r in results if r.method.recipe == recipe), key=lambda r: r.mean("accuracy"))
        for recipe in recipes
    ]


def caveat(bench: Bench, best: list[Result]) -> str:
    """What to bear in mind about the best methods' figures."""
    tested = int(best[-1].confusion.sum())
    share = (best[-1].mean("accuracy") * tested + 1) / (tested + 2)
    picked = "A paper's figure is the best of its methods on those very frames, which favours it. "
    return (
        f"These are accuracies on single frames held out {bench.grouping}. "
        f"{'' if best[0].method.whole else picked}With {tested:,} test frames, chance alone moves "
        f"a figure by at least {100 * (share * (1 - share) / tested) ** 0.5:.1f} points (one "
        "standard error)."
    )


def full_name(result: Result) -> str:
    method = result.method
    return str(method) if method.whole else f"{method.recipe}: {method}"


def _columns(study: Study) -> dict[str, Column]:
    return ONE_AGAINST_REST if study.one_against_rest else MULTICLASS
