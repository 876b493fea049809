"""Notices that the daemon's loop stood still, and so may have missed a command to stop."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


def _elapsed_s() -> float:
    """Unlike the monotonic clock, Linux's boot clock runs on while the machine is suspended."""
    if hasattr(time, "CLOCK_BOOTTIME"):
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    return time.monotonic()


class StallDetector:
    """The loop's own computing is no stall, so a slow board can load a model while armed."""

    def __init__(self, limit_s: float) -> None:
        self._limit_s = limit_s
        self._checked_at = _elapsed_s() - time.thread_time()
        self._was_stopped = False

    def on_continue(self, *_: object) -> None:
        """The handler of SIGCONT, which reveals a freeze too short to count as a stall."""
        self._was_stopped = True

    @contextmanager
    def waiting(self, wait_s: float) -> Iterator[None]:
        """The loop waits on purpose, for up to this long. Only the time that it took is excused."""
        began = _elapsed_s()
        yield
        self._checked_at += min(_elapsed_s() - began, wait_s)

    def check(self) -> str | None:
        """Describe the stall, if there was one since the last check."""
        now = _elapsed_s() - time.thread_time()
        stalled_s, self._checked_at = now - self._checked_at, now
        if self._was_stopped:
            self._was_stopped = False
            return "the daemon was frozen, and may have missed a command"
        if stalled_s > self._limit_s:
            return (
                f"the daemon stalled for {stalled_s:.1f} s, and may have missed a command "
                "(laser.stall_s)"
            )
        return None
