"""The leases by which a host shows that it is still there: no I/O, and time is passed in."""

import math
from dataclasses import dataclass
from typing import Literal

from orelight.errors import OrelightError

Scope = Literal["arming", "task"]


@dataclass
class _Lease:
    id: str
    duration_s: float
    lapses_at: float


class Leases:
    """There is at most one on the arming, and one on the current task."""

    def __init__(self) -> None:
        self._held: dict[Scope, _Lease] = {}

    @property
    def wake_at(self) -> float:
        return min((lease.lapses_at for lease in self._held.values()), default=math.inf)

    def grant(self, scope: Scope, id: str, duration_s: float, now: float) -> None:
        self._held[scope] = _Lease(id, duration_s, now + duration_s)

    def renew(self, id: str, now: float) -> None:
        for lease in self._held.values():
            if lease.id == id:
                lease.lapses_at = now + lease.duration_s
                return
        raise OrelightError("there is no such lease: its task has ended, or the laser is disarmed")

    def end(self, *scopes: Scope) -> None:
        for scope in scopes:
            self._held.pop(scope, None)

    def lapsed(self, now: float) -> str | None:
        for scope, lease in self._held.items():
            if now >= lease.lapses_at:
                return f"the host's lease on the {scope} lapsed, after {lease.duration_s:g} s"
        return None
