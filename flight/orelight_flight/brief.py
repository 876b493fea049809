"""What a host says of a target besides its name. It follows the target into its verdict."""

from typing import Annotated

import msgspec

from orelight.fields import about
from orelight.policy import MAX_SHOTS

_Finite = Annotated[float, msgspec.Meta(ge=-1e15, le=1e15)]


class Position(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Where the laser points, in the host's own frame and unit. The daemon only records it."""

    x: Annotated[_Finite, about("The first coordinate, in the host's unit")]
    y: Annotated[_Finite, about("The second coordinate, in the host's unit")]
    z: Annotated[_Finite | None, about("The third, such as range, in the host's unit")] = None


Place = Annotated[Position | None, about("Where the host says that the laser points")]
HostTime = Annotated[_Finite | None, about("The host's own time for it, from any epoch", "s")]
ShotLimit = Annotated[
    Annotated[int, msgspec.Meta(ge=1, le=MAX_SHOTS)] | None,
    about("The host's limit for this target. It can only lower the policy's", "shots"),
]


class Brief(msgspec.Struct, frozen=True, array_like=True):
    position: Position | None = None
    host_time_s: float | None = None
    max_shots: int | None = None
