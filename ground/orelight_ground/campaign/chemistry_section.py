"""The campaign report's section on chemistry."""

from collections import defaultdict
from collections.abc import Sequence

from orelight.verdict import MAJOR_OXIDES, Verdict
from orelight_flight.telemetry import VerdictReport
from orelight_ground.reports.chemistry_plots import draw_composition, draw_tas, is_rock
from orelight_ground.reports.page import Page
from orelight_ground.reports.style import new_figure, panels, short
from orelight_ground.text.verdicts import counted

_MAX_PANELS = 18
_MAX_ROWS = 2000


def add_chemistry(page: Page, reports: Sequence[VerdictReport]) -> None:
    """Nothing is added if no verdict has any."""
    if not (reports := [r for r in reports if r.verdict.oxides or r.verdict.elements]):
        return
    page.section("Chemistry")
    page.text(
        "Estimated from the spectra, and semi-quantitative. Each error bar is one standard "
        "deviation of a single target's estimate. Much of that error is the instrument's and is "
        "shared, so it does not shrink with more targets."
    )
    if rocks := [(r.target, r.verdict) for r in reports if is_rock(r.verdict)]:
        figure = new_figure(height=5.2, width=9)
        draw_tas(figure.subplots(), rocks)
        page.figure(
            figure,
            f"The {counted(len(rocks), 'target')} that may be igneous rock, on the total "
            "alkali-silica diagram of Le Bas and others (1986). Its names are for fresh lavas.",
        )
    kinds = _kinds(reports)
    figure, all_axes = panels(min(len(kinds), _MAX_PANELS), columns=3, height=2.5)
    for axes, (name, verdicts) in zip(all_axes, kinds, strict=False):
        draw_composition(axes, verdicts)
        axes.set_title(
            f"{short(name, 34)} ({len(verdicts):,})" if verdicts[1:] else short(name, 36)
        )
    more = f" These are the first {_MAX_PANELS} of {len(kinds):,}." if kinds[_MAX_PANELS:] else ""
    page.figure(
        figure,
        "Each find's median composition, with a dot a target. An unknown has a panel of its own. "
        f"Oxides are volatile-free, and elements leave out H, C, N and O.{more}",
    )
    shown = reports[-_MAX_ROWS:]
    which = "Each target" if len(shown) == len(reports) else f"The last {_MAX_ROWS:,} targets"
    with page.folded(f"{which}, in weight per cent"):
        header = ["target", "name", *MAJOR_OXIDES, "chief elements (atomic %)"]
        page.table(header, [[r.target, _name(r.verdict), *_figures(r.verdict)] for r in shown])


def _name(verdict: Verdict) -> str:
    """As much as is known: a class, else a group, else the outcome."""
    if verdict.outcome == "identified" and verdict.label:
        return " with ".join(verdict.mixture or [verdict.label])
    return verdict.group or verdict.outcome


def _kinds(reports: Sequence[VerdictReport]) -> list[tuple[str, list[Verdict]]]:
    """The commonest first. Targets with no name have nothing in common, so each stands alone."""
    named: dict[str, list[Verdict]] = defaultdict(list)
    alone = []
    for report in reports:
        name = _name(verdict := report.verdict)
        if name == verdict.outcome or verdict.outcome == "unknown":
            alone.append((f"{report.target}: {name}", [verdict]))
        else:
            named[name].append(verdict)
    return sorted(named.items(), key=lambda pair: (-len(pair[1]), pair[0])) + alone


def _figures(verdict: Verdict) -> list[str]:
    oxides, sigmas = verdict.oxides or {}, verdict.oxides_sigma or {}
    cells = [
        f"{oxides[name]:.1f}" + (f" ± {sigmas[name]:.1f}" if name in sigmas else "")
        if name in oxides
        else "-"
        for name in MAJOR_OXIDES
    ]
    chief = sorted((verdict.elements or {}).items(), key=lambda pair: -pair[1])[:3]
    return [*cells, ", ".join(f"{symbol} {share:.0f}" for symbol, share in chief if share >= 1)]
