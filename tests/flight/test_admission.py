import math

import msgspec
import pytest

from orelight_flight.commands import Abort, Arm, CommandOutcome, CommandPacket, Disarm, Identify
from orelight_flight.control import admission
from orelight_flight.control.admission import Admission
from orelight_flight.events import EventCode, EventLimiter


def packet(id="a", run="this", expires_s=10.0, body=b""):
    return CommandPacket(id, run, expires_s, msgspec.Raw(body))


def obeyed(admitter, packet, clock_s, command=None):
    if admitter.recall(packet, command or Arm(), clock_s):
        return False
    refusal = admitter.refusal(packet, command or Arm(), clock_s)
    admitter.remember(packet, CommandOutcome(refusal), clock_s)
    return refusal is None


def test_a_command_acts_once_whenever_it_is_repeated():
    admitter = Admission("this")
    assert [obeyed(admitter, packet(), at) for at in (0, 1, 9.9, 10, 11, 1e6)] == [True] + [
        False
    ] * 5


@pytest.mark.parametrize(
    "late", [packet(expires_s=4), packet(run="earlier"), packet(expires_s=math.nan)]
)
def test_a_late_arm_is_refused_but_a_late_stop_is_obeyed(late):
    assert not obeyed(Admission("this"), late, 5)
    assert obeyed(Admission("this"), late, 5, Disarm())
    assert obeyed(Admission("this"), late, 5, Abort())


def test_an_id_that_is_used_again_neither_hides_a_stop_nor_passes_for_success():
    admitter = Admission("this")
    assert obeyed(admitter, packet(body=b"arm"), 0)
    assert obeyed(admitter, packet(body=b"disarm"), 1, Disarm())
    assert "another command" in admitter.recall(packet(body=b"identify"), Identify("rock"), 2).error
    assert admitter.recall(packet(body=b"arm"), Arm(), 3) == CommandOutcome()


def test_a_command_cannot_be_valid_for_ever():
    assert not obeyed(Admission("this"), packet(expires_s=math.inf), 0)


def test_a_command_pushed_out_of_memory_is_refused_rather_than_repeated(monkeypatch):
    monkeypatch.setattr(admission, "_MAX_REMEMBERED", 3)
    admitter, packets = Admission("this"), [packet(str(n), expires_s=10 + n) for n in range(9)]
    assert all(obeyed(admitter, each, 0) for each in packets)
    assert not any(obeyed(admitter, each, 1) for each in packets)


def test_noisy_events_are_limited_and_counted():
    limiter = EventLimiter(burst=2, window_s=60)
    admitted = [limiter.admit(EventCode.SHOT_LOST, at) for at in (0, 1, 2, 3, 61)]
    assert admitted == [0, 0, None, None, 2]
    assert [limiter.admit(EventCode.FRAMES_DELETED, 0) for _ in range(5)] == [0] * 5
