"""`orelight ctl set`"""

from orelight_ground.commands.ctl.connection import LOCAL, Connection
from orelight_ground.text.telemetry import policy_text
from orelight_ground.text.terminal import say


def set_policy(
    *,
    max_shots: int | None = None,
    error_rate: float | None = None,
    max_entropy: float | None = None,
    max_novelty: float | None = None,
    dust_shots: int | None = None,
    reset: bool = False,
    connection: Connection = LOCAL,
) -> None:
    """Change thresholds, from the next target on. Changes outlast a restart.

    Args:
        max_shots: The most shots that one target may take.
        error_rate: The share of identified verdicts that may be wrong.
        max_entropy: An entropy limit in nats, in place of the calibrated one.
        max_novelty: The novelty above which a target is unknown.
        dust_shots: First shots at each spot that only clear dust.
        reset: Go back to the config's values first.
    """
    given = {
        "max_shots": max_shots,
        "error_rate": error_rate,
        "max_entropy": max_entropy,
        "max_novelty": max_novelty,
        "dust_shots": dust_shots,
    }
    with connection.open() as daemon:
        daemon.set_policy(reset, **{key: v for key, v in given.items() if v is not None})
        say(policy_text(daemon.status().policy))
