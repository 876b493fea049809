"""Carries out the sequencer's steps: requests frames, logs them, and hands them to the task."""

import dataclasses
import time

import numpy as np
from msgspec.structs import replace

from orelight.acquisition import Acquisition
from orelight.axis.correction import load_correction
from orelight.errors import AxisError, OrelightError
from orelight.verdict import Shot
from orelight_flight.config import Config
from orelight_flight.control.publisher import Publisher
from orelight_flight.control.results import Results
from orelight_flight.control.sequencer import Sequencer, Timing
from orelight_flight.control.shot_reports import ShotReporter
from orelight_flight.control.tasks import DarkSeries, Task
from orelight_flight.events import EventCode
from orelight_flight.laser.arming import Laser
from orelight_flight.links.interface import Captured, Connected, Counts, Disconnected, Link, Lost
from orelight_flight.links.wire import pack_counts
from orelight_flight.log.records import FrameRecord, SetupRecord
from orelight_flight.log.writer import LogWriter
from orelight_flight.state.settings import Settings
from orelight_flight.telemetry import MoveRequest


class Executive:
    """`instrument` is the one last seen, and `trouble` is None while it is connected."""

    def __init__(
        self,
        config: Config,
        link: Link,
        laser: Laser,
        settings: Settings,
        log: LogWriter,
        results: Results,
        announcer: Publisher,
    ) -> None:
        self._link, self._laser, self._settings = link, laser, settings
        self._log, self._results, self._announcer = log, results, announcer
        self._correction = load_correction(config.calibration) if config.calibration else None
        self._move_s = config.move_timeout_s
        quiet_s = config.link.timeout_s if config.link.listen_only else None
        rest_s = 1 / config.laser.max_rate_hz
        self.sequencer = Sequencer(Timing(rest_s, config.link.outage_s, self._move_s, quiet_s))
        self.instrument: Connected | None = None
        self.trouble: str | None = "the instrument has not answered yet"
        self.warnings: list[str] = []  # about the latest frame
        self._acquisition = Acquisition()
        self._reporter = ShotReporter()

    def interrupt(self, reason: str, now: float) -> None:
        self.sequencer.interrupt(reason)
        if self.sequencer.in_flight:
            self._link.cancel(now)

    def advance(self, now: float) -> None:
        while (task := self.sequencer.task) and (step := self.sequencer.step(now)):
            if step == "finish":
                self.finish(now)
            elif step == "ask_move":
                self._announcer.publish(MoveRequest(task.id, task.name, self._move_s))
            else:
                self._request(task, now)

    def finish(self, now: float) -> None:
        task = self.sequencer.task
        assert task is not None
        result = task.result(self.sequencer.interruption, time.time_ns())
        if isinstance(task, DarkSeries) and task.next == "done":
            try:
                self._settings.set_dark(task)
            except OSError as error:
                result = replace(result, interruption=self._disk_fault(error))
        self.sequencer.end()
        self._results.report(result, now)

    def on_connected(self, instrument: Connected, now: float) -> None:
        if self._correction:
            try:
                true_nm = self._correction.apply(instrument.wavelength_nm)
            except AxisError as error:
                self.on_disconnected(Disconnected(str(error)), now)
                return
            instrument = dataclasses.replace(instrument, wavelength_nm=true_nm)
        known = self.instrument
        if known and not np.array_equal(known.wavelength_nm, instrument.wavelength_nm):
            self.interrupt("the instrument came back with other wavelengths", now)
            self.advance(now)
        self.instrument, self.trouble = instrument, None
        self._settings.use_axis(instrument.wavelength_nm)
        self.sequencer.link_up(now)
        text = f"{instrument.name}, with {len(instrument.wavelength_nm):,} pixels"
        self._announcer.event(EventCode.LINK_UP, text)

    def on_disconnected(self, event: Disconnected, now: float) -> None:
        if event.reason != self.trouble:
            self._announcer.event(EventCode.LINK_DOWN, event.reason)
        self.trouble = event.reason
        self.sequencer.link_down(now)

    def on_lost(self, event: Lost, now: float) -> None:
        if task := self.sequencer.task:
            task.lose()
            self._announcer.event(EventCode.SHOT_LOST, f"{task.name}: {event.reason}")
            self._answered(task, Shot(event.reason), None, now, loss=event.reason)

    def on_captured(self, frame: Captured, now: float) -> None:
        task = self.sequencer.task
        assert task is not None
        fired = not isinstance(task, DarkSeries)
        try:
            setup, unsuited = self.log_frame(frame, task.id, task.shots + 1, fired)
        except OSError as error:  # a verdict must not rest on a frame that the log lacks
            self.sequencer.interrupt(self._disk_fault(error))
            self.on_lost(Lost("the frame could not be logged"), now)
            return
        counts = setup.correct(frame.counts)
        shot = task.add(counts, frame.acquisition)
        if unsuited and unsuited not in task.warnings:
            task.warnings.append(unsuited)
        for warning in task.warnings:
            if warning not in self.warnings:
                dark = warning == unsuited
                code = EventCode.DARK_UNSUITED if dark else EventCode.ACQUISITION_MISMATCH
                self._announcer.event(code, warning)
        self.warnings = list(task.warnings)
        self._answered(task, shot, counts, now, loss=None if fired else shot.refusal)

    def log_frame(
        self, frame: Captured, target_id: str, shot: int, fired: bool = True
    ) -> tuple[SetupRecord, str | None]:
        self._acquisition = frame.acquisition
        setup, unsuited = self._settings.setup(frame.acquisition if fired else None)
        dtype, counts = pack_counts(frame.counts)
        record = FrameRecord(
            time.time_ns(), target_id, shot, fired, setup.id, dtype, counts, frame.acquisition
        )
        if not self.sequencer.in_flight:  # nobody asked for it, so nothing was prepared
            self._log.prepare_frame(setup)
        self._log.write_frame(record, setup)
        return setup, unsuited

    def _request(self, task: Task, now: float) -> None:
        fire = task.next == "fire"
        try:
            self._log.prepare_frame(self._settings.setup(self._acquisition if fire else None)[0])
            if fire:
                self._laser.fire(now)
            else:
                self._link.request(now, fire=False)
        except OrelightError as error:
            self._laser.check_counter()
            self.sequencer.interrupt(str(error))
        except OSError as error:
            self.sequencer.interrupt(self._disk_fault(error))
        else:
            self.sequencer.requested()

    def _answered(
        self, task: Task, shot: Shot, counts: Counts | None, now: float, loss: str | None
    ) -> None:
        assert self.instrument is not None
        self.sequencer.answered(now, loss)
        report = self._reporter.report(task, shot, counts, self.instrument.wavelength_nm, now)
        self._announcer.publish(report)

    def _disk_fault(self, error: OSError) -> str:
        reason = f"the disk cannot record it: {error.strerror or error}"
        self._announcer.event(EventCode.DISK_FAULT, reason)
        return reason
