"""The bridge as the daemon's client.

`Client` waits for each reply, and starts a command's validity when it sends it. The bridge must
never wait, since a stop may be next, and must pass on a deadline that began on the ground.
"""

import math
import secrets
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import zmq

from orelight_flight import commands
from orelight_flight.commands import Command, CommandOutcome, Reply
from orelight_flight.host_packets import (
    MAX_PACKET_BYTES,
    RENEWALS_PER_LEASE,
    lease_duration_s,
    pack_command,
    reachable,
    unpack,
)
from orelight_flight.peer_clock import PeerClock
from orelight_flight.sockets import Sockets, drain
from orelight_flight.telemetry import Status, Telemetry, TelemetryPacket

_MAX_PER_PASS = 64
_RENEWAL = "renew "  # followed by a nonce and the lease, this is a renewal's id


@dataclass(frozen=True)
class NewRun:
    """The daemon is heard in a run that is new to the bridge."""


@dataclass(frozen=True)
class Answer:
    """`outcome` is None if no reply came in time."""

    id: str
    outcome: CommandOutcome | None


@dataclass(frozen=True)
class _Pending:
    command: Command
    data: bytes
    give_up_at: float


class DaemonLink:
    """All that it arms or starts is on a lease, which lapses unless `poll` keeps being called."""

    def __init__(self, address: str, keys: Path | None, timeout_s: float) -> None:
        self._address, self._timeout_s = address, timeout_s
        self._lease_s = lease_duration_s(timeout_s)
        self._sockets = Sockets(keys, me="operator", peer="daemon")
        self._commands = self._connect(zmq.DEALER, address)
        self._stream: zmq.Socket[bytes] | None = None
        self._stream_address = ""
        self._run = self._former_run = ""
        self._clock, self._sequence = PeerClock(), 0
        self._heard_at = self._greet_at = self._renew_at = -math.inf
        self._pending: dict[str, _Pending] = {}
        self.leases: set[str] = set()  # each is named by the id of the command that took it
        self.missed = 0

    def close(self) -> None:
        self._sockets.close()

    def waitables(self) -> list[zmq.Socket[bytes]]:
        return [self._commands, *filter(None, [self._stream])]

    def heard(self, now: float) -> bool:
        return now < self._heard_at + self._lease_s

    @property
    def busy(self) -> bool:
        return bool(self._pending)

    def send(self, id: str, command: Command, lapses_at: float, now: float) -> None:
        """`poll` will give exactly one `Answer` for it.

        Only a stop is ever sent again. A late copy of any other command could overtake one.
        """
        leased = not isinstance(command, commands.Stop)
        data = self._packet(id, command, lapses_at, self._lease_s if leased else None)
        self._pending[id] = _Pending(command, data, lapses_at + self._timeout_s)
        if leased:
            self.leases.add(id)  # until the reply shows that it began nothing
        self._transmit(data)

    def poll(self, now: float) -> Iterator[Telemetry | Answer | NewRun]:
        for *_, data in drain(self._stream, _MAX_PER_PASS) if self._stream else []:
            packet = unpack(data, TelemetryPacket, self._address)
            yield from self._note_run(packet.run)
            if packet.run == self._run:
                self.missed += packet.sequence - self._sequence - 1 if self._sequence else 0
                self._sequence, self._heard_at = packet.sequence, now
                if isinstance(packet.message, Status):
                    self._clock.heard(packet.message.uptime_s, now)
            yield packet.message
        for *_, data in drain(self._commands, _MAX_PER_PASS):
            yield from self._take_reply(unpack(data, Reply, self._address), now)
        for id, pending in list(self._pending.items()):
            if now >= pending.give_up_at:
                del self._pending[id]
                self.leases.discard(id)  # the ground was not told of it, so let it lapse
                yield Answer(id, None)
        self._renew(now)
        self._greet(now)

    def _take_reply(self, reply: Reply, now: float) -> Iterator[Answer | NewRun]:
        yield from self._note_run(reply.run)
        id, outcome = str(reply.id), reply.outcome
        if reply.run == self._run:
            self._clock.heard(reply.clock_s, now)
        if outcome.status:
            self._subscribe(reachable(outcome.status.telemetry_address, self._address))
        if id.startswith(_RENEWAL) and outcome.error:
            self.leases.discard(id.split()[-1])
        if pending := self._pending.pop(id, None):
            began = outcome.target_id or isinstance(pending.command, commands.Arm)
            if outcome.error or not began:
                self.leases.discard(id)
            yield Answer(id, outcome)

    def _note_run(self, run: str) -> Iterator[NewRun]:
        if run not in (self._run, self._former_run):  # the other socket may lag behind
            self._former_run, self._run = self._run, run
            self._clock, self._sequence = PeerClock(), 0
            self.leases.clear()
            yield NewRun()

    def _renew(self, now: float) -> None:
        """Not while the daemon's telemetry is missing, since the ground is then blind."""
        if now >= self._renew_at and self.heard(now):
            self._renew_at = now + self._lease_s / RENEWALS_PER_LEASE
            for lease in self.leases:
                id = f"{_RENEWAL}{secrets.token_hex(4)} {lease}"
                self._transmit(self._packet(id, commands.Renew(lease), now + self._lease_s))

    def _greet(self, now: float) -> None:
        """Ask a silent daemon where its telemetry is, since a restart may have moved it."""
        if now >= self._greet_at and not self.heard(now):
            self._greet_at = now + self._lease_s
            self._commands.close()  # with whatever is still queued
            self._commands = self._connect(zmq.DEALER, self._address)
            for pending in self._pending.values():
                if isinstance(pending.command, commands.Stop):
                    self._transmit(pending.data)
            self._transmit(self._packet("", commands.GetStatus(), now))

    def _subscribe(self, address: str) -> None:
        if address != self._stream_address:
            if self._stream:
                self._stream.close()
            self._stream = self._connect(zmq.SUB, address)
            self._stream.subscribe(b"")
            self._stream_address = address

    def _connect(self, kind: int, address: str) -> zmq.Socket[bytes]:
        return self._sockets.connect(kind, address, MAX_PACKET_BYTES, queue=1000)

    def _packet(
        self, id: str, command: Command, lapses_at: float, lease_s: float | None = None
    ) -> bytes:
        return pack_command(id, self._run, max(self._clock.at(lapses_at), 0), command, lease_s)

    def _transmit(self, data: bytes) -> None:
        with suppress(zmq.Again):  # it goes unanswered
            self._commands.send(data, zmq.NOBLOCK)
