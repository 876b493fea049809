"""The host's side of a lease: it renews what a client holds, on a socket of its own."""

import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import msgspec
import zmq

from orelight_flight.commands import Renew, Reply
from orelight_flight.host_packets import RENEWALS_PER_LEASE, pack_command
from orelight_flight.laser.leases import Scope
from orelight_flight.peer_clock import PeerClock
from orelight_flight.sockets import drain


@dataclass
class _Held:
    id: str
    run: str
    clock: PeerClock
    due_at: float
    asked: str = ""  # the id of the latest renewal


class LeaseKeeper:
    """With `threaded`, a thread calls `renew`. It dies, or is frozen, with its process."""

    def __init__(
        self, connect: Callable[[], zmq.Socket[bytes]], duration_s: float, threaded: bool
    ) -> None:
        self.duration_s = duration_s
        self._connect = connect
        self._socket: zmq.Socket[bytes] | None = None
        self._held: dict[Scope, _Held] = {}
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._keep, daemon=True) if threaded else None

    def hold(self, scope: Scope, reply: Reply) -> None:
        """Keep the lease that was granted with this reply."""
        now, clock = time.monotonic(), PeerClock()
        clock.heard(reply.clock_s, now)
        with self._lock:
            self._held[scope] = _Held(str(reply.id), reply.run, clock, now)
        if self._thread and self._thread.ident is None:
            self._thread.start()

    def drop(self, scope: Scope) -> None:
        with self._lock:
            self._held.pop(scope, None)

    def renew(self) -> None:
        """Send the renewals that are due, and forget leases that have ended. It never blocks."""
        with self._lock:
            now = time.monotonic()
            self._read_replies(now)
            for held in self._held.values():
                if now >= held.due_at:
                    self._send(held, now)

    def close(self) -> None:
        self._closing.set()
        if self._thread and self._thread.ident:
            self._thread.join()

    def _keep(self) -> None:
        while not self._closing.wait(self.duration_s / RENEWALS_PER_LEASE):
            self.renew()

    def _send(self, held: _Held, now: float) -> None:
        held.asked = secrets.token_hex(4)
        held.due_at = now + 0.9 * self.duration_s / RENEWALS_PER_LEASE  # before the thread wakes
        expires_s = held.clock.at(now) + self.duration_s
        self._socket = self._socket or self._connect()
        with suppress(zmq.Again):
            self._socket.send(
                pack_command(held.asked, held.run, expires_s, Renew(held.id)), zmq.NOBLOCK
            )

    def _read_replies(self, now: float) -> None:
        for data in drain(self._socket, 16) if self._socket else []:
            reply = msgspec.msgpack.decode(data[-1], type=Reply)
            for scope, held in list(self._held.items()):
                if reply.run == held.run:
                    held.clock.heard(reply.clock_s, now)
                if reply.id == held.asked and reply.outcome.error:
                    del self._held[scope]
