"""Check the files that a command is to write, before any work is done."""

from collections.abc import Sequence
from pathlib import Path

from orelight.errors import OrelightError

# No spectrum has the suffix of a page or a plot, so none in a library's folder can be replaced.
PAGE = (".html", ".htm")
PLOT = (".png", ".svg", ".pdf")
LIBRARY = (".npz",)


def check_output(
    output: Path | None, *inputs: Path | str | None, suffixes: Sequence[str] = ()
) -> None:
    """Refuse an output that cannot be written, is also an input, or has none of the `suffixes`."""
    if output is None:
        return
    if output.is_dir():
        raise OrelightError(f"{output} is a folder. Give a file's name.")
    if not output.parent.is_dir():
        raise OrelightError(f"cannot write {output}: there is no folder {output.parent}.")
    given = [Path(path) for path in inputs if path]
    if output.exists() and any(path.exists() and output.samefile(path) for path in given):
        raise OrelightError(f"{output} is also an input, and would be lost. Choose another name.")
    if suffixes and output.suffix.lower() not in suffixes:
        raise OrelightError(
            f"cannot write {output}: give a name that ends in {' or '.join(suffixes)}."
        )
