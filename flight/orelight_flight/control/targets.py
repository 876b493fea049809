"""Starts and stops tasks, by command or, in listen-only mode, because frames arrive."""

import secrets
import time
from contextlib import suppress
from dataclasses import dataclass

from orelight.errors import OrelightError
from orelight.model import Model
from orelight_flight.commands import AnswerMove, Record
from orelight_flight.control.executive import Executive
from orelight_flight.control.publisher import Publisher
from orelight_flight.control.results import Results
from orelight_flight.control.tasks import DarkSeries, Identification, Recording, Task
from orelight_flight.events import EventCode
from orelight_flight.laser.arming import Laser
from orelight_flight.laser.budget import OpenTarget
from orelight_flight.links.interface import Captured, Connected
from orelight_flight.log.writer import LogWriter
from orelight_flight.state.model_store import ModelStore
from orelight_flight.state.settings import Settings

NO_MODEL = "there is no usable model. Send one: orelight ctl upload MODEL --activate"


@dataclass
class Targets:
    """Each method that starts a task returns its id, or raises OrelightError to refuse."""

    listen_only: bool
    station: Executive
    laser: Laser
    models: ModelStore
    settings: Settings
    results: Results
    log: LogWriter
    announcer: Publisher
    _heard_name: str | None = None  # the instrument's name for the frames that it last sent

    def identify(self, name: str, now: float) -> str:
        wavelength_nm = self._require_idle().wavelength_nm
        model = self._require_model()
        policy, suspended = self.settings.policy, self.results.suspended
        if suspended and suspended.name == name and suspended.label is None:
            self._require_shots(0, now)
            model.check_axis(wavelength_nm)  # with no model to stop it, it would fire on and on
            resumed = self.results.restore(suspended, model, policy, wavelength_nm)
            self.results.suspended = None
            self.announcer.event(EventCode.TARGET_RESUMED, f"{name}, at shot {resumed.shots}")
            self.station.sequencer.begin(resumed, now)
            return resumed.id
        self._require_shots(1, now)
        return self._begin(Identification(_new_id(), name, model, policy, wavelength_nm), None, now)

    def record(self, order: Record, now: float) -> str:
        self._require_idle()
        self._require_shots(order.shots, now)
        task = Recording(_new_id(), order.label, order.specimen, order.shots)
        return self._begin(task, order.label, now)

    def take_dark(self, frames: int, now: float) -> str:
        instrument = self._require_idle()
        if self.listen_only or not instrument.darks:
            raise OrelightError(f"{instrument.name} cannot be asked for a frame without the laser")
        return self._begin(DarkSeries(_new_id(), frames, len(instrument.wavelength_nm)), None, now)

    def answer_move(self, answer: AnswerMove, now: float) -> None:
        task = self.station.sequencer.task
        if task is None or task.next != "move" or answer.target_id not in (None, task.id):
            raise OrelightError("no target is waiting for a move")
        self.station.sequencer.answer_move(answer.moved, now)

    def abort(self, reason: str, now: float) -> None:
        self.station.interrupt(reason, now)
        self.give_up_suspended(now)

    def give_up_suspended(self, now: float) -> None:
        """Give a target that a crash cut short the result that its frames allow."""
        if self.results.suspended and not self.results.unwritten:
            model = self.models.model
            task = self.results.restore(self.results.suspended, model, self.settings.policy, None)
            if model:
                with suppress(OSError):
                    self.log.keep_model(model)
            self.results.suspended = None
            self.results.report(task.result("the daemon restarted", time.time_ns()), now)

    def hear(self, frame: Captured, now: float) -> None:
        """Give a frame that nobody asked for to the target in hand, or to a new one."""
        station, sequencer = self.station, self.station.sequencer
        same_name = frame.target == self._heard_name
        self._heard_name = None if frame.last else frame.target
        if sequencer.task and sequencer.task.next == "move":
            sequencer.answer_move(False, now)
        if isinstance(sequencer.task, Identification) and sequencer.task.shots and not same_name:
            station.finish(now)
        station.advance(now)
        try:
            if sequencer.task is None:
                if frame.target and same_name and self.results.last:  # it has had its verdict
                    station.log_frame(frame, self.results.last.target_id, shot=0)
                    return
                self._begin_unasked(frame, now)
        except (OrelightError, OSError) as error:
            self.announcer.event(EventCode.FRAME_IGNORED, str(error))
            self._heard_name = None
            with suppress(OSError):
                station.log_frame(frame, "", shot=0)
            return
        station.on_captured(frame, now)
        if frame.last and isinstance(sequencer.task, Identification):
            station.finish(now)
        station.advance(now)

    def _begin_unasked(self, frame: Captured, now: float) -> None:
        wavelength_nm = self._require_idle().wavelength_nm
        model, id = self._require_model(), _new_id()
        name = "".join(filter(str.isprintable, frame.target or f"heard-{id[:6]}"))
        self._begin(Identification(id, name, model, self.settings.policy, wavelength_nm), None, now)

    def _begin(self, task: Task, label: str | None, now: float) -> str:
        self.give_up_suspended(now)
        self._require_idle()
        if task.next == "fire" and not self.listen_only:
            self.laser.counter.set_target(OpenTarget(task.id, task.name, label), now)
        self.station.sequencer.begin(task, now)
        return task.id

    def _require_idle(self) -> Connected:
        station = self.station
        if task := station.sequencer.task:
            raise OrelightError(f"the daemon is busy with {task.name}. Wait for it, or abort")
        if self.results.unwritten:
            raise OrelightError("a result is waiting to be written: free some disk space")
        if station.instrument is None or station.trouble:
            raise OrelightError(f"the link is down: {station.trouble}")
        return station.instrument

    def _require_model(self) -> Model:
        if (model := self.models.model) is None:
            raise OrelightError(NO_MODEL)
        self.log.keep_model(model)
        return model

    def _require_shots(self, shots: int, now: float) -> None:
        if self.listen_only:
            return
        if self.station.instrument and not self.station.instrument.fires:
            raise OrelightError("this instrument fires on its own: set link.listen_only = true")
        self.laser.require(shots, now)


def _new_id() -> str:
    return secrets.token_hex(8)
