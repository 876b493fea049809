"""Every message that the daemon publishes. Results and events are also logged as they are."""

from typing import Literal

import msgspec

from orelight.acquisition import Acquisition
from orelight.policy import Policy
from orelight.verdict import Verdict
from orelight_flight.laser.budget import LaserLimits
from orelight_flight.links.interface import LinkHealth

VERSION = 1  # of commands and telemetry together

Activity = Literal["idle", "identifying", "awaiting_move", "recording", "dark", "awaiting_disk"]


class _Message(msgspec.Struct, frozen=True, tag=str.lower):
    pass


class Event(_Message, frozen=True):
    """`code` and `name` are from `EventCode`. `held_back` counts those suppressed before it."""

    time_ns: int
    code: int
    name: str
    text: str
    held_back: int = 0


class ShotReport(_Message, frozen=True):
    """One shot, and where its target stands after it.

    next: what the daemon does now. In listen-only mode, "fire" recommends another shot.
    leading: the likeliest classes so far, the likeliest first.
    preview: the frame's highest count in each of at most 512 equal runs of pixels, for display.
        Ten shots a second carry it, with `preview_nm`, where each run starts.
    """

    target_id: str
    target: str
    shot: int
    next: Literal["fire", "dark", "move", "done"]
    refusal: str | None = None
    saturated: bool = False
    entropy: float | None = None
    leading: dict[str, float] = {}
    preview: list[float] = []
    preview_nm: list[float] = []


class MoveRequest(_Message, frozen=True):
    """More shots at this spot cannot help. Answer with `AnswerMove` within `timeout_s`."""

    target_id: str
    target: str
    timeout_s: float


class VerdictReport(_Message, frozen=True):
    """A verdict, with all that it takes to reproduce it from the logged frames.

    steps: in order, f for a shot with a frame, l for one without, m for a move and s for a stay.
    interruption: why the daemon cut the target short, if it did.
    warnings: how the frames' acquisition settings differ from the model's or the dark frame's.
    """

    target_id: str
    target: str
    time_ns: int
    verdict: Verdict
    model: str | None
    policy: Policy
    steps: str
    interruption: str | None = None
    acquisition: Acquisition = Acquisition()
    warnings: list[str] = []


class RecordingReport(_Message, frozen=True):
    """The end of a `Record`. `shots` were charged, and `frames` of them are in the log."""

    target_id: str
    label: str
    specimen: str
    time_ns: int
    shots: int
    frames: int
    interruption: str | None = None
    warnings: list[str] = []


class DarkReport(_Message, frozen=True):
    """The end of a `TakeDark`. An interrupted one leaves the earlier dark frame in force."""

    target_id: str
    time_ns: int
    frames: int
    mean_counts: float
    interruption: str | None = None


Result = VerdictReport | RecordingReport | DarkReport


class Budget(msgspec.Struct, frozen=True):
    """Shots spent, beside their limits."""

    target: int
    today: int
    lifetime: int
    limits: LaserLimits


class LinkStatus(msgspec.Struct, frozen=True):
    """`instrument` is its name while it is connected. Otherwise `trouble` says why it is not."""

    instrument: str | None
    pixels: int
    trouble: str | None
    listen_only: bool
    health: LinkHealth


class Status(_Message, frozen=True):
    """Housekeeping: published each second, and the answer to `GetStatus`.

    model: the active one's id. None is safe mode.
    suspended: a target that a crash cut short, which `Identify` can resume.
    budget: None while the shot counter is missing or damaged.
    problems: whatever prevents a trustworthy verdict, in words.
    last: the latest result, even from before a restart, for whoever missed it.
    """

    uptime_s: float
    armed: bool
    activity: Activity
    target: str | None
    target_id: str | None
    suspended: str | None
    model: str | None
    previous_model: str | None
    staged_model: str | None
    policy: Policy
    dark_frames: int
    budget: Budget | None
    link: LinkStatus
    free_mb: float
    problems: list[str]
    last: Result | None
    telemetry_address: str


Telemetry = Event | ShotReport | MoveRequest | Result | Status


class TelemetryPacket(msgspec.Struct, frozen=True):
    """A published message. A gap in `sequence` shows that a slow subscriber missed some."""

    run: str
    sequence: int
    message: Telemetry
    version: int = VERSION
