"""The operator's settings for when to stop firing."""

from typing import Annotated

import msgspec

from orelight.errors import OrelightError
from orelight.fields import about

MAX_SHOTS = 10_000


class Policy(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """With the bundle and a target's frames, this decides the verdict."""

    max_shots: Annotated[
        int, about("The most that one target may take", "shots", ge=1, le=MAX_SHOTS)
    ] = 20
    error_rate: Annotated[
        float, about("The share of `identified` verdicts that may be wrong", gt=0, lt=1)
    ] = 0.05
    max_entropy: Annotated[
        float | None,
        about("An entropy limit, in place of the one calibrated from `error_rate`", "nat", ge=0),
    ] = None
    max_novelty: Annotated[float, about("The novelty above which a target is `unknown`", gt=0)] = (
        1.0
    )
    dust_shots: Annotated[
        int,
        about("The first shots at each spot, which only clear dust", "shots", ge=0, lt=MAX_SHOTS),
    ] = 0

    def __post_init__(self) -> None:
        if not 1 <= self.max_shots <= MAX_SHOTS:
            raise OrelightError(f"max_shots must be from 1 to {MAX_SHOTS}, not {self.max_shots}")
        if not 0 < self.error_rate < 1:
            raise OrelightError(f"error_rate must be between 0 and 1, not {self.error_rate}")
        if self.max_entropy is not None and not self.max_entropy >= 0:
            raise OrelightError(f"max_entropy must be 0 or more, not {self.max_entropy}")
        if not self.max_novelty > 0:
            raise OrelightError(f"max_novelty must be above 0, not {self.max_novelty}")
        if not 0 <= self.dust_shots < self.max_shots:
            raise OrelightError(
                f"dust_shots must be from 0 to max_shots - 1, not {self.dust_shots}"
            )
