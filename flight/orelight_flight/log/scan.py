"""Finds every sound record in one of the log's files, and accounts for all that lies between.

MCAP's own reader follows each record's length to the next, so one bad length hides the rest.
Here each chunk stands alone: it states its size three times and has a CRC, so it can be found.
"""

import errno
import io
import re
import struct
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from mcap.exceptions import McapError
from mcap.records import Metadata
from mcap.stream_reader import StreamReader

# Opcode, length, first and last time, size, CRC, the length of the compression's name, and size.
_CHUNK = struct.Struct("<BQQQQIIQ")
_CHUNK_START = re.compile(rb"\x06(?=.{3}\0{5}.{16}(.{3}\0{5}).{4}\0{4}\1)", re.DOTALL)
_RECORD = struct.Struct("<BQ")  # opcode, length
_MESSAGE = struct.Struct("<BQHIQQ")  # opcode, length, channel, sequence, and two times
_CHUNK_OPCODE, _MESSAGE_OPCODE = 0x06, 0x05
_DATA_END = _RECORD.pack(0x0F, 4)  # only the file's index follows it
_INDEX_BYTES = 31  # after each chunk comes the index of its one message
_HEAD_BYTES = 200  # more than the header and the metadata, and less than those with any record
_BLOCK_BYTES, _WINDOW_BYTES = 1 << 12, 1 << 18


class Head(NamedTuple):
    metadata: dict[str, str]


class Message(NamedTuple):
    start: int
    data: memoryview
    time_ns: int


class Gap(NamedTuple):
    """Bytes that cannot be read, and the times of the sound records on either side.

    `records` is how many they held, where the numbers of those on either side tell.
    """

    start: int
    size: int
    records: int | None = None
    after_ns: int | None = None
    before_ns: int | None = None


class _Chunk(NamedTuple):
    message: Message
    sequence: int  # from 1 in each file, or always 0 in those of release 0.1.0
    end: int


def scan(path: Path) -> Iterator[Head | Message | Gap]:
    """The file's parts, in order. A last record that a crash cut short is no gap."""
    with path.open("rb", buffering=0) as stream:
        file = _File(stream)
        at, head = file.head()
        if head:
            yield head
        sequence, time_ns = 0, None
        while True:
            if (chunk := file.chunk(at)) is None:
                if file.ends_at(at):
                    return
                if time_ns is None:  # it may be the head's own length that is wrong
                    at = 0
                if (chunk := file.next_chunk(at)) is None:
                    yield Gap(at, file.size - at, after_ns=time_ns)
                    return
                lost = chunk.sequence - sequence - 1 if chunk.sequence else None
                yield Gap(at, chunk.message.start - at, lost, time_ns, chunk.message.time_ns)
            yield chunk.message
            at, sequence, time_ns = chunk.end + _INDEX_BYTES, chunk.sequence, chunk.message.time_ns


class _File:
    """As long as it was when it was opened, though the daemon may be adding to it."""

    def __init__(self, stream: io.FileIO) -> None:
        self._stream, self.size = stream, stream.seek(0, io.SEEK_END)

    def head(self) -> tuple[int, Head | None]:
        """Where it ends, and the head. 0 and None if it is damaged."""
        start = io.BytesIO(self._read(0, _HEAD_BYTES))
        try:
            _, record = islice(StreamReader(start, record_size_limit=_HEAD_BYTES).records, 2)
        except (McapError, ValueError, struct.error, OverflowError):
            return 0, None
        return (start.tell(), Head(record.metadata)) if isinstance(record, Metadata) else (0, None)

    def chunk(self, at: int) -> _Chunk | None:
        size, crc = self._chunk_header(at) or (0, 0)
        if not size or (end := at + _CHUNK.size + size) > self.size:
            return None
        if zlib.crc32(data := self._read(at + _CHUNK.size, size)) != crc:
            return None
        offset = 0
        while offset + _MESSAGE.size <= size:  # the first of a kind follows its channel's record
            opcode, length, _, sequence, time_ns, _ = _MESSAGE.unpack_from(data, offset)
            if opcode == _MESSAGE_OPCODE:
                body = memoryview(data)[offset + _MESSAGE.size :]
                return _Chunk(Message(at, body, time_ns), sequence, end)
            offset += _RECORD.size + length
        return None

    def next_chunk(self, after: int) -> _Chunk | None:
        for start in range(after, self.size, _WINDOW_BYTES):
            for match in _CHUNK_START.finditer(self._read(start, _WINDOW_BYTES + _CHUNK.size)):
                if chunk := self.chunk(start + match.start()):
                    return chunk
        return None

    def ends_at(self, at: int) -> bool:
        """Whether the rest is the file's index, or too little to have been a whole record."""
        if self.size < _HEAD_BYTES or at + _CHUNK.size > self.size:
            return True
        if header := self._chunk_header(at):
            return at + _CHUNK.size + header[0] > self.size
        return self._read(at, len(_DATA_END)) == _DATA_END

    def _chunk_header(self, at: int) -> tuple[int, int] | None:
        """Its size and CRC, if there is a header whose three sizes agree."""
        if len(data := self._read(at, _CHUNK.size)) < _CHUNK.size:
            return None
        opcode, length, _, _, size, crc, _, stored = _CHUNK.unpack(data)
        sound = opcode == _CHUNK_OPCODE and size == stored == length + _RECORD.size - _CHUNK.size
        return (size, crc) if sound else None

    def _read(self, at: int, size: int) -> bytes:
        """A block that the disk cannot give reads as zeros, and so is a gap like any other."""
        size = max(min(size, self.size - at), 0)
        try:
            self._stream.seek(at)
            return self._stream.read(size)
        except OSError as error:
            if error.errno != errno.EIO:
                raise
        edges = [at, *range(at - at % _BLOCK_BYTES + _BLOCK_BYTES, at + size, _BLOCK_BYTES)]
        if len(edges) == 1:
            return bytes(size)
        pieces = zip(edges, [*edges[1:], at + size], strict=True)
        return b"".join(self._read(start, end - start) for start, end in pieces)
