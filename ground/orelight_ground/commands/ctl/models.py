"""`orelight ctl upload`, `activate` and `rollback`"""

from typing import Annotated

from cyclopts import Parameter, validators

from orelight_flight.client import NoAnswer, Restarted
from orelight_flight.commands import MOST_CHUNK_BYTES
from orelight_ground.commands.ctl.connection import LOCAL, Connection
from orelight_ground.terminal import note, progress, say

_ChunkBytes = Annotated[int, Parameter(validator=validators.Number(gte=1, lte=MOST_CHUNK_BYTES))]
_MOST_BREAKS_IN_A_ROW = 3


def upload(
    model: str,
    /,
    *,
    activate: bool = False,
    chunk_bytes: _ChunkBytes = 4096,
    connection: Connection = LOCAL,
) -> None:
    """Send a model, and have it verified. Run again, it resumes where it broke off.

    Args:
        model: A bundle, or the name of a shipped one.
        activate: Use it from the next target on.
        chunk_bytes: Bytes a command. A chunk must cross the link within a third of --timeout.
    """
    from orelight import load

    bundle, breaks, tenths = load(model).data, 0, -1
    with connection.open() as daemon, progress() as show:
        daemon.status()

        def advance(received: int) -> None:
            nonlocal breaks, tenths
            if 10 * received // len(bundle) > tenths:
                breaks, tenths = 0, 10 * received // len(bundle)
                show(f"{received:,} of {len(bundle):,} bytes are on board")

        while True:
            try:
                model_id = daemon.upload(bundle, chunk_bytes, advance)
                break
            except (NoAnswer, Restarted) as error:
                if (breaks := breaks + 1) > _MOST_BREAKS_IN_A_ROW:
                    raise NoAnswer(f"{error}\nRun this again, and it will resume") from error
                note("the link broke off: resuming")
        if activate:
            daemon.activate(model_id)
    hint = f"verified. Use it with: orelight ctl activate {model_id}"
    say(f"model {model_id} is {'active' if activate else hint}")


def activate(model_id: str | None = None, /, *, connection: Connection = LOCAL) -> None:
    """Use a model that is on board, from the next target on.

    Args:
        model_id: As `upload` printed it. By default, the last one uploaded.
    """
    with connection.open() as daemon:
        say(f"model {daemon.activate(model_id)} is active")


def rollback(*, connection: Connection = LOCAL) -> None:
    """Go back to the previous model, from the next target on."""
    with connection.open() as daemon:
        say(f"model {daemon.roll_back()} is active")
