"""Options that several commands share."""

from dataclasses import asdict, dataclass
from typing import Annotated

from cyclopts import Parameter

from orelight.policy import Policy

_DEFAULT = Policy()


@Parameter(name="*", group="Stopping rule")
@dataclass(frozen=True, kw_only=True)
class PolicyOptions:
    max_shots: Annotated[int, Parameter(help="The most shots at one target.")] = _DEFAULT.max_shots
    error_rate: Annotated[
        float, Parameter(help="The share of identified verdicts that may be wrong.")
    ] = _DEFAULT.error_rate
    max_entropy: Annotated[
        float | None, Parameter(help="An entropy limit in nats, in place of the calibrated one.")
    ] = _DEFAULT.max_entropy
    max_novelty: Annotated[
        float, Parameter(help="The novelty above which a target is unknown.")
    ] = _DEFAULT.max_novelty
    dust_shots: Annotated[int, Parameter(help="First shots at a spot that only clear dust.")] = (
        _DEFAULT.dust_shots
    )

    def policy(self) -> Policy:
        return Policy(**asdict(self))
