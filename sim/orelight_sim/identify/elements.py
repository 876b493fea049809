"""Name the elements in a spectrum, and the atomic line of each peak.

Almost every element has a line near any wavelength, so one match means nothing. An element is
named when its strongest lines are all there, more often than chance would put peaks on them.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from orelight.arrays import Floats
from orelight_sim.identify.matching import Matcher, Pattern, relative_heights
from orelight_sim.identify.peaks import find_peaks
from orelight_sim.physics.atoms import STAGES, atoms

# Elements that rocks, metals, lamps and air commonly hold. The others need more evidence.
COMMON = "H C N O Li Na Mg Al Si Ar K Ca Ti Cr Mn Fe Cu Sr Ba"
LIKELY = "Be B F Ne P S Cl V Co Ni Zn As Rb Y Zr Mo Ag Cd Sn Sb W Au Hg Pb Bi"

GASES = ("N", "O", "Ar")  # more likely the atmosphere's than the target's, so they rank lower

MAX_PEAKS = 600
MAX_SHIFT_NM = 0.5
MIN_EXPECTED = 0.03  # the share of a peak's height that a line must explain to name it
SHIFT_COST = 3.0  # extra log odds that the first element needs, because the shift is fitted to it
BEND_COST = 1.5  # extra log odds that a later element needs, for each tolerance off that shift
_BENDS = np.array([0, -1, 1, -2, 2])

Patterns = dict[tuple[int, bool], Pattern]  # by atomic number, and whether the plasma is early


@dataclass(frozen=True)
class Line:
    element: str
    stage: str  # I is the atom, and II its first ion
    wavelength_nm: float

    def __str__(self) -> str:
        return f"{self.element} {self.stage} {self.wavelength_nm:.2f}"


@dataclass(frozen=True)
class NamedPeak:
    wavelength_nm: float  # where the spectrum shows it
    height: float  # counts above its surroundings
    line: Line


@dataclass(frozen=True)
class Identification:
    elements: list[str]  # likeliest first
    peaks: list[NamedPeak]  # tallest first
    shift_nm: float = 0.0  # how far the peaks lie above their lines
    tolerance_nm: float = 0.0


def identify(wavelength_nm: Floats, counts: Floats) -> Identification:
    """Name the elements and peaks of one frame on an ascending axis."""
    peaks = find_peaks(wavelength_nm, counts).tallest(MAX_PEAKS)
    if len(peaks) < 3:  # with the axis free to shift, any one or two would match something
        return Identification([], [])
    matcher = Matcher(_live(wavelength_nm, counts), peaks)
    elements = range(1, len(atoms().symbols))
    patterns = {(z, early): matcher.pattern(z, early) for z in elements for early in (True, False)}
    shift_nm = _best_shift(matcher, patterns)
    evidence, tallest, shifts_nm = _accept(matcher, patterns, shift_nm)
    if not evidence:
        return Identification([], [])

    named = []
    for peak in np.argsort(-peaks.height):
        seen_nm, height = float(peaks.wavelength_nm[peak]), float(peaks.height[peak])
        line = _likeliest(seen_nm, shifts_nm, 1.5 * matcher.reach_nm[peak], tallest / height)
        if line is not None:
            named.append(NamedPeak(seen_nm, height, line))
    weights: dict[str, float] = defaultdict(float)
    for each in named:
        element = each.line.element
        weights[element] += each.height * evidence[element] * (0.1 if element in GASES else 1)
    ranked = sorted(weights, key=weights.__getitem__, reverse=True)
    return Identification(ranked, named, shift_nm, matcher.tolerance_nm)


def _live(wavelength_nm: Floats, counts: Floats) -> Floats:
    """The axis less the stretches that were clipped or padded, where no line could show."""
    flat = np.append(counts[1:] == counts[:-1], False)
    live = np.convolve(flat, np.ones(201), "full")[100:-100] < 120
    return wavelength_nm[live] if live.mean() > 0.25 else wavelength_nm


def _best_shift(matcher: Matcher, patterns: Patterns) -> float:
    step_nm = max(matcher.tolerance_nm / 3, MAX_SHIFT_NM / 40)
    steps = int(MAX_SHIFT_NM / step_nm)
    shifts_nm = np.arange(-steps, steps + 1) * step_nm
    support = -abs(shifts_nm)
    for (element, _), pattern in patterns.items():
        support += np.maximum(matcher.evidence(pattern, shifts_nm) - _needed(element), 0)
    return float(shifts_nm[support.argmax()])


def _accept(
    matcher: Matcher, patterns: Patterns, shift_nm: float
) -> tuple[dict[str, float], Floats, Floats]:
    """The evidence for each element that has enough, its tallest line's height, and its shift.

    The best supported goes first, and claims its peaks, which then count for no other.
    """
    evidence: dict[str, float] = {}
    tallest = np.zeros(len(atoms().symbols))
    shifts_nm = np.full(len(tallest), shift_nm)
    trials_nm = shift_nm + matcher.tolerance_nm * _BENDS
    unclaimed = np.ones(len(matcher.reach_nm), bool)
    while patterns:
        costs = BEND_COST * abs(_BENDS) if evidence else np.where(_BENDS, np.inf, 0)
        odds = {key: matcher.evidence(each, trials_nm, unclaimed) for key, each in patterns.items()}
        margins = {key: (odds[key] - costs).max() - _needed(key[0]) for key in patterns}
        element, early = best = max(margins, key=margins.__getitem__)
        if margins[best] < (0 if evidence else SHIFT_COST):
            break
        evidence[atoms().symbols[element]] = margins[best] + _needed(element)
        shifts_nm[element] = trials_nm[(odds[best] - costs).argmax()]
        claimed, tallest[element] = matcher.claim(element, early, shifts_nm[element])
        unclaimed[claimed] = False
        hopeful = [key for key in patterns if odds[key].max() >= _needed(key[0])]
        patterns = {key: patterns[key] for key in hopeful if key[0] != element}
    return evidence, tallest, shifts_nm


def _likeliest(
    seen_nm: float, shifts_nm: Floats, tolerance_nm: float, tallest: Floats
) -> Line | None:
    """The line that should stand highest here, given each element's shift and tallest."""
    table = atoms()
    bounds_nm = (
        np.array([-shifts_nm.max() - tolerance_nm, tolerance_nm - shifts_nm.min()]) + seen_nm
    )
    near = np.arange(*np.searchsorted(table.lines.wavelength_nm, bounds_nm.astype(np.float32)))
    elements = table.lines.element[near]
    offset = (table.lines.wavelength_nm[near] + shifts_nm[elements] - seen_nm) / tolerance_nm
    expected = tallest[elements] * relative_heights()[near] * (abs(offset) <= 1)
    score = np.where(expected > MIN_EXPECTED, expected * np.exp(-2 * offset**2), 0)
    if not score.any():
        return None
    line = near[score.argmax()]
    return Line(
        table.symbols[table.lines.element[line]],
        STAGES[table.lines.charge[line]],
        round(float(table.lines.wavelength_nm[line]), 3),
    )


def _needed(element: int) -> float:
    """The log odds against chance at which an element is named."""
    symbol = atoms().symbols[element]
    if symbol == "H":  # it has only one strong line
        return 2.0
    return 3.5 if symbol in COMMON.split() else 7.0 if symbol in LIKELY.split() else 14.0
