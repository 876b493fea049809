"""The one path to a laser shot: armed, within budget, and counted on disk first."""

from orelight.errors import OrelightError
from orelight_flight.control.publisher import Publisher
from orelight_flight.events import EventCode
from orelight_flight.laser.budget import LaserLimits
from orelight_flight.laser.counter import ShotCounter
from orelight_flight.links.interface import Link
from orelight_flight.telemetry import Budget


class Laser:
    """`armed` is never stored, so the daemon always starts disarmed."""

    def __init__(
        self, counter: ShotCounter, limits: LaserLimits, link: Link, publisher: Publisher
    ) -> None:
        self._counter = counter
        self.armed = False
        self._limits, self._link, self._publisher = limits, link, publisher
        self._fault: str | None = None

    def arm(self) -> None:
        if fault := self.check_counter():
            raise OrelightError(fault)
        if not self.armed:
            self.armed = True
            self._publisher.event(EventCode.ARMED, "the laser is armed")

    def disarm(self, reason: str) -> None:
        if self.armed:
            self.armed = False
            self._publisher.event(EventCode.DISARMED, reason)

    def check_counter(self) -> str | None:
        fault = self._counter.check()
        if fault and fault != self._fault:
            self._publisher.event(EventCode.COUNTER_FAULT, fault)
            self.disarm("the shot counter cannot be trusted")
        self._fault = fault
        return fault

    def require(self, shots: int, now: float, on_target: int = 0) -> None:
        """Raise OrelightError unless that many more shots are allowed."""
        if self._counter.fault:
            raise OrelightError(self._counter.fault)
        if not self.armed:
            raise OrelightError("the laser is disarmed. Arm it first: orelight ctl arm")
        if shortfall := self._counter.ledger(now).shortfall(self._limits, shots, on_target):
            raise OrelightError(shortfall)

    def fire(self, now: float) -> None:
        """Request one shot at the open target. If this raises, nothing was requested."""
        target = self._counter.ledger(now).target
        assert target is not None
        self.require(1, now, target.shots)
        self._counter.charge(now)
        self._link.request(now, fire=True)

    def problem(self, now: float) -> str | None:
        """Why no shot could be fired even if the laser were armed."""
        return self._counter.fault or self._counter.ledger(now).shortfall(self._limits, 1)

    def budget(self, now: float) -> Budget | None:
        if self._counter.fault:
            return None
        ledger = self._counter.ledger(now)
        on_target = ledger.target.shots if ledger.target else 0
        return Budget(on_target, ledger.today, ledger.lifetime, self._limits)
