"""The one client of a running daemon, for scripts, `orelight ctl` and the tests alike.

>>> with Client() as daemon, daemon.armed():
...     print(daemon.identify("rock-1").verdict.label)
"""

import hashlib
import math
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Self, TypeVar

import zmq

from orelight.errors import OrelightError
from orelight_flight import commands
from orelight_flight.addresses import COMMAND_ADDRESS, advice
from orelight_flight.brief import Position
from orelight_flight.commands import Command, CommandOutcome, Reply
from orelight_flight.host_packets import (
    MAX_PACKET_BYTES,
    lease_duration_s,
    pack_command,
    reachable,
    unpack,
)
from orelight_flight.lease_keeper import LeaseKeeper
from orelight_flight.peer_clock import PeerClock
from orelight_flight.sockets import Sockets
from orelight_flight.telemetry import (
    DarkReport,
    Event,
    PointRequest,
    RecordingReport,
    Result,
    Status,
    SurveyReport,
    Telemetry,
    TelemetryPacket,
    VerdictReport,
)

R = TypeVar("R", VerdictReport, RecordingReport, DarkReport)
Watcher = Callable[[Telemetry], None]

_TRIES = 3  # times that a command is sent, within its timeout
_CLOCK_GOOD_S = 30.0


class Refused(OrelightError):
    """The daemon did not obey, for the reason given."""


class NoAnswer(OrelightError):
    """The command has expired, so it cannot act later. It may have acted already."""


class Restarted(OrelightError):
    """The daemon has restarted, and is disarmed."""


