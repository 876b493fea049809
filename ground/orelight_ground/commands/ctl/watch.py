"""`orelight ctl watch`"""

import sys
import time
from contextlib import suppress

from orelight.errors import OrelightError
from orelight_flight.client import NoAnswer
from orelight_ground.commands.ctl.connection import LOCAL, Connection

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
