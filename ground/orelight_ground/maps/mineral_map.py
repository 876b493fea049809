"""All that a map shows of a scan's verdicts, kept compactly as they go by."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from orelight.arrays import Floats, Ints
from orelight.verdict import MAJOR_OXIDES, Verdict
from orelight_flight.survey.legend import NO_SIGNAL, UNKNOWN, Legend, reading
from orelight_ground.maps.key import KeyEntry, make_key
from orelight_ground.maps.layout import Layout, lay_out
from orelight_ground.text.verdicts import describe, listed

_ROCK_FORMING = ("Si", "Ti", "Al", "Fe", "Mg", "Ca", "Na", "K")
_MAX_ELEMENTS, _MAX_LABELS = 18, 2
_MAJOR_AT_PCT = 10.0  # another element is mapped if a few spots have this much of it
_MIN_TOP_AT_PCT = 5.0  # so that the noise of an absent element does not fill its colour scale


@dataclass(frozen=True)
class Layer:
    """A value for each spot, or NaN, to be drawn on a scale from 0 to `top`."""

    name: str
    unit: str
    values: Floats
    top: float


@dataclass(frozen=True)
class MineralMap:
    """index: each spot's class, as a `KeyEntry.number`.
    checks: the layers of confidence and novelty.
    labels: by class, its spots' commonest labels, where its name does not give them.
    words: each spot's verdict in words.
    oxides: spots x MAJOR_OXIDES x (wt%, sigma), with NaN where a verdict has none.
    """

    positions: Floats
    layout: Layout
    key: list[KeyEntry]
    index: Ints
    checks: list[Layer]
    elements: list[Layer]
    labels: dict[str, str]
    words: list[str]
    oxides: Floats
    outcomes: Counter[str]
    warnings: list[str]


def make_map(positions: Floats, verdicts: Iterable[Verdict], max_novelty: float) -> MineralMap:
    count, legend = len(positions), Legend()
    outcomes: Counter[str] = Counter()
    novelty, has_chemistry = np.full(count, np.nan), np.zeros(count, bool)
    oxides = np.full((count, len(MAJOR_OXIDES), 2), np.nan, np.float32)
    elements: defaultdict[str, array[float]] = defaultdict(lambda: array("f", bytes(4 * count)))
    readings, groups, chances, words, off_axis = [], [], [], [], []
    for spot, verdict in enumerate(verdicts):
        legend.add(verdict)
        outcomes[verdict.outcome] += 1
        readings.append(reading(verdict))
        if verdict.axis_fault:
            off_axis.append(verdict.reason)
        groups.append(verdict.group)
        chances.append([(name, verdict.probabilities[name]) for name in verdict.candidates[:8]])
        words.append(f"{verdict.outcome.replace('_', ' ')}: {describe(verdict)}")
        novelty[spot], has_chemistry[spot] = verdict.novelty, bool(verdict.elements)
        for symbol, share in (verdict.elements or {}).items():
            elements[symbol][spot] = share
        if (shares := verdict.oxides) and (sigmas := verdict.oxides_sigma):
            oxides[spot] = [(shares[name], sigmas[name]) for name in MAJOR_OXIDES]

    names = legend.classes()
    numbers = {name: number for number, name in enumerate(dict.fromkeys(names.values()))}
    index = np.array([numbers[names[each]] for each in readings])
    confidence = np.full(count, np.nan)
    for spot, (own, group, pairs) in enumerate(zip(readings, groups, chances, strict=True)):
        if (drawn := names[own]) not in (UNKNOWN, NO_SIGNAL):
            confidence[spot] = sum(p for name, p in pairs if drawn in (group, names.get(name)))
    layout = lay_out(positions)
    checks = [
        Layer("Confidence", "%", 100 * confidence, 100),
        Layer("Novelty", f"(unknown above {max_novelty:g})", novelty, 2 * min(max_novelty, 5)),
    ]
    columns = {symbol: np.where(has_chemistry, each, np.nan) for symbol, each in elements.items()}
    key = make_key([*numbers], index, layout.share)
    majors = _major_elements(columns)
    warnings = [f"{len(off_axis):,} of the spots are unknown: {why}" for why in off_axis[:1]]
    labels = _commonest_labels(readings, names)
    return MineralMap(
        positions, layout, key, index, checks, majors, labels, words, oxides, outcomes, warnings
    )


def _commonest_labels(readings: list[str], classes: dict[str, str]) -> dict[str, str]:
    members: defaultdict[str, list[str]] = defaultdict(list)
    for label, _ in Counter(readings).most_common():
        if label != classes[label] and label not in classes[label].split("/"):
            members[classes[label]].append(label)
    return {name: listed(labels, _MAX_LABELS) for name, labels in members.items()}


def _major_elements(columns: dict[str, Floats]) -> list[Layer]:
    """The rock-forming elements, and then any other that is plentiful somewhere."""
    peaks = {symbol: float(np.nanquantile(each, 0.998)) for symbol, each in columns.items()}
    others = [s for s, peak in peaks.items() if peak >= _MAJOR_AT_PCT and s not in _ROCK_FORMING]
    others.sort(key=lambda symbol: -np.nansum(columns[symbol]))
    chosen = [symbol for symbol in _ROCK_FORMING if symbol in columns] + others
    return [
        Layer(symbol, "at%", columns[symbol], 5 * np.ceil(max(peaks[symbol], _MIN_TOP_AT_PCT) / 5))
        for symbol in chosen[:_MAX_ELEMENTS]
    ]
