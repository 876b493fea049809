import math

import msgspec
import pytest

from orelight_flight.commands import Abort, Arm, Disarm, Identify, Order, Outcome
from orelight_flight.control import admission as command_gate
from orelight_flight.control.admission import CommandGate
from orelight_flight.events import EventCode, EventLimiter


def order(id="a", run="this", expires_s=10.0, body=b""):
    return Order(id, run, expires_s, msgspec.Raw(body))


def obeyed(gate, order, clock_s, command=None):
    if gate.recall(order, command or Arm(), clock_s):
        return False
    refusal = gate.refusal(order, command or Arm(), clock_s)
    gate.remember(order, Outcome(refusal), clock_s)
    return refusal is None


def test_an_order_acts_once_whenever_it_is_repeated():
    gate = CommandGate("this")
    assert [obeyed(gate, order(), at) for at in (0, 1, 9.9, 10, 11, 1e6)] == [True] + [False] * 5


@pytest.mark.parametrize(
    "late", [order(expires_s=4), order(run="earlier"), order(expires_s=math.nan)]
)
def test_a_late_arm_is_refused_but_a_late_stop_is_obeyed(late):
    assert not obeyed(CommandGate("this"), late, 5)
    assert obeyed(CommandGate("this"), late, 5, Disarm())
    assert obeyed(CommandGate("this"), late, 5, Abort())


def test_an_id_that_is_used_again_neither_hides_a_stop_nor_passes_for_success():
    gate = CommandGate("this")
    assert obeyed(gate, order(body=b"arm"), 0)
    assert obeyed(gate, order(body=b"disarm"), 1, Disarm())
    assert "another command" in gate.recall(order(body=b"identify"), Identify("rock"), 2).error
    assert gate.recall(order(body=b"arm"), Arm(), 3) == Outcome()


def test_an_order_cannot_be_valid_for_ever():
    assert not obeyed(CommandGate("this"), order(expires_s=math.inf), 0)


def test_an_order_pushed_out_of_memory_is_refused_rather_than_repeated(monkeypatch):
    monkeypatch.setattr(command_gate, "_MAX_REMEMBERED", 3)
    gate, orders = CommandGate("this"), [order(str(n), expires_s=10 + n) for n in range(9)]
    assert all(obeyed(gate, each, 0) for each in orders)
    assert not any(obeyed(gate, each, 1) for each in orders)


def test_noisy_events_are_limited_and_counted():
    limiter = EventLimiter(burst=2, window_s=60)
    admitted = [limiter.admit(EventCode.SHOT_LOST, at) for at in (0, 1, 2, 3, 61)]
    assert admitted == [0, 0, None, None, 2]
    assert [limiter.admit(EventCode.FRAMES_DELETED, 0) for _ in range(5)] == [0] * 5
