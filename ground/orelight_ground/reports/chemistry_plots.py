"""Compositions with their error bars, and rocks on the total alkali-silica (TAS) diagram."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from orelight.arrays import Floats
from orelight.verdict import MAJOR_OXIDES, Verdict
from orelight_ground.reports.style import BLUE, COLOURS, GREY, SKY, short

_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_MAX_BARS = 12
_MIN_SHARE = 0.5  # per cent, for a bar other than those of the major oxides
_MAX_DOTS = 200
_MAX_NAMED, _MAX_ERROR_BARS = 12, 150
_INK = "#1c2530"

_IGNEOUS = {"basalt", "andesite", "dacite", "rhyolite", "trachyte", "anorthosite", "peridotite"}
_SILICA, _ALKALI = (35.0, 80.0), (0.0, 16.0)
# Le Bas, Le Maitre, Streckeisen and Zanettin (1986), Journal of Petrology 27, 745-750.
_BOUNDARIES: list[list[tuple[float, float]]] = [
    [(41, 0), (41, 7), (45, 9.4), (48.4, 11.5), (52.5, 14)],
    [(41, 3), (45, 3)],
    [(45, 0), (45, 5), (49.4, 7.3), (53, 9.3), (57.6, 11.7), (61, 13.5)],
    [(45, 5), (52, 5), (57, 5.9), (63, 7), (69, 8)],
    [(52, 0), (52, 5), (49.4, 7.3), (45, 9.4)],
    [(57, 0), (57, 5.9), (53, 9.3), (48.4, 11.5)],
    [(63, 0), (63, 7), (57.6, 11.7), (52.5, 14)],
    [(77, 0), (69, 8), (69, 13)],
]
_FIELDS = {
    "foidite": (40.5, 11),
    "picro-\nbasalt": (43, 1),
    "basalt": (48.5, 0.7),
    "basaltic\nandesite": (54.5, 1),
    "andesite": (60, 0.7),
    "dacite": (68, 0.7),
    "rhyolite": (75.5, 11),
    "tephrite,\nbasanite": (44.3, 6.8),
    "trachy-\nbasalt": (49.2, 5.8),
    "basaltic\ntrachy-\nandesite": (53, 7),
    "trachy-\nandesite": (57.7, 8.6),
    "trachyte,\ntrachydacite": (64.7, 11.8),
    "phono-\ntephrite": (49, 9.4),
    "tephri-\nphonolite": (53, 11.6),
    "phonolite": (57, 14.3),
}


def draw_composition(axes: Axes, verdicts: Sequence[Verdict]) -> None:
    """Bars of oxides with one sigma each way or, where oxides make no sense, of elements.

    Each verdict must have `elements` or `oxides`. Several give medians, and a dot each.
    """
    oxidic = [verdict for verdict in verdicts if verdict.oxides]
    as_oxides = 2 * len(oxidic) >= len(verdicts)
    shares = [(v.oxides if as_oxides else v.elements) or {} for v in verdicts]
    shares = [each for each in shares if each]
    names = _worth_a_bar(shares, MAJOR_OXIDES if as_oxides else ())
    values, at = _table(shares, names), np.arange(len(names))
    heights = tops = np.median(values, axis=0)
    axes.bar(at, heights, 0.7, color=SKY)
    if len(shares) > 1:
        dots = values[:: math.ceil(len(values) / _MAX_DOTS)]
        across = at + np.linspace(-0.28, 0.28, len(dots))[:, None]
        axes.scatter(across, dots, s=5, color=BLUE, alpha=0.6, linewidths=0, rasterized=True)
    if as_oxides:
        sigmas = np.median(_table([v.oxides_sigma or {} for v in oxidic], names), axis=0)
        below, above = np.minimum(sigmas, heights), np.clip(100 - heights, 0, sigmas)
        axes.errorbar(at, heights, [below, above], fmt="none", color=_INK, capsize=3, linewidth=1)
        tops = heights + above
    for x, height, top in zip(at, heights, tops, strict=True):
        value = f"{height:.0f}" if height >= 9.95 else f"{height:.1f}"
        axes.annotate(value, (x, top), (0, 3), textcoords="offset points", ha="center")
    axes.set_xticks(at, [name.translate(_SUBSCRIPTS) for name in names], fontsize="small")
    axes.set_xlim(-0.6, max(len(names), len(MAJOR_OXIDES)) - 0.4)
    axes.set_ylim(0, 1.14 * max(values.max(), tops.max()))
    axes.set_ylabel("weight %" if as_oxides else "atomic %")


def is_rock(verdict: Verdict) -> bool:
    """Whether it belongs on the TAS diagram: it falls within it, and may be an igneous rock."""
    if not verdict.oxides:
        return False
    silica, alkali = _tas_point(verdict.oxides)
    if not (_SILICA[0] <= silica <= _SILICA[1] and alkali <= _ALKALI[1]):
        return False
    names = [verdict.label] if verdict.outcome == "identified" else verdict.candidates
    return verdict.outcome == "unknown" or not _IGNEOUS.isdisjoint(names)


def draw_tas(axes: Axes, rocks: Sequence[tuple[str, Verdict]]) -> None:
    """Each name and verdict, of which `is_rock` holds. It needs about 7 by 4.5 inches."""
    for boundary in _BOUNDARIES:
        axes.plot(*np.transpose(boundary), color=GREY, linewidth=0.8)
    for name, (silica, alkali) in _FIELDS.items():
        axes.text(silica, alkali, name, ha="center", va="center", color="0.45", fontsize="small")
    kinds: dict[str, list[tuple[float, ...]]] = defaultdict(list)
    for name, verdict in rocks:
        point, sigma = _tas_point(verdict.oxides or {}), verdict.oxides_sigma or {}
        alkali_sigma = math.hypot(sigma.get("Na2O", 0), sigma.get("K2O", 0))
        kind = verdict.label if verdict.outcome == "identified" else None
        kinds[kind or ""].append((*point, sigma.get("SiO2", 0), alkali_sigma))
        if len(rocks) <= _MAX_NAMED:
            axes.annotate(short(name, 20), point, (5, 4), textcoords="offset points", size="small")
    step = math.ceil(len(rocks) / _MAX_ERROR_BARS)
    for number, kind in enumerate(sorted(kinds, key=lambda kind: (not kind, kind))):
        x, y, x_sigma, y_sigma = np.array(kinds[kind]).T
        colour = COLOURS[number % len(COLOURS)] if kind else _INK
        bars = x[::step], y[::step], y_sigma[::step], x_sigma[::step]
        faint = 0.7 if len(rocks) <= _MAX_NAMED else 0.25
        axes.errorbar(*bars, fmt="none", color=colour, linewidth=0.8, alpha=faint)
        axes.scatter(
            x,
            y,
            s=26 if step == 1 else 8,
            marker="osD^vPX"[number % 7] if kind else "o",
            facecolors=colour if kind else "white",
            edgecolors=colour,
            label=kind or "not identified",
            rasterized=step > 1,
            zorder=3,
        )
    axes.set(xlim=_SILICA, ylim=_ALKALI, xlabel="SiO₂ (weight %)", ylabel="Na₂O + K₂O (weight %)")
    if len(rocks) > 1:
        axes.legend(loc="upper right", ncols=min(len(kinds), 2), fontsize="small", borderaxespad=0)


def _tas_point(oxides: Mapping[str, float]) -> tuple[float, float]:
    return oxides.get("SiO2", 0.0), oxides.get("Na2O", 0.0) + oxides.get("K2O", 0.0)


def _table(shares: Sequence[Mapping[str, float]], names: Sequence[str]) -> Floats:
    return np.array([[each.get(name, 0.0) for name in names] for each in shares])


def _worth_a_bar(shares: Sequence[Mapping[str, float]], always: Sequence[str]) -> list[str]:
    """`always`, then the most abundant of the others."""
    others = sorted({name for each in shares for name in each}.difference(always))
    medians = dict(zip(others, np.median(_table(shares, others), axis=0), strict=True))
    others.sort(key=lambda name: -medians[name])
    names = [*always, *(name for name in others if medians[name] >= _MIN_SHARE)]
    return names[:_MAX_BARS] or others[:1]
