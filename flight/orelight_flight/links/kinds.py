"""The kinds of link that the config's [link] table can name, and how each is opened."""

from pathlib import Path
from typing import Annotated

import msgspec

from orelight_flight.links.interface import Link, LinkHealth
from orelight_flight.links.packet_link import PacketLink
from orelight_flight.links.ports import DealerPort, SerialPort
from orelight_flight.sockets import INSTRUMENT_ADDRESS, check_address, read_keys

Seconds = Annotated[float, msgspec.Meta(gt=0, le=86_400)]


class LinkTable(
    msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="kind"
):
    """The settings that every kind of link has."""

    timeout_s: Seconds = 5.0
    outage_s: Seconds = 30.0
    listen_only: bool = False

    def check(self) -> None:
        """Raise OrelightError for what would stop `open`, without touching the instrument."""

    def open(self) -> Link:
        """An absent instrument is no error: the link keeps looking for it."""
        raise NotImplementedError


class ZmqTable(LinkTable, frozen=True, tag="zmq"):
    address: str = INSTRUMENT_ADDRESS
    keys: Path | None = None

    def check(self) -> None:
        check_address(self.address, self.keys)
        if self.keys:
            read_keys(self.keys, me="daemon", peer="instrument")

    def open(self) -> Link:
        port = DealerPort(self.address, self.keys)
        return PacketLink(port, LinkHealth(), self.timeout_s, self.listen_only)


class SerialTable(LinkTable, frozen=True, tag="serial"):
    device: str
    baud: Annotated[int, msgspec.Meta(ge=1200, le=50_000_000)] = 921_600

    def open(self) -> Link:
        health = LinkHealth()
        port = SerialPort(self.device, self.baud, health)
        return PacketLink(port, health, self.timeout_s, self.listen_only)


AnyLinkTable = ZmqTable | SerialTable
