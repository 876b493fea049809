"""Files the targets of a named group in a library."""

import hashlib
from collections.abc import Collection, Sequence
from pathlib import Path

from orelight.errors import OrelightError
from orelight_flight.telemetry import VerdictReport
from orelight_ground.campaign.groups import possible_groups
from orelight_ground.campaign.sources import Campaign
from orelight_ground.library import write_npz


def choose_targets(
    campaign: Campaign, names: Sequence[str], without: Collection[str]
) -> list[VerdictReport]:
    """The targets of these groups. A target's name stands for that target alone."""
    targets = {report.target for report in campaign.verdicts}
    chosen: dict[str, list[VerdictReport]] = {}
    for group in possible_groups(campaign) if set(names) - targets else ():
        if group.id in names:
            chosen[group.id] = [member.report for member in group.members]
            if chosen.keys() >= set(names) - targets:
                break
    for name in sorted(set(names) - chosen.keys()):
        chosen[name] = [report for report in campaign.verdicts if report.target == name]
        if not chosen[name]:
            raise OrelightError(
                f"there is no group or target {name}. New targets may have changed the "
                "groups, so look again: orelight log unknowns"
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
    for seen in campaign.frames_of({report.target_id for report in reports}):
        folder.mkdir(parents=True, exist_ok=True)
        digest = hashlib.sha256(seen.report.target_id.encode()).hexdigest()[:16]
        path, frames = folder / f"target-{digest}.npz", len(seen.counts)
        labels, specimens = [label] * frames, [seen.report.target] * frames
        write_npz(
            path, [seen.counts], seen.wavelength_nm, labels, specimens, acquisition=seen.acquisition
        )
        written[path] = frames
    return written
