"""The end of every command that could not read all that a rover stored."""

from collections.abc import Sequence

from orelight.errors import OrelightError
from orelight_ground.text.terminal import warn


def fail_on_losses(losses: Sequence[object]) -> None:
    """Call it last, once all that could be read has been shown or written."""
    for loss in losses:
        warn(str(loss))
    if losses:
        raise OrelightError("some records are lost to damage. Every sound one was read")
