"""The operator's settings for when to stop firing."""

import msgspec

from orelight.errors import OrelightError

MAX_SHOTS = 10_000


class Policy(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """With the bundle and a target's frames, this decides the verdict.

    max_shots: the most shots that one target may take.
    error_rate: the share of `identified` verdicts that may be wrong. The bundle holds the
        calibration that turns it into an entropy limit.
    max_entropy: an entropy limit in nats, in place of the calibrated one.
    max_novelty: the novelty above which a target is `unknown`.
    dust_shots: how many first shots at each spot only clear dust, and are not classified.
    """

    max_shots: int = 20
    error_rate: float = 0.05
    max_entropy: float | None = None
    max_novelty: float = 1.0
    dust_shots: int = 0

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
