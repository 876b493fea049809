"""`orelight log export`"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from orelight_ground.commands.outputs import LIBRARY, check_output
from orelight_ground.text.terminal import say, table, warn
from orelight_ground.text.verdicts import counted


def export(
    folder: Path,
    /,
    *,
    output: Annotated[Path, Parameter(name=["--output", "-o"])],
    without: Sequence[str] = (),
) -> None:
    """Write the frames that `ctl record` took as a library, less the dark frame then in force.

    Args:
        folder: The daemon's state folder, or the log folder in it.
        output: The .npz file to write.
        without: A specimen or a class to leave out. May be repeated.
    """
    from orelight_flight.log.reader import open_log
    from orelight_ground.campaign.recordings import export_recordings

    check_output(output, suffixes=LIBRARY)
    library = export_recordings(open_log(folder), output, without, warn)
    frames = Counter(library.labels.tolist())
    specimens = Counter(label for label, _ in set(zip(library.labels, library.groups, strict=True)))
    table(["class", "specimens", "frames"], [[c, specimens[c], n] for c, n in frames.items()])
    say(f"Wrote {output}: {counted(len(library), 'frame')} of {counted(len(frames), 'class')}")
