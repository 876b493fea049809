"""The downlink file: a header, then records that each have a checksum. See docs/operations.md."""

import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated

import msgspec
from msgspec.structs import replace

from orelight.acquisition import Acquisition
from orelight.axis.channels import Knots
from orelight.errors import OrelightError
from orelight_flight.commands import Hex
from orelight_flight.downlink.codec import Packed
from orelight_flight.telemetry import VerdictReport

FORMAT = 1
MAGIC = b"ORELDOWN"
HEADER = struct.Struct("<8sHI")  # magic, format, the size of the whole file
_PREFIX = struct.Struct("<II")  # the length of a record's body, and its CRC-32
_MAX_TEXT_BYTES = 64_000_000
_MIN_PROBABILITY = 0.01
_SECOND_NS = 10**9


class _Record(msgspec.Struct, frozen=True, array_like=True):
    pass


class Contents(_Record, frozen=True, tag=0):
    """The first record.

    after: the downlink that this one follows. Nothing in it or in those before it is repeated.
    verdicts_left, frames_left: what is still on board for want of room.
    frames_gone: frames that were worth sending, but that the log no longer has.
    """

    id: Hex
    after: Hex | None
    verdicts_left: int
    frames_left: int
    frames_gone: int


class Verdicts(_Record, frozen=True, tag=1):
    deflated_json: bytes

    @classmethod
    def of(cls, reports: Sequence[VerdictReport]) -> "Verdicts":
        """Rounded decimals in JSON deflate to fewer bytes than binary floats do."""
        return cls(zlib.compress(msgspec.json.encode([*map(_abridged, reports)]), 9, wbits=-15))

    def reports(self) -> list[VerdictReport]:
        text = zlib.decompressobj(wbits=-15).decompress(self.deflated_json, _MAX_TEXT_BYTES)
        return msgspec.json.decode(text, type=list[VerdictReport])


class PackedSetup(_Record, frozen=True, tag=2):
    """The axis and settings of some frames, and their model's `ranking.class_spacing`."""

    axis: Knots
    acquisition: Acquisition
    spacing: float


class PackedFrame(_Record, frozen=True, tag=3):
    """Counts as the model saw them. `setup` numbers the file's setups, from 0."""

    target_id: Hex
    shot: int
    setup: Annotated[int, msgspec.Meta(ge=0)]
    counts: Packed


Record = Contents | Verdicts | PackedSetup | PackedFrame
_RECORDS: msgspec.msgpack.Decoder[Record] = msgspec.msgpack.Decoder(Record)


@dataclass
class Downlink:
    """What a file holds, up to the point where it is cut short or damaged, if it is."""

    contents: Contents | None = None
    verdicts: list[VerdictReport] = field(default_factory=list)
    frames: list[tuple[PackedFrame, PackedSetup]] = field(default_factory=list)
    whole: bool = False


def encode(record: Record) -> bytes:
    body = msgspec.msgpack.encode(record)
    return _PREFIX.pack(len(body), zlib.crc32(body)) + body


def seal(records: Sequence[bytes]) -> bytes:
    return HEADER.pack(MAGIC, FORMAT, HEADER.size + sum(map(len, records))) + b"".join(records)


def decode(data: bytes, name: object) -> Downlink:
    """`name` is for the message, if this is no downlink or one of a newer format."""
    downlink = Downlink()
    if not MAGIC.startswith(data[: len(MAGIC)]):
        raise OrelightError(f"{name} is not a downlink")
    if len(data) < HEADER.size:
        return downlink
    _, version, size = HEADER.unpack_from(data)
    if version > FORMAT:
        raise OrelightError(
            f"{name} has downlink format {version}, and this Orelight reads up to {FORMAT}: upgrade"
        )
    at = HEADER.size
    setups: list[PackedSetup] = []
    while at < len(data):
        try:
            length, crc = _PREFIX.unpack_from(data, at)
            at += _PREFIX.size + length
            if zlib.crc32(body := data[at - length : at]) != crc:
                return downlink
            match record := _RECORDS.decode(body):
                case Contents():
                    downlink.contents = record
                case Verdicts():
                    downlink.verdicts += record.reports()
                case PackedSetup():
                    setups.append(record)
                case PackedFrame():
                    downlink.frames.append((record, setups[record.setup]))
        except (struct.error, zlib.error, msgspec.DecodeError, ValueError, IndexError):
            return downlink
    downlink.whole = version > 0 and at == size and downlink.contents is not None
    return downlink


def _abridged(report: VerdictReport) -> VerdictReport:
    """Round the numbers and drop the improbable classes, to save bytes."""
    verdict = report.verdict
    kept = {*verdict.candidates[:4]}
    kept |= {name for name, p in verdict.probabilities.items() if p >= _MIN_PROBABILITY}
    verdict = replace(
        verdict,
        probabilities={n: round(p, 3) for n, p in verdict.probabilities.items() if n in kept},
        entropy=verdict.entropy and round(verdict.entropy, 3),
        novelty=verdict.novelty and round(verdict.novelty, 2),
        mixture=verdict.mixture and {n: round(share, 2) for n, share in verdict.mixture.items()},
        shift_nm=round(verdict.shift_nm, 3),
        channel_shifts_nm=[],
    )
    return replace(report, verdict=verdict, time_ns=report.time_ns // _SECOND_NS * _SECOND_NS)
