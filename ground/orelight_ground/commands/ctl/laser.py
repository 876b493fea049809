"""`orelight ctl arm`, `disarm`, `abort` and `new-counter`"""

from orelight_flight.commands import NewCounter
from orelight_ground.commands.ctl.connection import LOCAL, Connection
from orelight_ground.text.terminal import say


def arm(*, connection: Connection = LOCAL) -> None:
    """Allow shots, until a disarm or a restart."""
    with connection.open() as daemon:
        daemon.arm()
    say("armed")


def disarm(*, connection: Connection = LOCAL) -> None:
    """Forbid shots, and end the target in hand."""
    with connection.open() as daemon:
        daemon.disarm()
    say("disarmed")


def abort(*, connection: Connection = LOCAL) -> None:
    """End the target in hand before its next shot."""
    with connection.open() as daemon:
        daemon.abort()
    say("aborted")


def new_counter(shots: int, /, *, today: int = 0, connection: Connection = LOCAL) -> None:
    """Start a shot counter that is missing or damaged.

    Args:
        shots: All that this laser has fired so far. If in doubt, say more.
        today: How many of them were in the last 24 hours.
    """
    with connection.open() as daemon:
        daemon.send(NewCounter(shots, today))
    say(f"the shot counter starts at {shots:,}")
