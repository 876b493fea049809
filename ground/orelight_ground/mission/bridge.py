"""The bridge's one loop: telemetry down to each ground system, and commands up from some."""

import secrets
import socket
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Any

import msgspec
import zmq
from msgspec.structs import asdict, replace

from orelight.errors import OrelightError
from orelight_flight import commands, telemetry
from orelight_flight.commands import Command, CommandOutcome
from orelight_flight.events import EventCode
from orelight_flight.telemetry import Result, Status, Telemetry
from orelight_ground.mission import messages
from orelight_ground.mission.daemon_link import Answer, DaemonLink, NewRun
from orelight_ground.mission.ground_link import Address, Connection
from orelight_ground.mission.layout import command_layout, decode, encode, telemetry_layout
from orelight_ground.mission.messages import Acknowledgement, Event, Fate, Health
from orelight_ground.mission.packets import MAX_MESSAGE_BYTES, Telecommand

_LAYOUTS = {layout.kind: layout for layout in map(command_layout, messages.UPLINK)}
_TICK_MS = 100
_HOUSEKEEPING_S = 1.0
_FAREWELL_S = 1.0
_MAX_CONNECTIONS = 8  # that may command, and as many again that may not
_MAX_REMEMBERED = 256


@dataclass
class _Forwarded:
    """A command that went to the daemon. A copy of its packet gets the same acknowledgement."""

    connection: Connection
    packet: Telecommand
    acknowledgement: Acknowledgement | None = None


