"""The one path to a laser shot: armed, within budget, and counted on disk first."""

from orelight.errors import OrelightError
from orelight_flight.control.publisher import Publisher
from orelight_flight.events import EventCode
from orelight_flight.laser.budget import Limits
from orelight_flight.laser.counter import ShotCounter
from orelight_flight.links.interface import Link
from orelight_flight.telemetry import Budget


class Laser:
    """Being armed is never stored, so every start is disarmed."""

    def __init__(
        self, counter: ShotCounter, limits: Limits, link: Link, announcer: Publisher
    ) -> None:
        self.counter = counter
        self.armed = False
        self._limits, self._link, self._announcer = limits, link, announcer
        self._fault: str | None = None

    def arm(self) -> None:
        if fault := self.check_counter():
            raise OrelightError(fault)
        if not self.armed:
            self.armed = True
            self._announcer.event(EventCode.ARMED, "the laser is armed")

    def disarm(self, reason: str) -> None:
        if self.armed:
            self.armed = False
            self._announcer.event(EventCode.DISARMED, reason)

    def check_counter(self) -> str | None:
        fault = self.counter.check()
        if fault and fault != self._fault:
            self._announcer.event(EventCode.COUNTER_FAULT, fault)
            self.disarm("the shot counter cannot be trusted")
        self._fault = fault
        return fault

    def require(self, shots: int, now: float, on_target: int = 0) -> None:
        """Raise OrelightError unless that many more shots are allowed."""
        if self.counter.fault:
            raise OrelightError(self.counter.fault)
        if not self.armed:
            raise OrelightError("the laser is disarmed. Arm it first: orelight ctl arm")
        if shortfall := self.counter.ledger(now).shortfall(self._limits, shots, on_target):
            raise OrelightError(shortfall)

    def fire(self, now: float) -> None:
        """Request one shot at the open target. If this raises, nothing was requested."""
        target = self.counter.ledger(now).target
        assert target is not None
        self.require(1, now, target.shots)
        self.counter.charge(now)
        self._link.request(now, fire=True)

    def budget(self, now: float) -> Budget | None:
        if self.counter.fault:
            return None
        ledger = self.counter.ledger(now)
        on_target = ledger.target.shots if ledger.target else 0
        return Budget(on_target, ledger.today, ledger.lifetime, self._limits)
