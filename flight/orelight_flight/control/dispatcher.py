"""Turns each order into one reply: screens it, logs it, and obeys it."""

import time
from contextlib import suppress
from typing import assert_never

import msgspec
from msgspec.structs import replace

from orelight.arrays import Floats
from orelight.errors import OrelightError
from orelight.model import Model
from orelight_flight import commands
from orelight_flight.commands import Command, Order, Outcome, Reply
from orelight_flight.control.admission import CommandGate
from orelight_flight.control.status import Housekeeping
from orelight_flight.control.targets import Targets
from orelight_flight.downlink.outbox import Outbox
from orelight_flight.events import EventCode
from orelight_flight.log.records import CommandRecord, RefusalRecord
from orelight_flight.state.uploads import Uploads
from orelight_flight.telemetry import VERSION

_ORDERS = msgspec.msgpack.Decoder(Order)
_COMMANDS: msgspec.msgpack.Decoder[Command] = msgspec.msgpack.Decoder(Command)


class Dispatcher:
    def __init__(
        self,
        run: str,
        targets: Targets,
        uploads: Uploads,
        outbox: Outbox,
        housekeeping: Housekeeping,
    ) -> None:
        self._run, self._targets, self._uploads = run, targets, uploads
        self._status, self._started_at = housekeeping.status, housekeeping.started_at
        self._outbox, self._gate = outbox, CommandGate(run)

    def answer(self, data: bytes) -> bytes:
        now, order_id = time.monotonic(), ""
        try:
            order = _ORDERS.decode(data)
            order_id = order.id
            if order.version != VERSION:
                raise OrelightError(f"it is of version {order.version}, not {VERSION}")
            command = _COMMANDS.decode(order.command)
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            outcome = Outcome(f"malformed command: {str(error)[:300]}")
            self._targets.announcer.event(EventCode.COMMAND_MALFORMED, str(error)[:300])
        else:
            outcome = self._handle(order, command, now)
        clock_s = time.monotonic() - self._started_at
        return msgspec.msgpack.encode(Reply(order_id, self._run, clock_s, outcome))

    def _handle(self, order: Order, command: Command, now: float) -> Outcome:
        if isinstance(command, commands.GetStatus | commands.FetchDownlink):
            return self._obey(command, now)
        if repeated := self._gate.recall(order, command, now - self._started_at):
            return repeated
        refusal = self._gate.refusal(order, command, now - self._started_at)
        try:
            self._log(order, command)
            outcome = Outcome(refusal) if refusal else self._obey(command, now)
        except OrelightError as error:
            outcome = Outcome(str(error))
        except OSError as error:
            outcome = Outcome(f"the disk cannot record it: {error.strerror or error}")
        if outcome.error:
            with suppress(OSError):
                self._targets.log.write(RefusalRecord(time.time_ns(), order.id, outcome.error))
        self._gate.remember(order, outcome, now - self._started_at)
        return outcome

    def _log(self, order: Order, command: Command) -> None:
        """A command that cannot be logged is refused, unless it stops the laser."""
        logged = replace(command, data=b"") if isinstance(command, commands.Upload) else command
        try:
            self._targets.log.write(CommandRecord(time.time_ns(), order.id, logged))
        except OSError:
            if not isinstance(command, commands.Stop):
                raise

    def _obey(self, command: Command, now: float) -> Outcome:
        targets = self._targets
        match command:
            case commands.GetStatus():
                return Outcome(status=self._status(now))
            case commands.Arm():
                if targets.listen_only:
                    raise OrelightError("this daemon only listens, so it has no laser to arm")
                targets.laser.arm()
            case commands.Disarm():
                targets.laser.disarm("by command")
                targets.station.interrupt("the laser was disarmed", now)
            case commands.Abort():
                targets.abort("aborted by command", now)
            case commands.Identify():
                return Outcome(target_id=targets.identify(command.target, now))
            case commands.Record():
                return Outcome(target_id=targets.record(command, now))
            case commands.TakeDark():
                return Outcome(target_id=targets.take_dark(command.frames, now))
            case commands.ClearDark():
                targets.settings.clear_dark()
            case commands.AnswerMove():
                targets.answer_move(command, now)
            case commands.SetPolicy():
                targets.settings.set_policy(command)
            case commands.Upload():
                return self._upload(command)
            case commands.Activate():
                return Outcome(model=targets.models.activate(command.model, self._axis()).id)
            case commands.RollBack():
                return Outcome(model=targets.models.roll_back(self._axis()).id)
            case commands.NewCounter():
                self._new_counter(command, now)
            case commands.PackDownlink():
                model = targets.models.model
                self._outbox.pack(command, model.classes if model else [])
            case commands.FetchDownlink():
                return Outcome(parcel=self._outbox.fetch(command))
            case _:
                assert_never(command)
        return Outcome()

    def _upload(self, chunk: commands.Upload) -> Outcome:
        if staged := self._targets.models.staged_with(chunk.sha256, chunk.size):  # sent before
            return Outcome(received=chunk.size, model=staged)
        received = self._uploads.receive(chunk)
        if received < chunk.size:
            return Outcome(received=received)
        try:
            model = Model(self._uploads.whole(chunk))
            if (wavelength_nm := self._axis()) is not None:
                model.check_axis(wavelength_nm)
        except OrelightError:
            self._uploads.discard()
            raise
        self._targets.models.stage(model)
        with suppress(OSError):
            self._uploads.discard()
        return Outcome(received=received, model=model.id)

    def _new_counter(self, command: commands.NewCounter, now: float) -> None:
        targets = self._targets
        targets.laser.check_counter()  # disarms, so that no target in hand outlives its count
        targets.laser.counter.create(command.lifetime, command.today, now)
        targets.abort("the shot counter was replaced", now)
        text = f"the shot counter starts at {command.lifetime:,}"
        targets.announcer.event(EventCode.COUNTER_CREATED, text)

    def _axis(self) -> Floats | None:
        instrument = self._targets.station.instrument
        return instrument.wavelength_nm if instrument else None