class Bridge:
    """Only the hosts in `commanders` may command. `notice` is told who comes and goes."""

    def __init__(
        self,
        daemon: DaemonLink,
        listener: socket.socket,
        commanders: Collection[Address],
        apid: int,
        timeout_s: float,
        notice: Callable[[str], None],
    ) -> None:
        self._daemon, self._listener, self._commanders = daemon, listener, commanders
        self._apid, self._timeout_s, self._notice = apid, timeout_s, notice
        self._connections: list[Connection] = []
        self._forwarded: dict[str, _Forwarded] = {}  # by id, the oldest first
        self._housekeeping, self._housekeeping_at = messages.Bridge(), 0.0
        self._armed = False
        self._last_result: Result | None = None
        self.stopping = False

    def run(self) -> None:
        """Until `stopping` is set. However it ends, what the ground armed is disarmed."""
        try:
            while not self.stopping:
                self._serve_daemon(time.monotonic())
                self._accept(time.monotonic())
                for connection in self._connections:
                    self._serve_ground(connection)
                self._do_housekeeping(time.monotonic())
                self._flush()
                self._wait()
        finally:
            self._shut_down()

    def _serve_daemon(self, now: float) -> None:
        for heard in self._daemon.poll(now):
            match heard:
                case NewRun():
                    self._armed = False
                    self._renew_sessions("the bridge heard of the daemon's start")
                case Answer():
                    self._take_answer(heard, now)
                case _:
                    self._relay(heard, now)

    def _relay(self, message: Telemetry, now: float) -> None:
        if isinstance(message, telemetry.Event):
            if message.code in (EventCode.ARMED, EventCode.DISARMED):
                self._note_armed(message.code == EventCode.ARMED)
            self._publish(Event.of(message), now)
        elif isinstance(message, Status):
            self._note_armed(message.armed)
            if message.last and _identity(message.last) != _identity(self._last_result):
                self._relay(message.last, now)
            self._publish(message, now)
            self._publish(Health.of(message), now)
        else:
            if isinstance(message, Result):
                self._last_result = message
            self._publish(message, now)

    def _note_armed(self, armed: bool) -> None:
        """An `Arm` that is on its way must not undo a fault, or another operator's disarm."""
        if self._armed and not armed:
            self._renew_sessions("the laser was disarmed")
        self._armed = armed

    def _renew_sessions(self, cause: str) -> None:
        for connection in self._connections:
            connection.session.renew(cause)

    def _accept(self, now: float) -> None:
        with suppress(OSError):  # nobody is waiting, or it has gone already
            stream, peer = self._listener.accept()
            host = ip_address(peer[0])
            commanding = host in self._commanders
            alike = sum((each.host in self._commanders) == commanding for each in self._connections)
            if alike >= _MAX_CONNECTIONS:
                stream.close()
                self._notice(f"{host} was turned away: {alike} others are connected")
                return
            connection = Connection(stream, host, self._apid, self._timeout_s, now)
            self._connections.append(connection)
            self._notice(f"{host} connected, for telemetry{' and commands' * commanding}")
            self._housekeeping_at = now
            if self._last_result:
                self._publish(self._last_result, now, connection)

    def _serve_ground(self, connection: Connection) -> None:
        packets, dropped_bytes = connection.deframer.feed(connection.read())
        self._housekeeping.dropped_bytes += dropped_bytes
        for packet in packets:
            now = time.monotonic()
            try:
                self._forward(connection, packet, now)
            except OrelightError as error:
                self._acknowledge(connection, packet, "refused", CommandOutcome(str(error)), now)

    def _forward(self, connection: Connection, packet: Telecommand, now: float) -> None:
        """Send a command on to the daemon, or raise OrelightError with the reason why not."""
        if connection.host not in self._commanders:
            raise OrelightError(
                f"the bridge takes no commands from {connection.host}. "
                f"To allow them, start it with --commands-from {connection.host}"
            )
        if not (layout := _LAYOUTS.get(packet.kind)):
            raise OrelightError(
                "the bridge knows no such command, or its arguments have changed. "
                "Load a new dictionary from `orelight schema xtce`"
            )
        command: Command
        if issubclass(layout.message, commands.Stop):  # whatever its stamp and its arguments
            command = layout.message()
            with suppress(OrelightError):
                command = decode(layout, packet.arguments)
            self._renew_sessions("a stop")
            self._armed &= isinstance(command, commands.Abort)
            id, lapses_at = secrets.token_hex(8), now + self._timeout_s
        else:
            id = f"{packet.stamp.session:08x}-{packet.stamp.clock_ms}-{packet.sequence}"
            first = self._forwarded.get(id)
            if first and (first.connection, first.packet) == (connection, packet):
                self._housekeeping.repeated += 1
                if first.acknowledgement:
                    self._publish(first.acknowledgement, now, connection)
                return
            if not self._daemon.heard(now):
                raise OrelightError("the daemon is silent, so the command was not sent")
            lapses_at = connection.session.admit(packet, now)
            command = decode(layout, packet.arguments)
        self._daemon.send(id, command, lapses_at, now)
        self._forwarded[id] = _Forwarded(connection, packet)

    def _take_answer(self, answer: Answer, now: float) -> None:
        if not (sent := self._forwarded.get(answer.id)):
            return
        outcome = answer.outcome or CommandOutcome(
            "the daemon did not answer. The command may have acted, so check the status"
        )
        if outcome.status:
            self._publish(outcome.status, now, sent.connection)
        result: Fate = (
            "unanswered" if answer.outcome is None else "refused" if outcome.error else "obeyed"
        )
        sent.acknowledgement = self._acknowledge(sent.connection, sent.packet, result, outcome, now)
        for id in list(self._forwarded)[:-_MAX_REMEMBERED]:
            if self._forwarded[id].acknowledgement and id not in self._daemon.leases:
                del self._forwarded[id]

    def _acknowledge(
        self,
        connection: Connection,
        packet: Telecommand,
        result: Fate,
        outcome: CommandOutcome,
        now: float,
    ) -> Acknowledgement:
        self._housekeeping.obeyed += result == "obeyed"
        self._housekeeping.failed += result != "obeyed"
        name = layout.message.__name__ if (layout := _LAYOUTS.get(packet.kind)) else ""
        acknowledgement = Acknowledgement(
            **asdict(outcome), sequence=packet.sequence, command=name, result=result
        )
        self._publish(acknowledgement, now, connection)
        return acknowledgement

    def _publish(self, message: msgspec.Struct, now: float, only: Connection | None = None) -> None:
        data, cut = encode(message, MAX_MESSAGE_BYTES)
        self._housekeeping.cut += cut
        for connection in self._connections:
            if only in (None, connection):
                connection.send(telemetry_layout(type(message)).kind, data, now)

    def _do_housekeeping(self, now: float) -> None:
        report, heard = self._housekeeping, self._daemon.heard(now)
        if heard != (report.daemon == "heard"):
            self._notice("the daemon is heard" if heard else "the daemon is silent")
        elif now < self._housekeeping_at:
            return
        self._housekeeping_at = now + _HOUSEKEEPING_S
        report.daemon, report.missed = "heard" if heard else "silent", self._daemon.missed
        for each in self._connections:
            self._publish(replace(report, commanding=each.host in self._commanders), now, each)

    def _flush(self) -> None:
        for connection in list(self._connections):
            connection.flush()
            if connection.lost:
                self._connections.remove(connection)
                connection.close()
                self._release(connection, "the bridge lost its ground link")
                self._notice(f"{connection.host} has gone: {connection.lost}")

    def _release(self, connection: Connection, reason: str) -> None:
        """Disarm if it armed the laser or began a task. Should that fail, the lease lapses."""
        held = {id for id in self._daemon.leases if self._forwarded[id].connection is connection}
        if held:
            self._daemon.leases -= held
            now = time.monotonic()
            self._daemon.send(secrets.token_hex(8), commands.Disarm(reason), now, now)

    def _wait(self) -> None:
        waits: list[tuple[Any, int]] = [(each, zmq.POLLIN) for each in self._daemon.waitables()]
        waits.append((self._listener.fileno(), zmq.POLLIN))
        for each in self._connections:
            waits.append((each.stream.fileno(), zmq.POLLIN | zmq.POLLOUT * bool(each.backlog)))
        zmq.zmq_poll(waits, _TICK_MS)

    def _shut_down(self) -> None:
        for connection in self._connections:
            self._release(connection, "the bridge is stopping")
        give_up_at = time.monotonic() + _FAREWELL_S
        while self._daemon.busy and time.monotonic() < give_up_at:
            time.sleep(0.01)
            self._serve_daemon(time.monotonic())
        for connection in self._connections:
            connection.flush()
            connection.close()


def _identity(result: Result | None) -> object:
    return result and (result.target_id, result.time_ns)
