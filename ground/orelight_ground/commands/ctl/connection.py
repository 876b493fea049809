"""The options that say which daemon to talk to, and `orelight ctl keygen`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from orelight_flight.client import Client
from orelight_flight.sockets import COMMAND_ADDRESS, make_keys
from orelight_ground.text.terminal import say, table


@Parameter(name="*", group="Connection")
@dataclass(frozen=True)
class Connection:
    """
    Args:
        address: The daemon's command socket.
        keys: The folder of CURVE keys, if the daemon has them.
        timeout: Seconds for which each command stays valid. Allow for a slow link.
    """

    address: Annotated[str, Parameter(env_var="ORELIGHT_ADDRESS")] = COMMAND_ADDRESS
    keys: Annotated[Path | None, Parameter(env_var="ORELIGHT_KEYS")] = None
    timeout: float = 5.0

    def open(self) -> Client:
        return Client(self.address, self.keys, self.timeout)


LOCAL = Connection()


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
