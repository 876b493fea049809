"""The larger faults, each of which strikes during one target."""

import os
import random
import signal
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress

import zmq

from orelight_flight.sockets import Sockets
from orelight_sim.rig.child import ChildGone
from orelight_sim.rig.line_faults import LineFaults
from orelight_sim.rig.rig import Rig

_DAY_S = 86_400


def bad_line(seed: int, rate: float = 0.02) -> LineFaults:
    """With timeouts cut short, so that a run does not spend its time waiting."""
    return LineFaults(seed, rate, timeout_s=0.3)


class Faults:
    """Injects every kind of fault in a shuffled order, repeatedly. `injected` counts them."""

    def __init__(self, rig: Rig, seed: int) -> None:
        self._rig, self._random = rig, random.Random(seed)
        self._subscribers = ExitStack()
        self.injected: Counter[str] = Counter()
        self.kinds: dict[str, Callable[[], object]] = {
            "silence": lambda: rig.instrument.call("suffer", "silence"),
            "unplugging": lambda: rig.instrument.call("suffer", "unplug"),
            "instrument restart": lambda: rig.instrument.call("suffer", "restart"),
            "SIGKILL at a write": lambda: self._fail_write("kill"),
            "write error": lambda: self._fail_write("error"),
            "clock jump": self._jump_clock,
            "slow subscriber": self._subscribe_and_never_read,
        }
        if os.name == "posix":
            self.kinds |= {
                "SIGKILL": lambda: self._signal(signal.SIGKILL),
                "SIGTERM": lambda: self._signal(signal.SIGTERM),
                "full disk": lambda: self._fail_write("full"),
            }
        self._queue = self._shuffled()

    def strike(self, kind: str | None = None) -> str:
        """Set up the next fault, or the one named, for the target that is about to be measured."""
        kind = kind or next(self._queue)
        while True:
            self._rig.ready()
            with suppress(ChildGone):  # an earlier fault has only now killed it
                self.kinds[kind]()
                self.injected[kind] += 1
                return kind

    def strike_now(self) -> None:
        """Set up the next fault without first restarting whatever has died."""
        kind = next(self._queue)
        self.kinds[kind]()
        self.injected[kind] += 1

    def close(self) -> None:
        self._subscribers.close()

    def _shuffled(self) -> Iterator[str]:
        while True:
            yield from self._random.sample(list(self.kinds), len(self.kinds))

    def _fail_write(self, failure: str) -> None:
        self._rig.daemon.call("fail_at", self._random.randint(1, 12), failure)

    def _signal(self, number: int) -> None:
        delay_s = self._random.uniform(0, 0.01)
        threading.Timer(delay_s, self._rig.daemon.process.send_signal, (number,)).start()

    def _jump_clock(self) -> None:
        jump_s = self._random.choice([-1, 1]) * self._random.uniform(1, 400) * _DAY_S
        self._rig.daemon.call("jump_clock", jump_s)

    def _subscribe_and_never_read(self) -> None:
        self._subscribers.close()
        sockets = Sockets(None, me="operator", peer="daemon")
        self._subscribers.enter_context(closing(sockets))
        address = self._rig.ready().telemetry_address
        self._idle_socket = sockets.connect(zmq.SUB, address, max_bytes=1 << 20, queue=1)
        self._idle_socket.subscribe(b"")
