"""The AS5216 command set, which the AvaSpec-2048-USB2 and the Mini speak: bytes in, values out.

A message is a six-byte header and a payload. The header's length is little-endian, the payload is
big-endian, and there is no checksum.
"""

import struct
from dataclasses import astuple, dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orelight.arrays import Floats

CYCLES_A_US = 48
MAX_LASER_WIDTH_CYCLES = 0xFFFF
LATENCY_NS = 1280  # from a trigger to the start of the exposure, on the AvaSpec-2048-USB2
_OTHER_LATENCIES_NS = {10: 3300, 22: 900}  # by sensor type: those of the 2048L and the 2048CL
MAX_PIXELS = 4096
MAX_DARK_PIXELS = 32  # the known sensors send 0, 13 or 18
MAX_MESSAGE_BYTES = 4 + 0xFFFF

FROM_HOST = 0x20
REPLY = 0x80  # added to a request's id

HEADER = struct.Struct("<BBHBB")  # kind, sequence, length, id, spare
MEASUREMENT = struct.Struct(">HHfIIBBHBBBBBHIIfH")
IDENTITY = struct.Struct(">12x9s64sx")  # serial number, name
CALIBRATION = struct.Struct(">68xBH5f")  # sensor, pixels, coefficients: the configuration's start
SCANS = struct.Struct(">h")  # -1 is endless
TICKS = struct.Struct(">I")  # of 10 µs


class Id(IntEnum):
    """There is none for writing the configuration, which would replace the calibration."""

    REFUSED = 0x00
    READ_CONFIGURATION = 0x01
    PREPARE = 0x05
    START = 0x06
    STOP = 0x0F
    IDENTIFY = 0x13
    SET_SYNC = 0x19
    SCAN = 0xB0
    FAILED = 0xB5
    ACKNOWLEDGE = 0xC0


REFUSALS = (
    "unspecified",
    "bad parameter",
    "bad password",
    "bad command",
    "bad size",
    "measurement in progress",
    "bad pixel range",
    "bad integration time",
    "unsupported operation",
    "settings conflict",
    "no free buffer",
    "no spectra",
    "wrong state",
    "unexpected DMA interrupt",
    "bad FPGA file",
)


class Malformed(ValueError):
    pass


class Message(NamedTuple):
    id: int
    payload: bytes = b""


class Scan(NamedTuple):
    """`dark` is the masked pixels, which some sensors send before the spectrum."""

    ticks: int
    dark: NDArray[np.uint16]
    counts: NDArray[np.uint16]


@dataclass(frozen=True)
class Measurement:
    """The payload of Prepare, field by field in wire order."""

    first_pixel: int
    last_pixel: int
    integration_ms: float
    integration_delay_cycles: int = 0
    averages: int = 1
    dynamic_dark: int = 0
    dynamic_dark_forget_percent: int = 0
    smoothing_pixels: int = 0
    smoothing_model: int = 0
    saturation_detection: int = 0
    hardware_trigger: int = 0
    trigger_from_sync: int = 0
    trigger_on_level: int = 0
    strobe_pulses: int = 0
    laser_delay_cycles: int = 0
    laser_width_cycles: int = 0
    laser_wavelength_nm: float = 0
    scans_to_ram: int = 0

    def pack(self) -> bytes:
        return MEASUREMENT.pack(*astuple(self))


def encode(id: int, payload: bytes = b"", kind: int = FROM_HOST) -> bytes:
    return HEADER.pack(kind, 0, len(payload) + 2, id, 0) + payload


def message_bytes(start: bytes | bytearray) -> int:
    """The size of a whole message, from its first four bytes. Length 0 has one error code."""
    return 4 + (int.from_bytes(start[2:4], "little") or 1)


def decode(data: bytes) -> Message:
    """The kind, sequence and spare bytes differ between devices, so they are not judged."""
    if len(data) != message_bytes(data):
        raise Malformed(f"a message of {len(data):,} bytes claims to have {message_bytes(data):,}")
    if len(data) < HEADER.size:
        return Message(Id.REFUSED, data[4:])
    return Message(data[4], data[HEADER.size :])


def refusal_text(payload: bytes) -> str:
    code = payload[0] if payload else 0
    return REFUSALS[code] if code < len(REFUSALS) else f"error {code}"


def read_serial_number(identity: bytes) -> str:
    if len(identity) < IDENTITY.size:
        raise Malformed("its identity is cut short")
    return ascii(IDENTITY.unpack_from(identity)[0].partition(b"\0")[0].decode("latin-1"))[1:-1]


def read_axis(configuration: bytes) -> Floats:
    """The wavelength of each pixel, in nm, from the unit's own calibration."""
    if len(configuration) < CALIBRATION.size:
        raise Malformed("its configuration is cut short")
    _, pixels, *coefficients = CALIBRATION.unpack_from(configuration)
    if not 2 <= pixels <= MAX_PIXELS:
        raise Malformed(f"its configuration claims {pixels:,} pixels")
    with np.errstate(invalid="ignore"):
        wavelength_nm: Floats = np.polyval(coefficients[::-1], np.arange(float(pixels)))
        if not (wavelength_nm[0] > 0 and (np.diff(wavelength_nm) > 0).all()):
            raise Malformed("its wavelength calibration does not ascend")
    return wavelength_nm


def read_latency_ns(configuration: bytes) -> int:
    """The sensor's own delay before an exposure. Call it on one that `read_axis` has accepted."""
    return _OTHER_LATENCIES_NS.get(CALIBRATION.unpack_from(configuration)[0], LATENCY_NS)


def read_scan(payload: bytes, pixels: int) -> Scan:
    """Sources disagree on which sensor has how many dark pixels, so they are what is left over."""
    values, odd = divmod(len(payload) - TICKS.size, 2)
    if odd or not 0 <= (darks := values - pixels) <= MAX_DARK_PIXELS:
        raise Malformed(f"a scan of {len(payload):,} bytes does not fit {pixels:,} pixels")
    counts = np.frombuffer(payload, ">u2", offset=TICKS.size).astype(np.uint16)
    return Scan(TICKS.unpack_from(payload)[0], counts[:darks], counts[darks:])


class Splitter:
    """Cuts a USB endpoint's bytes into messages by their lengths, however the bytes arrive."""

    def __init__(self) -> None:
        self.partial = bytearray()

    def feed(self, data: bytes) -> list[bytes]:
        self.partial += data
        messages = []
        while len(self.partial) >= (size := message_bytes(self.partial)):
            messages.append(bytes(self.partial[:size]))
            del self.partial[:size]
        return messages
