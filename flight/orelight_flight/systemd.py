"""Tells systemd that the daemon is ready, and feeds its watchdog."""

import math
import os
import socket
from contextlib import suppress


class Supervisor:
    """Does nothing unless systemd started this process with Type=notify."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        watchdog_s = int(os.environ.get("WATCHDOG_USEC", 0)) / 1e6
        self._interval_s = watchdog_s / 3
        self.feed_at = 0.0 if address and watchdog_s else math.inf

    def notify(self, state: str) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                sender.setblocking(False)
                sender.sendto(state.encode(), self._address)

    def made_progress(self, now: float) -> None:
        """Only the loop calls this, after a whole pass. No thread or timer can stand in for it."""
        if now >= self.feed_at:
            self.feed_at = now + self._interval_s
            self.notify("WATCHDOG=1")
