"""Sorts targets into groups that look like one material, and files a named group in a library."""

import hashlib
import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from orelight.arrays import Floats
from orelight.errors import OrelightError
from orelight.verdict import Outcome
from orelight_flight.downlink.likeness import signature
from orelight_flight.telemetry import VerdictReport
from orelight_ground.campaign.sources import Campaign
from orelight_ground.library import write_npz
from orelight_sim.identify import Identification, identify

OUTCOMES: tuple[Outcome, ...] = ("unknown", "ambiguous", "identified")
MOST_TARGETS = 2000  # of one outcome


@dataclass(frozen=True)
class Member:
    report: VerdictReport
    frames: int
    mean_counts: Floats
    signature: Floats
    spacing: float


@dataclass(frozen=True)
class Group:
    """`id` is a digest of the members, so an id that was looked at never names other targets."""

    id: str
    members: list[Member]
    wavelength_nm: Floats

    @property
    def outcome(self) -> Outcome:
        return self.members[0].report.verdict.outcome

    @property
    def targets(self) -> list[str]:
        return [member.report.target for member in self.members]

    @property
    def frames(self) -> int:
        return sum(member.frames for member in self.members)

    @property
    def novelty(self) -> float:
        return float(np.median([member.report.verdict.novelty or 0 for member in self.members]))

    @property
    def nearest(self) -> list[str]:
        votes: Counter[str] = Counter()
        for member in self.members:
            nearest = member.report.verdict.nearest
            votes.update({name: len(nearest) - place for place, name in enumerate(nearest)})
        return [name for name, _ in votes.most_common(3)]

    @cached_property
    def mean_counts(self) -> Floats:
        mean: Floats = np.mean([member.mean_counts for member in self.members], axis=0)
        return mean

    @cached_property
    def lines(self) -> Identification:
        return identify(self.wavelength_nm, self.mean_counts)


def find_groups(campaign: Campaign, outcome: Outcome, notice: Callable[[str], None]) -> list[Group]:
    """The targets with this outcome that have spectra, the largest group first."""
    numbers = {report.target_id: number for number, report in enumerate(campaign.verdicts)}
    reports = [report for report in campaign.verdicts if report.verdict.outcome == outcome]
    if len(reports) > MOST_TARGETS:
        notice(f"only the {MOST_TARGETS:,} most novel of {len(reports):,} {outcome} are grouped")
        reports = heapq.nlargest(MOST_TARGETS, reports, lambda each: each.verdict.novelty or 0)
    by_axis: dict[bytes, list[Member]] = defaultdict(list)
    for seen in campaign.sightings({report.target_id for report in reports}):
        mean = seen.counts.mean(axis=0)
        member = Member(seen.report, len(seen.counts), mean, signature(mean), seen.spacing)
        by_axis[seen.wavelength_nm.tobytes()].append(member)
    groups = []
    for axis, members in by_axis.items():
        for cluster in _clusters(members):
            roll = [(numbers[each.report.target_id], each.report.target) for each in cluster]
            id = hashlib.sha256(ascii(roll).encode()).hexdigest()[:6]
            groups.append(Group(id, cluster, np.frombuffer(axis)))
    return sorted(groups, key=lambda group: (-len(group.members), -group.novelty))


def choose_targets(
    campaign: Campaign, names: Sequence[str], without: Collection[str]
) -> list[VerdictReport]:
    """The targets of these groups. A target's name stands for that target alone."""
    chosen: dict[str, list[VerdictReport]] = {}
    for outcome in OUTCOMES:
        if chosen.keys() < set(names):
            groups = find_groups(campaign, outcome, lambda _: None)
            chosen |= {g.id: [m.report for m in g.members] for g in groups if g.id in names}
    for name in set(names) - chosen.keys():
        chosen[name] = [report for report in campaign.verdicts if report.target == name]
        if not chosen[name]:
            raise OrelightError(
                f"there is no group or target {name}. A group's id changes when it gains a "
                "target, so look again: orelight log unknowns"
            )
        if len(chosen[name]) > 1:
            raise OrelightError(f"{len(chosen[name])} targets are called {name}. Give a group's id")
    reports = {report.target_id: report for name in names for report in chosen[name]}
    if strangers := set(without) - {report.target for report in reports.values()}:
        raise OrelightError(f"cannot leave out {', '.join(sorted(strangers))}: not in the group")
    return [report for report in reports.values() if report.target not in without]


def add_to_library(
    campaign: Campaign, reports: Sequence[VerdictReport], label: str, folder: Path
) -> dict[Path, int]:
    """Write a file a target, and return the frames in each.

    The file is named for the target and not for the label, so naming it again corrects a
    mistake. It can never be in the library under two labels.
    """
    written = {}
    for seen in campaign.sightings({report.target_id for report in reports}):
        folder.mkdir(parents=True, exist_ok=True)
        digest = hashlib.sha256(seen.report.target_id.encode()).hexdigest()[:16]
        path, frames = folder / f"target-{digest}.npz", len(seen.counts)
        labels, specimens = [label] * frames, [seen.report.target] * frames
        write_npz(
            path, [seen.counts], seen.wavelength_nm, labels, specimens, acquisition=seen.acquisition
        )
        written[path] = frames
    return written


def _clusters(members: list[Member]) -> list[list[Member]]:
    """Average linkage, cut at the distance that parts the classes that the model does know."""
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(members) == 1:
        return [members]
    signatures = np.array([member.signature for member in members], np.float64)
    distances = np.maximum(1 - signatures @ signatures.T, 0)[np.triu_indices(len(members), 1)]
    spacing = np.median([member.spacing for member in members])
    numbers = fcluster(linkage(distances, "average"), spacing, "distance")
    return [[members[at] for at in np.flatnonzero(numbers == n)] for n in np.unique(numbers)]
