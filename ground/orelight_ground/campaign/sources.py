"""A campaign's verdicts and spectra, read from either a daemon's log or its downlinks."""

import zlib
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from orelight.acquisition import Acquisition
from orelight.arrays import Floats
from orelight.axis.channels import ascending_pixels
from orelight.errors import OrelightError
from orelight_flight.downlink.codec import expand
from orelight_flight.downlink.format import PackedFrame, PackedSetup
from orelight_flight.downlink.selection import FrameFilter, VerdictSummary
from orelight_flight.log.reader import Log, open_log
from orelight_flight.telemetry import VerdictReport
from orelight_ground.campaign.downlink_folder import PARTIAL, WHOLE, downlink_files, read_downlink
from orelight_ground.text.telemetry import damage_lines
from orelight_ground.text.verdicts import counted

Reports = dict[str, VerdictReport]
Frames = dict[str, dict[int, tuple[PackedFrame, PackedSetup]]]


@dataclass(frozen=True)
class TargetFrames:
    """A target's usable frames. `spacing` is how far apart its model's classes lie."""

    report: VerdictReport
    wavelength_nm: Floats
    counts: Floats
    acquisition: Acquisition
    spacing: float


@dataclass(frozen=True)
class Campaign:
    """`frames_of` takes targets' ids, and yields those whose frames are here, one at a time.

    gaps: what is known to be missing, in words.
    """

    origin: str
    verdicts: list[VerdictReport]
    frames_of: Callable[[Collection[str]], Iterator[TargetFrames]]
    gaps: list[str]


def open_campaign(path: Path) -> Campaign:
    """Take a folder of downlinks, one downlink, a daemon's state folder or its log."""
    if path.is_file():
        return _from_downlinks([path])
    if files := downlink_files(path, WHOLE, PARTIAL):
        return _from_downlinks(files)
    try:
        log = open_log(path)
    except OrelightError:
        problem = "holds neither a log nor a downlink" if path.is_dir() else "does not exist"
        raise OrelightError(
            f"{path} {problem}. Name a daemon's state folder, or the folder that "
            "`orelight ctl downlink` filled"
        ) from None
    reports = {report.target_id: report for report in log.verdicts()}
    gaps = damage_lines(log.damaged)
    return Campaign("the daemon's log", [*reports.values()], partial(_logged, log, reports), gaps)


def _logged(log: Log, reports: Reports, ids: Collection[str]) -> Iterator[TargetFrames]:
    frame_filter = FrameFilter(log)
    for id, shots in log.targets(ids) if ids else ():
        report = reports[id]
        if frames := [
            shots[shot] for shot in frame_filter.usable(VerdictSummary.of(report), shots)
        ]:
            pixels = ascending_pixels(frames[0].wavelength_nm)
            counts = np.array([frame.counts[pixels] for frame in frames], np.float32)
            axis_nm, spacing = frames[0].wavelength_nm[pixels], frame_filter.spacing(report.model)
            yield TargetFrames(report, axis_nm, counts, frames[0].acquisition, spacing)


def _from_downlinks(paths: list[Path]) -> Campaign:
    reports: Reports = {}
    frames: Frames = {}
    gaps, ids, follows, left = [], set(), set(), 0
    for path in paths:
        downlink = read_downlink(path)
        reports |= {report.target_id: report for report in downlink.verdicts}
        for frame, setup in downlink.frames:
            frames.setdefault(frame.target_id, {})[frame.shot] = frame, setup
        if contents := downlink.contents:
            ids.add(contents.id)
            follows.add(contents.after)
            left = contents.verdicts_left
        if not downlink.whole:
            state = "still arriving" if path.suffix == PARTIAL else "cut short or damaged"
            gaps.append(f"{path} is {state}, and only its sound records were read")
    if left:
        gaps.append(f"{counted(left, 'verdict')} did not fit in the last downlink")
    if not follows <= ids | {None}:
        gaps.append("earlier downlinks are missing: name the folder that holds them all")
    origin = counted(len(paths), "downlink")
    return Campaign(origin, [*reports.values()], partial(_downlinked, reports, frames), gaps)


def _downlinked(reports: Reports, frames: Frames, ids: Collection[str]) -> Iterator[TargetFrames]:
    for id, report in reports.items():
        if id in ids and id in frames:
            shots = [frames[id][shot] for shot in sorted(frames[id])]
            setup = shots[0][1]
            try:
                axis_nm = setup.axis.expand()
                counts = np.array([expand(frame.counts, len(axis_nm)) for frame, _ in shots])
            except (ValueError, IndexError, OverflowError, zlib.error):
                raise OrelightError(f"the spectra of {report.target} are malformed") from None
            yield TargetFrames(report, axis_nm, counts, setup.acquisition, setup.spacing)
