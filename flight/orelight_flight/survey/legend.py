"""The classes that a map shows, which are as fine as its verdicts can support.

Over one grain of hematite, the label flickers between hematite, magnetite and goethite. A map
that showed the labels would draw contacts where there are none, and a survey would spend its
shots on them. So labels that are usually among each other's candidates are twins, and share a
class. A class that is usually ambiguous goes by its chemical group, if the model gives one.
"""

from collections import Counter, defaultdict
from collections.abc import Collection

from orelight.verdict import Verdict, fold_label

UNKNOWN = "unknown"
NO_SIGNAL = "no signal"

_MAX_JOINED = 3


def reading(verdict: Verdict) -> str:
    """What a verdict puts at its spot, before twins are merged."""
    if verdict.outcome == "unknown":
        return UNKNOWN
    return NO_SIGNAL if verdict.label is None else verdict.label


class Legend:
    """Add every verdict of a map, then look up the class of each one's `reading`."""

    def __init__(self) -> None:
        self._spots: Counter[str] = Counter()
        self._groups: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._mentions: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def add(self, verdict: Verdict) -> None:
        label = reading(verdict)
        self._spots[label] += 1
        others = [] if label == UNKNOWN else [verdict.group or label, *verdict.candidates]
        self._mentions[label].update(dict.fromkeys([label, *others], 1))
        if verdict.outcome == "ambiguous" and verdict.group:
            self._groups[label][verdict.group] += 1

    def classes(self) -> dict[str, str]:
        classes: dict[str, str] = {}
        for label in self._spots:
            if label not in classes:
                twins = self._twins(label)
                classes |= dict.fromkeys(twins, self._name(twins))
        return classes

    def showing(self, wanted: Collection[str]) -> set[str]:
        """The classes whose spots usually have one of these as a candidate or as their group."""
        folded = set(map(fold_label, wanted))
        return {
            name
            for label, name in (self.classes() if folded else {}).items()
            for mention in self._mentions[label]
            if self._usual(label, mention) and fold_label(mention) in folded
        }

    def _twins(self, label: str) -> list[str]:
        twins = [label]
        for each in twins:  # which grows, so that a twin's twins join too
            twins += [
                other
                for other in self._mentions[each]
                if other not in twins and self._usual(each, other) and self._usual(other, each)
            ]
        return twins

    def _usual(self, label: str, mention: str) -> bool:
        return 2 * self._mentions[label][mention] > self._spots[label]

    def _name(self, twins: list[str]) -> str:
        groups = sum((self._groups[label] for label in twins), Counter[str]())
        if 2 * groups.total() > sum(self._spots[label] for label in twins):
            return groups.most_common(1)[0][0]
        commonest = sorted(twins, key=lambda label: (-self._spots[label], label))
        more = "/…" if len(twins) > _MAX_JOINED else ""
        return "/".join(sorted(commonest[:_MAX_JOINED])) + more
