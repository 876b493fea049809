"""Check `--report` and `--plot` before any work is done."""

from pathlib import Path

from orelight.errors import OrelightError
from orelight_ground.commands.options import check_output


def check_report(path: Path | None, *inputs: Path | str) -> None:
    _check(path, (".html", ".htm"), inputs)


def check_plot(path: Path | None, *inputs: Path | str) -> None:
    _check(path, (".png", ".svg", ".pdf"), inputs)


def _check(path: Path | None, suffixes: tuple[str, ...], inputs: tuple[Path | str, ...]) -> None:
    """No spectrum has such a suffix, so none in a library's folder can be overwritten."""
    check_output(path, *inputs)
    if path and path.suffix.lower() not in suffixes:
        raise OrelightError(
            f"cannot write {path}: give a name that ends in {' or '.join(suffixes)}."
        )
