"""The two sockets on which the daemon listens to hosts: commands, and telemetry."""

from collections import deque

import zmq

from orelight_flight import addresses, zmtp
from orelight_flight.commands import MAX_CHUNK_BYTES
from orelight_flight.config import CommandsTable
from orelight_flight.sockets import MAX_PARTS, Sockets, drain

_READS_PER_MESSAGE = 32  # of up to 8 kB each: the largest command, and a bound on the time spent
_AT_ONCE, _MORE_AT_ONCE = int(zmq.NOBLOCK), int(zmq.NOBLOCK | zmq.SNDMORE)


class _KeyedSocket:
    """ZeroMQ's own ROUTER or XPUB, which takes messages only from the holder of a key."""

    has_backlog = False

    def __init__(self, socket: zmq.Socket[bytes]) -> None:
        self.socket = socket

    def receive(self) -> list[bytes] | None:
        return next(iter(drain(self.socket, 1)), None)

    def reply(self, route: list[bytes], data: bytes) -> None:
        self.socket.send_multipart([*route, data])

    def publish(self, data: bytes) -> None:
        self.socket.send(data)


class _BoundedSocket:
    """A ROUTER or XPUB to its peers, on a STREAM socket. It hangs up on an overlong message."""

    def __init__(self, socket: zmq.Socket[bytes], socket_type: bytes, max_bytes: int) -> None:
        self.socket, self._opening, self._max_bytes = socket, zmtp.opening(socket_type), max_bytes
        self._peers: dict[bytes, zmtp.Decoder] = {}
        self._subscribers: set[bytes] = set()  # those that have sent any message
        self._backlog: deque[list[bytes]] = deque()

    @property
    def has_backlog(self) -> bool:
        return bool(self._backlog)

    def receive(self) -> list[bytes] | None:
        """One message's parts, after the name of its connection."""
        for _ in range(_READS_PER_MESSAGE):
            if self._backlog or not (read := drain(self.socket, 1)):
                break
            self._take(*read[0])
        return self._backlog.popleft() if self._backlog else None

    def reply(self, route: list[bytes], data: bytes) -> None:
        self._send(route[0], zmtp.encode([*route[1:], data]))

    def publish(self, data: bytes) -> None:
        encoded = zmtp.encode([data])
        for peer in tuple(self._subscribers):
            self._send(peer, encoded)

    def _take(self, peer: bytes, data: bytes) -> None:
        """No data marks both the start and the end of a connection."""
        decoder = self._peers.get(peer)
        if decoder is None and not data:
            self._peers[peer] = zmtp.Decoder(self._max_bytes, MAX_PARTS)
            self._send(peer, self._opening)
        elif decoder is None:
            self._send(peer, b"")  # it is still talking, so the hang-up may not have got through
        elif not data:
            self._forget(peer)
        else:
            try:
                self._backlog += ([peer, *parts] for parts in decoder.feed(data))
            except zmtp.Breach:
                self._send(peer, b"")
                self._forget(peer)
                return
            if self._backlog:
                self._subscribers.add(peer)
            if decoder.pong:
                self._send(peer, decoder.pong)
                decoder.pong = b""

    def _send(self, peer: bytes, data: bytes) -> None:
        """What a slow peer has no room for is dropped. Sending no data hangs up."""
        try:
            self.socket.send(peer, _MORE_AT_ONCE)
            self.socket.send(data, _AT_ONCE)
        except zmq.ZMQError as error:
            if error.errno == zmq.EHOSTUNREACH:
                self._forget(peer)

    def _forget(self, peer: bytes) -> None:
        self._peers.pop(peer, None)
        self._subscribers.discard(peer)


class HostSockets:
    def __init__(self, sockets: Sockets, table: CommandsTable) -> None:
        self.commands = _bind(sockets, zmq.ROUTER, table.address, 2 * MAX_CHUNK_BYTES, 64)
        self.telemetry = _bind(sockets, zmq.XPUB, table.telemetry_address, 4096, 500)
        self.telemetry.socket.linger = 200  # so that the last verdict gets out
        self.command_address = self.commands.socket.getsockopt_string(zmq.LAST_ENDPOINT)
        self.telemetry_address = self.telemetry.socket.getsockopt_string(zmq.LAST_ENDPOINT)
        self._file = addresses.socket_file(table.address)
        self._identity = self._file and addresses.identity(self._file)
        if table.address == addresses.FORMER_COMMAND_ADDRESS and not addresses.KEYED_ADDRESSES:
            # A plain `orelight ctl disarm` has always reached this daemon, and must go on doing so.
            sockets.listen(self.commands.socket, addresses.COMMAND_ADDRESS)

    def has_commands(self) -> bool:
        return self.commands.has_backlog or bool(self.commands.socket.poll(0))

    def has_new_subscriber(self) -> bool:
        heard = 0
        while heard < 16 and self.telemetry.receive():
            heard += 1
        return bool(heard)

    def trouble(self) -> str | None:
        """Why a new connection, bringing a `disarm`, would not reach this daemon."""
        if self._file and addresses.identity(self._file) != self._identity:
            return f"the command socket {self._file} was deleted or replaced. Restart the daemon"
        return None


def _bind(
    sockets: Sockets, kind: zmq.SocketType, address: str, max_bytes: int, queue: int
) -> _KeyedSocket | _BoundedSocket:
    if not sockets.is_keyed(address):
        stream = sockets.bind(zmq.STREAM, address, max_bytes, queue)
        return _BoundedSocket(stream, kind.name.encode(), max_bytes)
    socket = sockets.bind(kind, address, max_bytes, queue)
    if kind == zmq.XPUB:
        socket.xpub_verbose = True
    return _KeyedSocket(socket)
