"""The one list of events. A number keeps its meaning for ever."""

from enum import IntEnum


class EventCode(IntEnum):
    STARTED = 1
    STOPPED = 2

    ARMED = 10
    DISARMED = 11
    COUNTER_FAULT = 12
    COUNTER_CREATED = 13
    TARGET_SUSPENDED = 14
    TARGET_RESUMED = 15

    LINK_UP = 20
    LINK_DOWN = 21
    SHOT_LOST = 22
    FRAME_IGNORED = 23
    ACQUISITION_MISMATCH = 24
    DARK_UNSUITED = 25

    MODEL_STAGED = 30
    MODEL_ACTIVATED = 31
    MODEL_DAMAGED = 32
    SAFE_MODE = 33

    DISK_FAULT = 40
    FRAMES_DELETED = 41
    STATE_DAMAGED = 42
    QUOTA_TOO_LARGE = 43

    COMMAND_MALFORMED = 50


# A fault can repeat these without end, so each is limited to a few a minute.
NOISY = frozenset(
    {
        EventCode.LINK_UP,
        EventCode.LINK_DOWN,
        EventCode.SHOT_LOST,
        EventCode.FRAME_IGNORED,
        EventCode.DISK_FAULT,
        EventCode.COMMAND_MALFORMED,
    }
)


class EventLimiter:
    """Lets through `burst` events of each noisy code in a window, and counts the others."""

    def __init__(self, burst: int = 10, window_s: float = 60.0) -> None:
        self._burst, self._window_s = burst, window_s
        self._times: dict[EventCode, list[float]] = {}
        self._held: dict[EventCode, int] = {}

    def admit(self, code: EventCode, now: float) -> int | None:
        """None to hold this event back, or else how many were held back before it."""
        if code not in NOISY:
            return 0
        recent = [at for at in self._times.get(code, []) if now - at < self._window_s]
        if len(recent) >= self._burst:
            self._held[code] = self._held.get(code, 0) + 1
            return None
        self._times[code] = [*recent, now]
        return self._held.pop(code, 0)
