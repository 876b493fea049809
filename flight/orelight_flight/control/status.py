"""Gathers the daemon's status from its parts."""

from contextlib import suppress

from orelight.errors import AxisError
from orelight_flight.config import Config
from orelight_flight.control.targets import NO_MODEL, Targets
from orelight_flight.control.tasks import DarkSeries, Recording
from orelight_flight.links.interface import LinkHealth
from orelight_flight.telemetry import Activity, LinkStatus, Status


class Housekeeping:
    def __init__(
        self, config: Config, targets: Targets, health: LinkHealth, address: str, now: float
    ) -> None:
        self._config, self._targets, self._health = config, targets, health
        self._telemetry_address, self.started_at = address, now
        self._axis_checked: tuple[str, int] | None = None
        self._axis_problem: str | None = None

    def status(self, now: float) -> Status:
        targets = self._targets
        station, models, results = targets.station, targets.models, targets.results
        task, instrument, dark = station.sequencer.task, station.instrument, targets.settings.dark
        unwritten, free_mb = results.unwritten, 0.0
        with suppress(OSError):
            free_mb = targets.log.free_mb()
        return Status(
            uptime_s=now - self.started_at,
            armed=targets.laser.armed,
            activity=self._activity(),
            target=task.name if task else None,
            target_id=task.id if task else unwritten.target_id if unwritten else None,
            suspended=results.suspended.name if results.suspended else None,
            model=models.model.id if models.model else None,
            previous_model=models.index.previous,
            staged_model=models.index.staged,
            policy=targets.settings.policy,
            dark_frames=dark.frames if dark else 0,
            budget=targets.laser.budget(now),
            link=LinkStatus(
                instrument.name if instrument and not station.trouble else None,
                len(instrument.wavelength_nm) if instrument else 0,
                station.trouble,
                targets.listen_only,
                self._health,
            ),
            free_mb=free_mb,
            problems=self._problems(free_mb, now),
            last=results.last,
            telemetry_address=self._telemetry_address,
        )

    def _activity(self) -> Activity:
        task = self._targets.station.sequencer.task
        if task is None:
            return "awaiting_disk" if self._targets.results.unwritten else "idle"
        if isinstance(task, Recording):
            return "recording"
        if isinstance(task, DarkSeries):
            return "dark"
        return "awaiting_move" if task.next == "move" else "identifying"

    def _problems(self, free_mb: float, now: float) -> list[str]:
        targets, counter = self._targets, self._targets.laser.counter
        problems = [self._model_problem(), *targets.station.warnings]
        if not targets.listen_only:
            problems.append(counter.fault or counter.ledger(now).shortfall(self._config.laser, 1))
        if targets.station.trouble:
            problems.append(f"the link is down: {targets.station.trouble}")
        if free_mb < self._config.log.min_free_mb or targets.results.unwritten:
            problems.append(f"the disk is full or failing, with {free_mb:.0f} MB free")
        return [problem for problem in problems if problem]

    def _model_problem(self) -> str | None:
        model, instrument = self._targets.models.model, self._targets.station.instrument
        if model is None:
            return NO_MODEL
        if instrument and self._axis_checked != (pair := (model.id, self._health.connections)):
            self._axis_checked, self._axis_problem = pair, None
            try:
                model.check_axis(instrument.wavelength_nm)
            except AxisError as error:
                self._axis_problem = f"the model does not suit the instrument: {error}"
        return self._axis_problem
