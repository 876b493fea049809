"""The key to a map of classes: each one's colour, symbol and share. It needs only numpy."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from orelight.arrays import Floats, Ints
from orelight_flight.survey.legend import NO_SIGNAL, UNKNOWN

# Paul Tol's "muted" scheme, for readers with any kind of colour blindness. It is ordered so that
# the commonest classes differ most in lightness too.
_COLOURS = (
    *("#ddcc77", "#88ccee", "#882255", "#117733", "#cc6677"),
    *("#332288", "#44aa99", "#999933", "#aa4499"),
)
_RARER = "#8c8c8c"
_SPECIAL = {UNKNOWN: ("#000000", "?"), NO_SIGNAL: ("#e4e4e4", "-")}


@dataclass(frozen=True)
class KeyEntry:
    """`number` is the class's place in the list that the key was made from. The `symbol` is a
    letter, so that nobody has to rely on colour. Classes beyond the ninth share one of each."""

    number: int
    name: str
    colour: str
    symbol: str
    spots: int
    share: float

    @property
    def rgb(self) -> tuple[int, ...]:
        return tuple(bytes.fromhex(self.colour[1:]))

    @property
    def ink(self) -> str:
        """The colour in which text shows on this one."""
        return "#000000" if np.dot(self.rgb, [0.3, 0.59, 0.11]) > 120 else "#ffffff"


def make_key(classes: Sequence[str], index: Ints, share: Floats) -> list[KeyEntry]:
    """The largest class first, and what has no class last. `index` and `share` are by spot."""
    spots = np.bincount(index, minlength=len(classes))
    shares = np.bincount(index, share, len(classes))
    order = sorted(range(len(classes)), key=lambda n: (classes[n] in _SPECIAL, -shares[n]))
    entries = []
    for rank, number in enumerate(order):
        own = (_COLOURS[rank], chr(ord("A") + rank)) if rank < len(_COLOURS) else (_RARER, "+")
        colour, symbol = _SPECIAL.get(classes[number], own)
        size = int(spots[number]), float(shares[number])
        entries.append(KeyEntry(number, classes[number], colour, symbol, *size))
    return entries


def condensed(key: Sequence[KeyEntry]) -> list[KeyEntry]:
    """The key with one entry for all the classes that share a colour."""
    rarer = [entry for entry in key if entry.colour == _RARER]
    if len(rarer) < 2:
        return list(key)
    size = sum(entry.spots for entry in rarer), sum(entry.share for entry in rarer)
    rest = KeyEntry(-1, f"{len(rarer)} rarer classes", _RARER, "+", *size)
    return [rest if entry is rarer[0] else entry for entry in key if entry not in rarer[1:]]


def share_text(share: float) -> str:
    return "<0.1%" if share < 0.0005 else f"{share:.1%}"
