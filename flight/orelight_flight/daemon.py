"""The daemon: its parts put together, and the one loop that runs them."""

import math
import secrets
import signal
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress

import zmq
from msgspec.structs import asdict

from orelight.errors import OrelightError
from orelight_flight.commands import MAX_CHUNK_BYTES
from orelight_flight.config import Config
from orelight_flight.control.dispatcher import Dispatcher
from orelight_flight.control.executive import Executive
from orelight_flight.control.publisher import Publisher
from orelight_flight.control.results import Results
from orelight_flight.control.status import Housekeeping
from orelight_flight.control.targets import Targets
from orelight_flight.downlink.outbox import Outbox
from orelight_flight.events import EventCode
from orelight_flight.footprint import release_spare_memory
from orelight_flight.laser.arming import Laser
from orelight_flight.laser.counter import ShotCounter
from orelight_flight.links.interface import Captured, Connected, Disconnected, Lost
from orelight_flight.log.writer import LogWriter
from orelight_flight.sockets import Sockets, drain
from orelight_flight.state.files import locked
from orelight_flight.state.model_store import ModelStore
from orelight_flight.state.settings import Settings
from orelight_flight.state.uploads import Uploads
from orelight_flight.systemd import Supervisor

_COMMANDS_A_PASS = 32
_HOUSEKEEPING_S = 1.0
_RUNNING_TIME_S = 60.0  # a crash loses at most this much of the day
_GRACE_S = 1.0  # for the last frame, on the way out


def run(config: Config, ready: Callable[[str], None]) -> None:
    """Run until SIGTERM or SIGINT. `ready` is given the command socket's address."""
    with ExitStack() as stack:
        stack.enter_context(locked(config.state))
        Daemon(config, stack).loop(ready)