class Client:
    """Each command is valid for `timeout_s`, and is sent again until then if no reply comes.

    What it sets firing is under a lease of half `timeout_s`, and at least 2.5 s: if this process
    dies or is cut off, the daemon disarms. A thread renews the lease. Without `auto_renew`, the
    program must call `renew` twice a second instead, so that the laser also stops if it hangs.
    """

    def __init__(
        self,
        address: str = COMMAND_ADDRESS,
        keys: str | Path | None = None,
        timeout_s: float = 5.0,
        *,
        auto_renew: bool = True,
    ) -> None:
        if not 0 < timeout_s < commands.MAX_VALIDITY_S:
            raise OrelightError(
                f"the timeout must be under {commands.MAX_VALIDITY_S:g} s, and above 0"
            )
        self._address, self._timeout_s = address, timeout_s
        self._sockets = Sockets(Path(keys) if keys else None, me="operator", peer="daemon")
        self._connect = partial(self._sockets.connect, zmq.DEALER, address, MAX_PACKET_BYTES, 16)
        self._commands = self._connect()
        self._leases = LeaseKeeper(self._connect, lease_duration_s(timeout_s), auto_renew)
        self._stream: zmq.Socket[bytes] | None = None
        self._run, self._clock = "", PeerClock()
        self._replied_s, self._replied_at = 0.0, -math.inf  # on the daemon's clock, and on ours
        self._sequence: int | None = None
        self.missed = 0  # telemetry messages that were dropped because this client was slow

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._leases.close()
        self._sockets.close()

    def renew(self) -> None:
        self._leases.renew()

    def send(self, command: Command, lease: bool | None = None) -> CommandOutcome:
        """Have any command obeyed at most once, or raise Refused, NoAnswer or Restarted.

        `lease` applies to `Arm`, which by default has none, and to a command that fires.
        """
        fires = isinstance(command, commands.Firing)
        leased = lease is not False if fires else lease and isinstance(command, commands.Arm)
        never_expires = isinstance(command, commands.GetStatus | commands.Stop)
        if not never_expires and time.monotonic() > self._replied_at + _CLOCK_GOOD_S:
            self._clock = PeerClock()
            self.status()  # to learn the daemon's run and clock
        run, expires_s = self._run, self._clock.at(time.monotonic()) + self._timeout_s
        lease_s = self._leases.duration_s if leased else None
        id = secrets.token_hex(8)
        reply = self._exchange(id, pack_command(id, run, expires_s, command, lease_s))
        if reply.run != run:
            self._run, self._clock = reply.run, PeerClock()
            self._unsubscribe()
        self._replied_s, self._replied_at = reply.clock_s, time.monotonic()
        self._clock.heard(self._replied_s, self._replied_at)
        if reply.outcome.error:
            raise (Refused if never_expires or reply.run == run else Restarted)(reply.outcome.error)
        if leased:
            self._leases.hold("task" if fires else "arming", reply)
        return reply.outcome

    def status(self) -> Status:
        status = self.send(commands.GetStatus()).status
        assert status is not None
        return status

    def arm(self) -> None:
        self.send(commands.Arm())

    def disarm(self, reason: str | None = None) -> None:
        self._leases.drop("arming")
        self._stop(commands.Disarm(reason))

    def abort(self) -> None:
        self._stop(commands.Abort())

    @contextmanager
    def armed(self) -> Iterator[None]:
        """Armed for the block, and disarmed however it ends: by the lease, if this process dies."""
        try:
            self.send(commands.Arm(), lease=True)
            yield
        finally:
            self.disarm()

    def identify(
        self,
        target: str,
        watch: Watcher | None = None,
        *,
        position: Position | Sequence[float] | None = None,
        host_time_s: float | None = None,
        max_shots: int | None = None,
        one_spot: bool = False,
    ) -> VerdictReport:
        """`watch` sees the telemetry meanwhile, and may answer a MoveRequest with `answer_move`.

        `position`, as (x, y) or (x, y, z), and `host_time_s` are recorded with the verdict.
        `max_shots` lowers the policy's for this target. With `one_spot`, no move is asked for.
        """
        if position is not None and not isinstance(position, Position):
            if len(position) not in (2, 3):
                raise OrelightError("a position is two or three numbers: x, y and perhaps z")
            position = Position(*map(float, position))
        command = commands.Identify(target, position, host_time_s, max_shots, one_spot)
        return self._perform(command, VerdictReport, watch)

    def record(
        self, label: str, specimen: str, shots: int, watch: Watcher | None = None
    ) -> RecordingReport:
        return self._perform(commands.Record(label, specimen, shots), RecordingReport, watch)

    def survey(
        self,
        command: commands.Survey,
        point: Callable[[PointRequest], bool] | None = None,
        watch: Watcher | None = None,
    ) -> SurveyReport:
        """Run a survey, or resume the suspended one, and return its map.

        `point` turns the laser to a request's position, and returns True once it is there, or
        False if it is out of reach. Without it, another client must send each `AnswerPoint`.
        """
        with self._following(command) as target_id:
            run, begun_s, asked = self._run, self._replied_s, set[int]()
            while True:
                if (message := self.receive(min(1.5, self._timeout_s))) is None:
                    status = self.status()
                    message = self.receive(0.1) or status  # the report may have come meanwhile
                if self._run != run:
                    raise Restarted("the daemon restarted. Arm it, and repeat this to resume")
                if isinstance(message, Status) and message.uptime_s >= begun_s:
                    if not message.survey or message.survey.target_id != target_id:
                        raise NoAnswer("the survey's map was missed, but it is in the daemon's log")
                    message = message.survey.request or message  # telemetry may have dropped it
                if isinstance(message, PointRequest):
                    if message.target_id != target_id or message.point in asked:
                        continue
                    asked.add(message.point)
                if watch:
                    watch(message)
                if isinstance(message, SurveyReport) and message.target_id == target_id:
                    return message
                if isinstance(message, PointRequest) and point:
                    if (pointed := point(message)) not in (True, False):
                        raise OrelightError(f"`point` must return True or False, not {pointed!r}")
                    with suppress(Refused, Restarted):  # the next pass finds out why it stopped
                        self.send(commands.AnswerPoint(target_id, message.point, bool(pointed)))

    def take_dark(self, frames: int = 10) -> DarkReport:
        return self._perform(commands.TakeDark(frames), DarkReport, None)

    def answer_move(self, moved: bool, target_id: str | None = None) -> None:
        self.send(commands.AnswerMove(moved, target_id))

    def set_policy(self, reset: bool = False, **changes: float | None) -> None:
        self.send(commands.SetPolicy(changes, reset))

    def upload(
        self, bundle: bytes, chunk_bytes: int = 4096, progress: Callable[[int], None] | None = None
    ) -> str:
        """Send what the daemon lacks of a bundle, and return the verified model's id.

        After any error, calling this again resumes. `progress` is given the bytes on board.
        """
        digest, size = hashlib.sha256(bundle).hexdigest(), len(bundle)
        outcome = self.send(commands.Upload(digest, size))
        while outcome.model is None:
            offset = outcome.received or 0
            if progress:
                progress(offset)
            chunk = bundle[offset : offset + chunk_bytes]
            outcome = self.send(commands.Upload(digest, size, offset, chunk))
        return outcome.model

    def activate(self, model_id: str | None = None) -> str:
        return str(self.send(commands.Activate(model_id)).model)

    def roll_back(self) -> str:
        return str(self.send(commands.RollBack()).model)

    def subscribe(self) -> Status:
        """Start the telemetry afresh: `receive` will give all that is published from now on."""
        self._unsubscribe()
        address = reachable(self.status().telemetry_address, self._address)
        self._stream = self._sockets.connect(zmq.SUB, address, MAX_PACKET_BYTES, 1000)
        self._stream.subscribe(b"")
        give_up_at = time.monotonic() + self._timeout_s
        while message := self.receive(give_up_at - time.monotonic()):
            if isinstance(message, Status):  # the daemon greets each subscriber with one
                return message
        self._unsubscribe()
        raise NoAnswer(f"no telemetry comes from {address}. Is that port open too?")

    def receive(self, timeout_s: float) -> Telemetry | None:
        """The next telemetry message, or None if there is none in time."""
        if self._stream is None:
            return self.subscribe()
        if not self._stream.poll(math.ceil(1000 * max(timeout_s, 0))):
            return None
        packet = unpack(self._stream.recv(), TelemetryPacket, self._address)
        if packet.run != self._run:
            return self.subscribe()
        if self._sequence is not None:
            self.missed += max(packet.sequence - self._sequence - 1, 0)
        self._sequence = packet.sequence
        return packet.message

    def wait(self, target_id: str, watch: Watcher | None = None) -> Result:
        """Wait for a task's result. If telemetry drops it, it is taken from the status."""
        run, begun_s = self._run, self._replied_s
        while True:
            message = self.receive(min(1.5, self._timeout_s))
            if isinstance(message, Status) and message.uptime_s < begun_s:
                continue
            if message is None:
                message = self.status()
            if watch and (isinstance(message, Status | Event) or message.target_id == target_id):
                watch(message)
            result = message.last if isinstance(message, Status) else message
            if isinstance(result, Result) and result.target_id == target_id:
                return result
            if self._run != run:
                raise Restarted("the daemon restarted before the result, and is disarmed")
            if isinstance(message, Status) and message.target_id != target_id:
                raise NoAnswer("the result was missed, but it is in the daemon's log")

    def _perform(self, command: Command, kind: type[R], watch: Watcher | None) -> R:
        with self._following(command) as target_id:
            result = self.wait(target_id, watch)
        assert isinstance(result, kind)
        return result

    @contextmanager
    def _following(self, command: Command) -> Iterator[str]:
        """Start a task, and hold its lease for the block."""
        if self._stream is None:
            self.subscribe()
        target_id = None
        try:
            target_id = str(self.send(command).target_id)
            yield target_id
        except (NoAnswer, Restarted):
            raise
        except BaseException as error:  # Ctrl-C, or an error in `watch`, stops the task
            if target_id or not isinstance(error, OrelightError):
                with suppress(OrelightError):
                    if isinstance(command, commands.Survey):  # an abort would forbid resuming it
                        self.disarm("the host stopped following the survey")
                    else:
                        self.abort()
            raise
        finally:
            if target_id:
                self._leases.drop("task")

    def _stop(self, command: commands.Stop) -> None:
        self._leases.drop("task")
        try:
            self.send(command)
        except NoAnswer as error:
            raise NoAnswer(f"{error}\nThe laser may still be armed, and firing") from None

    def _exchange(self, id: str, data: bytes) -> Reply:
        started_at = time.monotonic()
        for attempt in range(1, _TRIES + 1):
            with suppress(zmq.Again):  # after a failed handshake there is no queue to send to
                self._commands.send(data, zmq.NOBLOCK)
            until = started_at + self._timeout_s * attempt / _TRIES
            while self._commands.poll(math.ceil(1000 * max(until - time.monotonic(), 0))):
                reply = unpack(self._commands.recv(), Reply, self._address)
                if reply.id == id:
                    return reply
        self._commands.close()  # with the copies that are still queued
        self._commands = self._connect()
        raise NoAnswer(
            f"no answer from {self._address} in {self._timeout_s:g} s. "
            f"Is orelightd running there, with the same keys?{advice(self._address)}"
        )

    def _unsubscribe(self) -> None:
        if self._stream is not None:
            self._stream.close()
        self._stream, self._sequence = None, None
