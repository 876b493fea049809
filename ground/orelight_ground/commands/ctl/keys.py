"""`orelight ctl keygen`"""

from pathlib import Path

from orelight_flight.sockets import make_keys
from orelight_ground.text.terminal import say, table


def keygen(folder: Path, /) -> None:
    """Make the CURVE keys that any address beyond this machine needs.

    Args:
        folder: A new folder for them.
    """
    make_keys(folder)
    say(f"Wrote three key pairs to {folder}. Each machine needs only its own secret:\n")
    table(
        ["machine", "files"],
        [
            ["the daemon's", "daemon.key_secret, operator.key, instrument.key"],
            ["the operator's", "operator.key_secret, daemon.key"],
            ["the instrument's", "instrument.key_secret, daemon.key"],
        ],
    )
