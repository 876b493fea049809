"""Turns what `orelight ctl record` logged into a library."""

import os
import tempfile
from collections.abc import Callable, Collection
from itertools import groupby
from pathlib import Path

from orelight.errors import OrelightError
from orelight_flight.log.reader import Log, LoggedFrame
from orelight_ground.library import Library, load_library, write_npz
from orelight_ground.text.verdicts import counted, listed


def export_recordings(
    log: Log, output: Path, without: Collection[str], notice: Callable[[str], None]
) -> Library:
    """Write the library, and return it for its labels and groups. Its counts are in `output`.

    `without` names specimens or classes to leave out.
    """
    everything = list(log.recordings())
    names = {report.target_id: {report.label, report.specimen} for report in everything}
    if strangers := set(without).difference(*names.values()):
        raise OrelightError(f"no class or specimen is called {', '.join(sorted(strangers))}")
    reports = {r.target_id: r for r in everything if names[r.target_id].isdisjoint(without)}
    owed = {id: report.frames for id, report in reports.items()}
    darkened: set[bool] = set()

    # Each run of like frames is a file, so that other axes and settings are treated just as
    # they are in any library.
    with tempfile.TemporaryDirectory(prefix=".export-", dir=output.parent) as folder:
        parts: list[Path] = []
        for id, shots in log.targets(reports):
            report = reports[id]
            owed[id] -= len(shots)
            for _, run in groupby(shots.values(), _conditions):
                frames = list(run)
                darkened.add(bool(frames[0].setup.dark))
                parts.append(Path(folder, f"recording {len(parts) + 1}.npz"))
                write_npz(
                    parts[-1],
                    (frame.counts for frame in frames),
                    frames[0].wavelength_nm,
                    [report.label] * len(frames),
                    [report.specimen] * len(frames),
                    acquisition=frames[0].acquisition,
                )
        lost = [reports[id].specimen for id, frames in owed.items() if frames > 0]
        _check_losses(lost, sum(max(frames, 0) for frames in owed.values()), output, notice)
        if not parts:
            raise OrelightError(
                f"{log.folder} has no recorded frames. Take some: "
                "orelight ctl record LABEL --specimen NAME --shots N"
            )
        if len(darkened) > 1:
            notice(
                "a dark frame was subtracted from some frames and not from others, and a model "
                "may learn that difference. Leave one kind out with --without"
            )
        try:
            library = load_library(*parts, notice=lambda text: notice(_unplaced(text, folder)))
        except OrelightError as error:
            raise OrelightError(_unplaced(str(error), folder)) from None
        axis_nm, settings = library.wavelength_nm, library.acquisition
        write_npz(
            output, library.blocks(), axis_nm, library.labels, library.groups, acquisition=settings
        )
    return library


def _conditions(frame: LoggedFrame) -> object:
    return frame.setup.id, frame.acquisition


def _check_losses(
    specimens: list[str], frames: int, output: Path, notice: Callable[[str], None]
) -> None:
    if not specimens:
        return
    loss = f"the log no longer has {counted(frames, 'frame')} of {listed(specimens, 10)}"
    if output.exists():
        raise OrelightError(
            f"{loss}, and {output} may be the only copy. Export under another name, and give "
            "both to train, which drops the repeats"
        )
    notice(f"{loss}: the quota deletes the oldest")


def _unplaced(text: str, folder: str) -> str:
    """Take the temporary files' paths out of a message."""
    return text.replace(f"{Path(folder)}{os.sep}", "").replace(".npz", "")
