"""What a damaged log has lost, in words."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from orelight_flight.log.scan import Gap


@dataclass
class Loss:
    """`after` and `before` name the targets whose results were read on either side of it."""

    path: Path
    size_bytes: int
    what: str
    after: str | None = None
    before: str | None = None

    @classmethod
    def of(cls, path: Path, gap: Gap) -> "Loss":
        what = f"{gap.size:,} bytes from byte {gap.start:,} are damaged"
        if gap.records is None:
            what += ", and any records in them are lost"
        else:
            what += f", and {gap.records:,} record{' is' if gap.records == 1 else 's are'} lost"
        times = {"from": gap.after_ns, "until": gap.before_ns}
        span = " ".join(f"{word} {board_time(ns)}" for word, ns in times.items() if ns is not None)
        return cls(path, gap.size, f"{what} ({span} UTC)" if span else what)

    def __str__(self) -> str:
        names = {"after": self.after, "before": self.before}
        place = " and ".join(f"{word} the result for {n}" for word, n in names.items() if n)
        return f"{self.path}: {self.what}" + (f", {place}" if place else "")


def board_time(time_ns: int) -> datetime:
    """In UTC. The clock may be far out, beyond what `fromtimestamp` takes on some systems."""
    return datetime(1970, 1, 1) + timedelta(seconds=time_ns // 10**9)
