"""`orelight ctl status` and `tail`"""

from orelight_flight.telemetry import Status
from orelight_ground.commands.ctl.connection import LOCAL, Connection
from orelight_ground.text.telemetry import status_lines, telemetry_line
from orelight_ground.text.terminal import emit, say, warn


def status(*, json: bool = False, connection: Connection = LOCAL) -> None:
    """Show the laser, the link, the model and anything that is wrong.

    Args:
        json: Print one JSON object.
    """
    with connection.open() as daemon:
        report = daemon.status()
    if json:
        emit(report)
    else:
        say("\n".join(status_lines(report)))


def tail(*, json: bool = False, connection: Connection = LOCAL) -> None:
    """Print shots, verdicts, move requests and events as they happen, until Ctrl-C.

    Args:
        json: Print one JSON object a message, housekeeping included.
    """
    with connection.open() as daemon:
        while True:
            message = daemon.receive(connection.timeout) or daemon.status()
            if daemon.missed:
                warn(f"{daemon.missed} messages were missed. The log has every result and event")
                daemon.missed = 0
            if json:
                emit(message)
            elif not isinstance(message, Status):
                say(telemetry_line(message))
