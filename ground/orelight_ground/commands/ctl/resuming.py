"""Carries an upload or a downlink across breaks in the link."""

from collections.abc import Callable
from typing import Annotated, TypeVar

from cyclopts import Parameter, validators

from orelight_flight.client import NoAnswer, Restarted
from orelight_flight.commands import MAX_CHUNK_BYTES
from orelight_ground.text.terminal import note

ChunkBytes = Annotated[int, Parameter(validator=validators.Number(gte=1, lte=MAX_CHUNK_BYTES))]
T = TypeVar("T")

_MAX_BREAKS_IN_A_ROW = 3


class Resuming:
    """`show` is given the bytes across and the size, at each tenth of the way."""

    def __init__(self, show: Callable[[int, int], None]) -> None:
        self._show = show
        self._breaks, self._received, self._tenths = 0, 0, -1

    def advance(self, received: int, size: int) -> None:
        if received > self._received:
            self._breaks, self._received = 0, received
        if (tenths := 10 * received // size) != self._tenths:
            self._tenths = tenths
            self._show(received, size)

    def persist(self, transfer: Callable[[], T]) -> T:
        while True:
            try:
                return transfer()
            except (NoAnswer, Restarted) as error:
                self._breaks += 1
                if self._breaks > _MAX_BREAKS_IN_A_ROW:
                    raise NoAnswer(f"{error}\nRun this again, and it will resume") from error
                note("the link broke off: resuming")
