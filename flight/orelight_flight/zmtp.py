"""ZeroMQ's wire protocol (ZMTP 3.0, its RFC 23) without keys: bytes in, messages out.

libzmq limits the size of each part of a message but not their number, and holds them all until
the last has come. So any peer could fill the daemon's memory, unless the daemon reads the parts.
"""

_GREETING = (b"\xff" + bytes(7) + b"\x01\x7f" + b"\x03\x00" + b"NULL").ljust(64, b"\0")
_MECHANISM = slice(12, 32)
_MORE, _LONG, _COMMAND = 1, 2, 4
_READY, _PING = b"\x05READY", b"\x04PING"


class Breach(Exception):
    """The peer does not speak this protocol, or has passed a limit."""


def opening(socket_type: bytes) -> bytes:
    """The greeting and the READY command. Neither depends on the peer's."""
    ready = _READY + b"\x0bSocket-Type" + len(socket_type).to_bytes(4, "big") + socket_type
    return _GREETING + _frame(ready, _COMMAND)


def encode(parts: list[bytes]) -> bytes:
    return b"".join([*(_frame(part, _MORE) for part in parts[:-1]), _frame(parts[-1], 0)])


def _frame(body: bytes, flags: int) -> bytes:
    if len(body) < 256:
        return bytes([flags, len(body)]) + body
    return bytes([flags | _LONG]) + len(body).to_bytes(8, "big") + body


class Decoder:
    """One connection's incoming bytes.

    ready: whether the peer's handshake is done, so that messages may be sent to it.
    pong: the answer that is owed to a heartbeat, if any.
    """

    def __init__(self, max_bytes: int, max_parts: int) -> None:
        self._max_bytes, self._max_parts = max_bytes, max_parts
        self._buffer = bytearray()
        self._greeted = False
        self._parts: list[bytes] = []
        self.ready, self.pong = False, b""

    def feed(self, data: bytes) -> list[list[bytes]]:
        """The messages that `data` completes. An overlong one raises Breach at its header."""
        self._buffer += data
        messages = []
        while (self._greeted or self._greet()) and (frame := self._next_frame()):
            flags, body = frame
            if not flags & _COMMAND:
                self._parts.append(body)
                if not flags & _MORE:
                    messages.append(self._parts)
                    self._parts = []
            elif body.startswith(_READY):
                self.ready = True
            elif body.startswith(_PING):  # then two bytes of time to live, and a context to echo
                self.pong = _frame(b"\x04PONG" + body[len(_PING) + 2 :][:16], _COMMAND)
        return messages

    def _greet(self) -> bool:
        greeting = bytes(self._buffer[: len(_GREETING)])
        if greeting[:1] not in (b"", b"\xff") or greeting[10:11] in (b"\0", b"\1", b"\2"):
            raise Breach("not ZMTP 3")
        if len(greeting) == len(_GREETING):
            if greeting[_MECHANISM] != _GREETING[_MECHANISM]:
                raise Breach("the peer has keys, and this end has none")
            del self._buffer[: len(_GREETING)]
            self._greeted = True
        return self._greeted

    def _next_frame(self) -> tuple[int, bytes] | None:
        buffer = self._buffer
        start = 9 if buffer and buffer[0] & _LONG else 2
        if len(buffer) < start:
            return None
        flags, size = buffer[0], int.from_bytes(buffer[1:start], "big")
        held = sum(map(len, self._parts))
        if held + size > self._max_bytes or len(self._parts) >= self._max_parts:
            raise Breach("the message is too large")
        if len(buffer) < start + size:
            return None
        body = bytes(memoryview(buffer)[start : start + size])
        del buffer[: start + size]
        return flags, body
