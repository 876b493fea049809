"""Disarms the laser when it is in doubt whether anyone is still in charge of it."""

from dataclasses import dataclass

from orelight_flight.control.executive import Executive
from orelight_flight.laser.arming import Laser
from orelight_flight.laser.stall import StallDetector


@dataclass
class Guard:
    _executive: Executive
    _laser: Laser
    _stall: StallDetector

    def check_stall(self, now: float) -> None:
        if (stall := self._stall.check()) and self._laser.armed:
            self._executive.trip(stall, now)

    def check(self, now: float) -> None:
        """Call this after the waiting commands, which may renew a lease, and before a shot."""
        self.check_stall(now)
        laser, leases = self._laser, self._laser.leases
        if not laser.armed:
            return
        if not self._executive.firing:
            leases.end("task")
        if lapse := leases.lapsed(now):
            self._executive.trip(lapse, now)
        elif self._executive.firing:
            laser.used(now)
        elif now >= laser.idle_at:
            laser.disarm(f"it was idle for {laser.table.idle_s:g} s (laser.idle_s)")