class Daemon:
    def __init__(self, config: Config, stack: ExitStack) -> None:
        now, run_id = time.monotonic(), secrets.token_hex(8)
        self._config = config
        self._stopping = False
        self._signals = self._catch_signals(stack)

        table = config.commands
        sockets = stack.enter_context(closing(Sockets(table.keys, me="daemon", peer="operator")))
        self._commands = sockets.bind(zmq.ROUTER, table.address, 2 * MAX_CHUNK_BYTES, 64)
        self._telemetry = sockets.bind(zmq.XPUB, table.telemetry_address, 4096, 500)
        self._telemetry.xpub_verbose = True
        self._telemetry.linger = 200  # so that the last verdict gets out

        self._log = log = LogWriter(config.state / "log", config.log)
        stack.callback(self._close_log)
        self._announcer = announcer = Publisher(run_id, self._telemetry.send, log)
        limits = ", ".join(f"{key} {value}" for key, value in asdict(config.laser).items())
        announcer.event(EventCode.STARTED, f"disarmed, with laser limits {limits}")
        if not log.quota_fits():
            text = "the disk will be full, and firing will stop, before log.frames_quota_mb is used"
            announcer.event(EventCode.QUOTA_TOO_LARGE, text)
        self._link = link = stack.enter_context(closing(config.link.open()))
        counter = ShotCounter(config.state / "counter", now)
        laser = Laser(counter, config.laser, link, announcer)
        models = ModelStore(config.state / "models", config.model, announcer)
        settings = Settings(config, announcer)
        results = Results(log, counter, announcer, now)
        self._station = station = Executive(config, link, laser, settings, log, results, announcer)
        self._targets = targets = Targets(
            config.link.listen_only, station, laser, models, settings, results, log, announcer
        )
        if results.suspended and (results.suspended.label or targets.listen_only):
            targets.give_up_suspended(now)  # only a commanded identification can resume

        address = self._telemetry.getsockopt_string(zmq.LAST_ENDPOINT)
        housekeeping = Housekeeping(config, targets, link.health, address, now)
        self._status = housekeeping.status
        uploads = Uploads(config.state / "uploads")
        outbox = stack.enter_context(closing(Outbox(config.state / "downlinks", log.folder)))
        self._desk = Dispatcher(run_id, targets, uploads, outbox, housekeeping)
        self._supervisor = Supervisor()
        self._housekeeping_at = now
        self._running_time_at, self._recheck_at = now + _RUNNING_TIME_S, now + config.recheck_s

    def loop(self, ready: Callable[[str], None]) -> None:
        ready(self._commands.getsockopt_string(zmq.LAST_ENDPOINT))
        self._supervisor.notify("READY=1")
        while not self._stopping:
            self._serve_link()
            # Every waiting command is seen before the next shot, since one may be an abort.
            if self._serve_commands() and not self._stopping:
                self._station.advance(time.monotonic())
            self._keep_house(time.monotonic())
            self._supervisor.made_progress(time.monotonic())
            self._wait()
        self._shut_down()

    def _serve_link(self) -> None:
        for event in self._link.poll(time.monotonic()):
            now = time.monotonic()
            match event:
                case Connected():
                    self._station.on_connected(event, now)
                case Disconnected():
                    self._station.on_disconnected(event, now)
                case Lost():
                    self._station.on_lost(event, now)
                case Captured() if self._station.sequencer.in_flight:
                    self._station.on_captured(event, now)
                case Captured() if self._targets.listen_only and not self._station.trouble:
                    self._targets.hear(event, now)

    def _serve_commands(self) -> bool:
        """False if more are waiting."""
        for _ in range(_COMMANDS_A_PASS):
            if not (orders := drain(self._commands, 1)):
                return True
            *route, data = orders[0]
            self._commands.send_multipart([*route, self._desk.answer(data)])
        return not self._commands.poll(0)

    def _keep_house(self, now: float) -> None:
        targets = self._targets
        targets.results.retry(now)
        if deleted := self._log.deleted:
            text = f"the quota deleted the oldest frames: {', '.join(deleted)}"
            self._announcer.event(EventCode.FRAMES_DELETED, text)
            deleted.clear()
        if drain(self._telemetry, 16):  # a new subscriber learns at once that it is connected
            self._announcer.publish(self._status(now))
        if now >= self._recheck_at and self._station.sequencer.task is None:
            self._recheck_at = now + self._config.recheck_s
            targets.models.recheck()
        if now < self._housekeeping_at:
            return
        self._housekeeping_at = now + _HOUSEKEEPING_S
        if not targets.listen_only:
            targets.laser.check_counter()
        try:
            self._log.sync()
            if now >= self._running_time_at and not targets.laser.counter.fault:
                self._running_time_at = now + _RUNNING_TIME_S
                targets.laser.counter.save_running_time(now)
        except (OSError, OrelightError) as error:
            self._announcer.event(EventCode.DISK_FAULT, str(error))
        self._announcer.publish(self._status(now))
        release_spare_memory()

    def _wait(self) -> None:
        wake_at = min(
            self._link.wake_at(),
            self._station.sequencer.wake_at,
            self._targets.results.retry_at,
            self._housekeeping_at,
            self._supervisor.feed_at,
        )
        inputs = [self._commands, self._telemetry, self._signals, *self._link.waitables()]
        timeout_ms = math.ceil(1000 * max(wake_at - time.monotonic(), 0))
        zmq.zmq_poll([(each, zmq.POLLIN) for each in inputs], timeout_ms)

    def _shut_down(self) -> None:
        self._supervisor.notify("STOPPING=1")
        station, now = self._station, time.monotonic()
        self._targets.laser.disarm("the daemon is stopping")
        station.interrupt("the daemon was stopped", now)
        while station.sequencer.in_flight and time.monotonic() < now + _GRACE_S:
            time.sleep(0.002)
            self._serve_link()
        if station.sequencer.in_flight:
            station.on_lost(Lost("the daemon stopped before the frame came"), time.monotonic())
        station.advance(time.monotonic())
        with suppress(OSError, OrelightError):
            self._targets.laser.counter.save_running_time(time.monotonic())
        self._announcer.event(EventCode.STOPPED, "by signal")

    def _catch_signals(self, stack: ExitStack) -> int:
        """Return a descriptor that a signal makes readable, which ends the loop's wait."""
        reader, writer = map(stack.enter_context, socket.socketpair())
        writer.setblocking(False)
        signal.set_wakeup_fd(writer.fileno())
        stack.callback(signal.set_wakeup_fd, -1)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._stop)
        return reader.fileno()

    def _stop(self, *_: object) -> None:
        self._stopping = True

    def _close_log(self) -> None:
        with suppress(OSError):
            self._log.close()
