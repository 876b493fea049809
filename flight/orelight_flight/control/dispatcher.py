"""Turns each command into one reply: admits it, logs it, and hands it to its component."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import assert_never

import msgspec
from msgspec.structs import replace

from orelight.errors import OrelightError
from orelight_flight import commands
from orelight_flight.commands import Command, CommandOutcome, CommandPacket, Reply
from orelight_flight.control.admission import Admission
from orelight_flight.control.executive import Executive
from orelight_flight.control.publisher import Publisher
from orelight_flight.downlink.outbox import Outbox
from orelight_flight.events import EventCode
from orelight_flight.log.records import CommandRecord, RefusalRecord
from orelight_flight.log.writer import LogWriter
from orelight_flight.state.model_store import ModelStore
from orelight_flight.state.settings import Settings
from orelight_flight.state.uploads import Uploads
from orelight_flight.telemetry import VERSION, Status

_PACKETS = msgspec.msgpack.Decoder(CommandPacket)
_COMMANDS: msgspec.msgpack.Decoder[Command] = msgspec.msgpack.Decoder(Command)


@dataclass
class Dispatcher:
    _run: str
    _started_at: float
    _status: Callable[[float], Status]
    _executive: Executive
    _models: ModelStore
    _settings: Settings
    _uploads: Uploads
    _outbox: Outbox
    _log: LogWriter
    _publisher: Publisher

    def __post_init__(self) -> None:
        self._admission = Admission(self._run)

    def answer(self, data: bytes) -> bytes:
        now, packet_id = time.monotonic(), ""
        try:
            packet = _PACKETS.decode(data)
            packet_id = packet.id
            if packet.version != VERSION:
                raise OrelightError(f"it is of version {packet.version}, not {VERSION}")
            command = _COMMANDS.decode(packet.command)
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            outcome = CommandOutcome(f"malformed command: {str(error)[:300]}")
            self._publisher.event(EventCode.COMMAND_MALFORMED, str(error)[:300])
        else:
            outcome = self._handle(packet, command, now)
        clock_s = time.monotonic() - self._started_at
        return msgspec.msgpack.encode(Reply(packet_id, self._run, clock_s, outcome))

    def _handle(self, packet: CommandPacket, command: Command, now: float) -> CommandOutcome:
        if isinstance(command, commands.GetStatus | commands.FetchDownlink):
            return self._obey(command, now)
        if repeated := self._admission.recall(packet, command, now - self._started_at):
            return repeated
        refusal = self._admission.refusal(packet, command, now - self._started_at)
        try:
            self._log_command(packet, command)
            outcome = CommandOutcome(refusal) if refusal else self._obey(command, now)
        except OrelightError as error:
            outcome = CommandOutcome(str(error))
        except OSError as error:
            outcome = CommandOutcome(f"the disk cannot record it: {error.strerror or error}")
        if outcome.error:
            with suppress(OSError):
                self._log.write(RefusalRecord(time.time_ns(), packet.id, outcome.error))
        self._admission.remember(packet, outcome, now - self._started_at)
        return outcome

    def _log_command(self, packet: CommandPacket, command: Command) -> None:
        """A command that cannot be logged is refused, unless it stops the laser."""
        logged = replace(command, data=b"") if isinstance(command, commands.Upload) else command
        try:
            self._log.write(CommandRecord(time.time_ns(), packet.id, logged))
        except OSError:
            if not isinstance(command, commands.Stop):
                raise

    def _obey(self, command: Command, now: float) -> CommandOutcome:
        executive, axis = self._executive, self._executive.wavelength_nm
        match command:
            case commands.GetStatus():
                return CommandOutcome(status=self._status(now))
            case commands.Arm():
                executive.arm()
            case commands.Disarm():
                executive.disarm("by command", "the laser was disarmed", now)
            case commands.Abort():
                executive.abort("aborted by command", now)
            case commands.Identify():
                return CommandOutcome(target_id=executive.identify(command, now))
            case commands.Record():
                return CommandOutcome(target_id=executive.record(command, now))
            case commands.TakeDark():
                return CommandOutcome(target_id=executive.take_dark(command.frames, now))
            case commands.ClearDark():
                self._settings.clear_dark()
            case commands.AnswerMove():
                executive.answer_move(command, now)
            case commands.SetPolicy():
                self._settings.set_policy(command)
            case commands.Upload():
                return self._uploads.receive(command, axis)
            case commands.Activate():
                return CommandOutcome(model=self._models.activate(command.model, axis).id)
            case commands.RollBack():
                return CommandOutcome(model=self._models.roll_back(axis).id)
            case commands.NewCounter():
                executive.new_counter(command.lifetime, command.today, now)
            case commands.PackDownlink():
                model = self._models.model
                self._outbox.pack(command, model.classes if model else [])
            case commands.FetchDownlink():
                return CommandOutcome(chunk=self._outbox.fetch(command))
            case _:
                assert_never(command)
        return CommandOutcome()
