"""`orelight log export`"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from orelight.errors import OrelightError
from orelight_ground.commands.options import check_output
from orelight_ground.terminal import say, table, warn
from orelight_ground.verdict_text import counted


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
    from orelight_ground.recordings import export_recordings

    if output.suffix.lower() != ".npz":
        raise OrelightError(f"{output}: an exported library is an .npz file, so name it that way")
    check_output(output)
    library = export_recordings(open_log(folder), output, without, warn)
    frames = Counter(library.labels.tolist())
    specimens = Counter(label for label, _ in set(zip(library.labels, library.groups, strict=True)))
    table(["class", "specimens", "frames"], [[c, specimens[c], n] for c, n in frames.items()])
    say(f"Wrote {output}: {counted(len(library), 'frame')} of {counted(len(frames), 'class')}")
