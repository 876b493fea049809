"""The instrument's side of the protocol, and the reference for a controller's firmware."""

import secrets
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from orelight.acquisition import Acquisition
from orelight.errors import OrelightError
from orelight_flight.links import wire


@dataclass
class Spectrometer:
    """An instrument as its own computer knows it.

    wavelength_nm: one wavelength a pixel, ascending.
    fire: fires one shot and returns its counts. None if the instrument fires on its own.
    dark: returns counts without firing, if the instrument can.
    acquisition: sent with each frame. Assign to it when a setting changes. Its `accumulations`
        are the laser pulses of one `fire`, and the daemon charges them all.
    housekeeping: readings to log with each frame, such as the laser's energy. `fire` may set them.
    """

    wavelength_nm: ArrayLike
    fire: Callable[[], ArrayLike] | None = None
    dark: Callable[[], ArrayLike] | None = None
    acquisition: Acquisition = field(default_factory=Acquisition)
    name: str = "spectrometer"
    housekeeping: Mapping[str, object] = field(default_factory=dict)


class Responder:
    """Requests in, answers out. A request fires at most once, and never after its deadline."""

    def __init__(self, spectrometer: Spectrometer) -> None:
        self._spectrometer = spectrometer
        self._axis = np.asarray(spectrometer.wavelength_nm, "<f8").tobytes()
        if np.ndim(spectrometer.wavelength_nm) != 1 or not wire.is_axis(self._axis):
            raise OrelightError(
                f"wavelength_nm must be 2 to {wire.MAX_PIXELS:,} finite values in ascending "
                "order. Sort the pixels, and drop those where channels overlap"
            )
        self._hello: wire.Hello | None = None
        self._session: int | None = None
        self._last: wire.FrameMessage | wire.Refusal | None = None
        self._taken = 0, 0  # a session, and the last unasked frame that its daemon has taken

    @property
    def _last_id(self) -> int:
        return self._last.id if self._last else 0

    @property
    def _pulses(self) -> int:
        return int(self._spectrometer.acquisition.accumulations or 1)

    def answer(self, request: wire.Request, now: float) -> wire.Answer | None:
        clock_ms = int(1000 * now)
        if isinstance(request, wire.Hello):
            return self._welcome(request, clock_ms)
        if request.session != self._session:
            return wire.Refusal(request.session, clock_ms, 0, "session")
        if isinstance(request, wire.Ping):
            self._taken = request.session, request.taken
            return wire.Pong(request.session, clock_ms, self._pulses)
        if request.id > self._last_id:
            self._last = self._acquire(request, clock_ms)
        return self._last if request.id == self._last_id else None

    def volunteer(
        self, counts: ArrayLike, target: str | None, last: bool, now: float
    ) -> wire.FrameMessage | None:
        """A frame that nobody asked for, if a daemon is listening."""
        if self._session is None or not (self._hello and self._hello.listen):
            return None
        frame = self._frame(self._session, int(1000 * now), self._last_id + 1, counts)
        self._last = replace(frame, target=target and target[: wire.MAX_TEXT], last=last)
        return self._last

    def receipt(self, frame: wire.FrameMessage) -> bool | None:
        """Whether the daemon took a volunteered frame. None until it says, or its session ends."""
        if self._taken == (frame.session, frame.id):
            return True
        return None if frame.session == self._session else False

    def _welcome(self, hello: wire.Hello, clock_ms: int) -> wire.Welcome:
        if self._session is None or hello != self._hello:
            self._hello, self._session, self._last = hello, secrets.randbits(63), None
        return wire.Welcome(
            self._session,
            clock_ms,
            hello.nonce,
            self._spectrometer.name[: wire.MAX_TEXT],
            fires=self._spectrometer.fire is not None,
            darks=self._spectrometer.dark is not None,
            wavelength_nm=b"" if hello.axis_crc == zlib.crc32(self._axis) else self._axis,
        )

    def _acquire(self, request: wire.Acquire, clock_ms: int) -> wire.FrameMessage | wire.Refusal:
        heading = request.session, clock_ms, request.id
        take = self._spectrometer.fire if request.fire else self._spectrometer.dark
        if clock_ms >= request.deadline_ms:
            return wire.Refusal(*heading, "expired")
        if take is None or (self._hello and self._hello.listen):
            return wire.Refusal(*heading, "unsupported")
        if request.pulses and self._pulses > request.pulses:
            detail = f"a frame now takes {self._pulses} pulses, and fewer were reserved"
            return wire.Refusal(*heading, "pulses", detail, self._pulses)
        try:
            return self._frame(*heading, take())
        except Exception as error:  # the vendor's driver may raise anything; the daemon logs it
            detail = f"{type(error).__name__}: {error}"
            return wire.Refusal(*heading, "failed", detail[: wire.MAX_TEXT])

    def _frame(self, session: int, clock_ms: int, id: int, counts: ArrayLike) -> wire.FrameMessage:
        values, pixels = np.asarray(counts), len(self._axis) // 8
        if values.shape != (pixels,):
            raise OrelightError(f"a frame must have shape ({pixels},), not {values.shape}")
        spectrometer = self._spectrometer
        acquisition = msgspec.to_builtins(dict(spectrometer.housekeeping), enc_hook=_plain)
        acquisition |= msgspec.to_builtins(spectrometer.acquisition, enc_hook=_plain)
        return wire.FrameMessage(
            session, clock_ms, id, *wire.pack_counts(values), acquisition, pulses=self._pulses
        )


def _plain(value: object) -> object:
    """Drivers often give their readings as numpy's numbers."""
    return value.item() if isinstance(value, np.generic) else str(value)
