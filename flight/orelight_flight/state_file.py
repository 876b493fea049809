"""The small files in the state folder. Each carries a format version and a checksum."""

import os
import struct
import zlib
from pathlib import Path
from typing import TypeVar

import msgspec

from orelight.atomic_write import atomic_write
from orelight.errors import OrelightError

FORMAT = 1
_HEAD = struct.Struct("<4sII")  # magic, CRC-32 of all that follows it, format
_LENGTH = struct.Struct("<I")
_MAGIC = b"ORLT"

T = TypeVar("T")


class StateError(OrelightError):
    """A state file that cannot be trusted."""


def pack(value: object, size: int = 0) -> bytes:
    """The file's bytes, padded to `size`."""
    body = msgspec.msgpack.encode(value)
    content = (_LENGTH.pack(len(body)) + body).ljust(size - _HEAD.size, b"\0")
    return _HEAD.pack(_MAGIC, zlib.crc32(_LENGTH.pack(FORMAT) + content), FORMAT) + content


def unpack(data: bytes, kind: type[T], path: Path) -> T:
    start = _HEAD.size + _LENGTH.size
    if len(data) >= start:
        magic, crc, version = _HEAD.unpack_from(data)
        if magic == _MAGIC and crc == zlib.crc32(data[8:]):
            if version > FORMAT:
                raise StateError(f"{path} has format {version}, newer than this daemon's {FORMAT}")
            (length,) = _LENGTH.unpack_from(data, _HEAD.size)
            try:
                return msgspec.msgpack.decode(data[start : start + length], type=kind)
            except msgspec.DecodeError:
                pass
    raise StateError(f"{path} is damaged")


def read_state(path: Path, kind: type[T]) -> T | None:
    """None if there is no such file."""
    try:
        return unpack(path.read_bytes(), kind, path)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise StateError(f"{path} cannot be read: {error.strerror}") from error


def write_state(path: Path, value: object) -> None:
    with atomic_write(path) as file:
        file.write(pack(value))


def sync_data(descriptor: int) -> None:
    """Wait until a file's content is on the disk. Its time stamps can follow."""
    getattr(os, "fdatasync", os.fsync)(descriptor)
