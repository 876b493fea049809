"""`orelight ctl status`, `tail` and `watch`"""

import sys
import time
from contextlib import suppress

from orelight.errors import OrelightError
from orelight_flight.client import NoAnswer
from orelight_flight.telemetry import Status
from orelight_ground.commands.ctl.connection import LOCAL, Connection
from orelight_ground.text.telemetry import status_lines, telemetry_lines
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
                say("\n".join(telemetry_lines(message)))


_FRAME_S = 0.1


def watch(*, connection: Connection = LOCAL) -> None:
    """Show the spectrum, leading classes, entropy, laser budget and link live, until Ctrl-C."""
    from rich.live import Live

    from orelight_ground.text.live_view import LiveView

    if not sys.stdout.isatty():
        raise OrelightError("the live view needs a terminal. For a file or a pipe: ctl tail")
    with connection.open() as daemon:
        view = LiveView(connection.address, daemon.subscribe(), time.monotonic())
        with suppress(KeyboardInterrupt), Live(view, screen=True, auto_refresh=False) as live:
            while True:
                live.refresh()
                with suppress(NoAnswer):  # the view says so, and the daemon may come back
                    view.update(daemon.receive(0.5), time.monotonic())
                    until = time.monotonic() + _FRAME_S
                    while (left_s := until - time.monotonic()) > 0:
                        view.update(daemon.receive(left_s), time.monotonic())
                view.update(None, time.monotonic())
