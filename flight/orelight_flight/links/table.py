"""What the config's [link] table holds for any kind of link."""

from typing import Annotated

import msgspec

from orelight_flight.links.interface import Link

Baud = Annotated[int, msgspec.Meta(ge=1200, le=50_000_000)]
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
