"""The options, common to the subcommands, that say which daemon to talk to."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from orelight_flight.client import Client
from orelight_flight.sockets import COMMAND_ADDRESS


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
