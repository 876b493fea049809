"""Random compounds that are none of the targets. They teach a model what to call unknown."""

import numpy as np

from orelight.arrays import Floats
from orelight.errors import OrelightError
from orelight_sim.physics.atoms import atoms
from orelight_sim.targets.formulas import draw_composition
from orelight_sim.targets.materials import TargetSet

PREFIX = "other:"

# Families of cations, and how often each member is drawn: roughly as often as it forms minerals.
FAMILIES = {
    "silicon": (8, "Si"),
    "aluminium": (5, "Al"),
    "magnesium": (5, "Mg"),
    "calcium": (5, "Ca"),
    "iron": (5, "Fe"),
    "alkali metals": (3, "Li Na K"),
    "other light elements": (1, "Be B Sr Ba"),
    "Ti to Mn": (2, "Ti V Cr Mn"),
    "Co to Zn": (2, "Co Ni Cu Zn"),
    "heavy metals": (0.5, "As Y Zr Nb Mo Ag Cd Sn Sb La Ce Ta W Pt Au Hg Pb Bi"),
}
ANIONS = {
    "": 1,
    "O1.5": 1.5,
    "O2H2": 0.5,
    "SiO3": 1.5,
    "Si2O5.5": 1.5,
    "CO3": 0.5,
    "SO4": 0.5,
    "P0.7O2.7": 2,
    "S": 1,
    "F2": 0.25,
    "Cl": 0.25,
}

# These barely show, or come from the air too, so a spectrum cannot be told apart by them.
WEAK_EMITTERS = ("H", "C", "N", "O", "F", "S", "Cl")
MIN_DIFFERENCE = 0.22  # the share of the other atoms that must differ from every target's


def draw_decoys(targets: TargetSet, count: int, rng: np.random.Generator) -> list[tuple[str, str]]:
    """Each decoy's label, which names the family of its chief cation, and its formula."""
    cations = [(s, name) for name, (_, symbols) in FAMILIES.items() for s in symbols.split()]
    odds = np.array([FAMILIES[name][0] for _, name in cations])
    known = np.array([_detectable(targets.bulk(name, rng)) for name in targets.names * 30])
    anions, anion_odds = list(ANIONS), np.array(list(ANIONS.values()))
    decoys = []
    for _ in range(20 * count):
        picks = rng.choice(len(cations), rng.choice([1, 1, 2, 2, 3]), False, odds / odds.sum())
        shares = np.sort(rng.dirichlet(np.full(len(picks), 2.0)))[::-1] + 0.01
        formula = "".join(f"{cations[p][0]}{s:.2f}" for p, s in zip(picks, shares, strict=True))
        formula += anions[rng.choice(len(anions), p=anion_odds / anion_odds.sum())]
        difference = abs(known - _detectable(draw_composition(formula, rng))).sum(axis=1).min() / 2
        if difference > MIN_DIFFERENCE:
            decoys.append((PREFIX + cations[picks[0]][1], formula))
        if len(decoys) == count:
            return sorted(decoys, key=lambda decoy: decoy[0])
    raise OrelightError("the targets leave too few compounds unlike them. Ask for no decoys")


def _detectable(composition: Floats) -> Floats:
    kept = composition.copy()
    kept[[atoms().symbols.index(symbol) for symbol in WEAK_EMITTERS]] = 0
    return np.asarray(kept / (kept.sum() or 1))
