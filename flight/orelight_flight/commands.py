"""Every command that the daemon takes, and its reply."""

import re
from typing import Annotated, Literal

import msgspec

from orelight.errors import OrelightError
from orelight.policy import MAX_SHOTS
from orelight_flight.telemetry import VERSION, Status

MAX_NAME_BYTES = 128
MAX_CHUNK_BYTES = 1 << 16
MAX_UPLOAD_BYTES = 16_000_000
MIN_DOWNLINK_BYTES, MAX_DOWNLINK_BYTES = 500, 16_000_000
MAX_VALIDITY_S = 3600.0

_HEX = r"^[0-9a-f]{1,64}\Z"
Hex = Annotated[str, msgspec.Meta(pattern=_HEX)]


def check_name(name: str) -> None:
    if not (name.strip() and name.isprintable() and len(name.encode()) <= MAX_NAME_BYTES):
        raise OrelightError(
            f"a name must be printable text of 1 to {MAX_NAME_BYTES} bytes, not {name[:200]!r}"
        )


class _Command(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag=str.lower):
    pass


class GetStatus(_Command, frozen=True):
    pass


class Arm(_Command, frozen=True):
    """Allow shots, until a disarm or a restart."""


class Disarm(_Command, frozen=True):
    """Forbid shots, and end the current target as interrupted."""


class Abort(_Command, frozen=True):
    """End the current target as interrupted."""


class Identify(_Command, frozen=True):
    """Fire until there is a verdict. A target that a crash cut short resumes under its name."""

    target: str

    def __post_init__(self) -> None:
        check_name(self.target)


class Record(_Command, frozen=True):
    """Fire a fixed number of shots at a known specimen, for a library."""

    label: str
    specimen: str
    shots: int

    def __post_init__(self) -> None:
        check_name(self.label)
        check_name(self.specimen)
        if not 1 <= self.shots <= MAX_SHOTS:
            raise OrelightError(f"shots must be from 1 to {MAX_SHOTS:,}, not {self.shots}")


class TakeDark(_Command, frozen=True):
    """Average frames taken without the laser, and subtract the mean from later frames."""

    frames: int = 10

    def __post_init__(self) -> None:
        if not 1 <= self.frames <= MAX_SHOTS:
            raise OrelightError(f"frames must be from 1 to {MAX_SHOTS:,}, not {self.frames}")


class ClearDark(_Command, frozen=True):
    pass


class AnswerMove(_Command, frozen=True):
    """The answer to a `MoveRequest`: the laser now points at a new spot, or will not."""

    moved: bool
    target_id: str | None = None


class SetPolicy(_Command, frozen=True):
    """Change fields of `orelight.Policy` from the next target on. `reset` undoes earlier ones."""

    changes: dict[str, int | float | None] = {}
    reset: bool = False


class Upload(_Command, frozen=True):
    """One chunk of a bundle. It is kept only if `offset` is what the daemon has so far."""

    sha256: Hex
    size: Annotated[int, msgspec.Meta(ge=1, le=MAX_UPLOAD_BYTES)]
    offset: int = 0
    data: Annotated[bytes, msgspec.Meta(max_length=MAX_CHUNK_BYTES)] = b""


class Activate(_Command, frozen=True):
    """Use a stored model, by default the last one uploaded, from the next target on."""

    model: str | None = None

    def __post_init__(self) -> None:
        if self.model is not None and not re.match(_HEX, self.model):
            raise OrelightError(
                f"{self.model[:200]!r} is not a model's id, as `upload` and `status` print them. "
                "To send a file: orelight ctl upload MODEL --activate"
            )


class RollBack(_Command, frozen=True):
    """Exchange the active model and the previous one."""


class NewCounter(_Command, frozen=True):
    """Start the shot counter, if it is missing or damaged."""

    lifetime: int
    today: int = 0


class PackDownlink(_Command, frozen=True):
    """Start to pack what the downlink `after` and those before it lacked, under a new `id`."""

    id: Hex
    budget_bytes: Annotated[int, msgspec.Meta(ge=MIN_DOWNLINK_BYTES, le=MAX_DOWNLINK_BYTES)]
    wanted: Annotated[list[str], msgspec.Meta(max_length=100)] = []
    after: Hex | None = None

    def __post_init__(self) -> None:
        for name in self.wanted:
            check_name(name)


class FetchDownlink(_Command, frozen=True):
    """Read part of a downlink. It changes nothing, so it is neither logged nor remembered."""

    id: Hex
    offset: Annotated[int, msgspec.Meta(ge=0, le=MAX_DOWNLINK_BYTES)]
    length: Annotated[int, msgspec.Meta(ge=0, le=MAX_CHUNK_BYTES)]


class Chunk(msgspec.Struct, frozen=True, array_like=True):
    """Part of a downlink of `size` bytes. One that is gone has a `cause` if packing failed."""

    state: Literal["packing", "ready", "gone"]
    size: int = 0
    data: bytes = b""
    cause: str | None = None


Stop = Disarm | Abort
Command = (
    GetStatus
    | Arm
    | Disarm
    | Abort
    | Identify
    | Record
    | TakeDark
    | ClearDark
    | AnswerMove
    | SetPolicy
    | Upload
    | Activate
    | RollBack
    | NewCounter
    | PackDownlink
    | FetchDownlink
)


class CommandPacket(msgspec.Struct, frozen=True):
    """A command's envelope. It is good for one `run` of the daemon, until that run's clock
    reaches `expires_s`. Any reply gives both."""

    id: Annotated[str, msgspec.Meta(max_length=64)]
    run: str
    expires_s: float
    command: msgspec.Raw
    version: int = VERSION


class CommandOutcome(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a command did. With an `error` it was refused."""

    error: str | None = None
    status: Status | None = None
    target_id: str | None = None
    received: int | None = None
    model: str | None = None
    chunk: Chunk | None = msgspec.field(default=None, name="parcel")


class Reply(msgspec.Struct, frozen=True):
    id: str
    run: str
    clock_s: float
    outcome: CommandOutcome
    version: int = VERSION
