"""The conversation with the units, and what it does to the laser under every fault."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orelight_flight.links.avaspec.messages import SCANS, Id, Measurement, encode
from orelight_flight.links.interface import Captured, Connected, Disconnected, Lost
from orelight_sim.rig.avaspec.firmware import Firmware
from tests.flight.avaspec.bench import DARK, PIXELS, WIDTH, Bench, lit, three_units, width_of

FAULTS = ["drop", "repeat", "cut", "stall", "refuse", "fail", "restart", "unplug"]
FAULTS += ["obey and unplug"]


def widths(bench):
    return [unit.measurement.laser_width_cycles for unit in bench.units]


def test_a_shot_is_one_pulse_from_the_master_and_a_frame_from_every_channel():
    bench = Bench(serials=["B", "A", "C"])
    connected = bench.connect()
    assert connected.wavelength_nm.tolist() == np.arange(300, 450, 0.5).tolist()
    bench.sent.clear()
    assert bench.take(fire=True).counts.tolist() == lit(1).tolist()
    assert bench.rack.pulses == {"B": 1}
    assert [(name, m.id, width_of(m)) for name, m in bench.sent] == [
        ("A", Id.START, 0),
        ("C", Id.START, 0),
        ("B", Id.PREPARE, WIDTH),
        ("B", Id.START, 0),
        *[(name, Id.ACKNOWLEDGE, 0) for name in "BAC"],
        ("B", Id.PREPARE, 0),
    ]


def test_a_dark_frame_never_fires():
    bench = Bench()
    bench.connect()
    for shots in range(3):
        assert (bench.take(fire=False).counts == DARK).all()
        assert bench.fired == shots
        bench.take(fire=True)


def test_every_connection_begins_with_stop_and_width_0():
    bench = Bench(serials=["A", "B"])
    for unit in bench.units:  # as another program might leave them
        unit.obey(encode(Id.PREPARE, Measurement(0, 9, 2, laser_width_cycles=9).pack()))
        unit.obey(encode(Id.START, SCANS.pack(-1)))
    bench.rack.run()
    bench.link.poll(0)
    fired = bench.fired
    assert bench.connect().name == "AvaSpec A, B"
    assert fired == bench.fired > 0 and widths(bench) == [0, 0, 0]
    for wire in bench.wires:
        assert [message.id for message in wire.sent[:3]] == [Id.STOP, Id.STOP, Id.PREPARE]


@pytest.mark.parametrize("late", [False, True])
def test_a_request_that_is_cancelled_or_late_is_never_started(late):
    bench = Bench()
    bench.connect()
    bench.link.request(bench.now, fire=True)
    while not any(widths(bench)):
        bench.step()
    if late:
        bench.now += 5
    else:
        bench.link.cancel(bench.now)
    assert "before the scan was started" in bench.until(Lost).reason
    assert isinstance(bench.take(fire=False), Captured)
    assert bench.fired == 0


def test_closing_in_the_middle_of_a_shot_takes_the_width_away():
    bench = Bench()
    bench.connect()
    bench.link.request(bench.now, fire=True)
    while not any(widths(bench)):
        bench.step()
    bench.link.close()
    assert widths(bench) == [0, 0, 0] and not any(unit.scans_left for unit in bench.units)


def check_promises(bench, script):
    """Carry out a script of "fire", "dark", and numbers: a crash that many steps into a shot."""
    for action in script:
        news = [e for e in bench.events if isinstance(e, Connected | Disconnected)]
        if not (news and isinstance(news[-1], Connected)):
            fired = bench.fired
            bench.connect()
            assert bench.fired == fired
        fired, sent = bench.fired, len(bench.sent)
        if isinstance(action, int):
            bench.link.request(bench.now, fire=True)
            for _ in range(action):
                bench.step()
            bench.crash()
            bench.events.clear()
        elif isinstance(answer := bench.take(action == "fire"), Captured):
            assert bench.fired == fired + (action == "fire")
            assert (answer.counts == (lit(bench.fired) if action == "fire" else DARK)).all()
        assert bench.fired <= fired + (action != "dark")
        assert [(name, m.id) for name, m in bench.sent[sent:]].count(("A", Id.START)) <= 1
    assert {name for name, message in bench.sent if width_of(message)} <= {"A"}
    bench.faults, fired = {}, bench.fired
    for _ in range(50):
        bench.step()
    assert bench.fired == fired and widths(bench) == [0, 0, 0]
    assert bench.take(fire=True).counts.tolist() == lit(fired + 1).tolist()


def test_no_one_fault_at_any_message_causes_a_pulse_or_a_wrong_frame():
    script, clean = ["fire", "dark", "fire"], Bench()
    clean.connect()
    for action in script:
        clean.take(action == "fire")
    for place, fault in product(range(1, clean.passed + 2), FAULTS):
        bench = Bench()
        bench.faults = {place: fault}
        check_promises(bench, script)


@settings(max_examples=300)
@given(
    st.dictionaries(st.integers(45, 250), st.sampled_from(FAULTS), max_size=12),
    st.lists(st.sampled_from(["fire", "dark"]) | st.integers(0, 7), min_size=3, max_size=8),
)
def test_no_mix_of_faults_and_crashes_causes_a_pulse_or_a_wrong_frame(faults, script):
    bench = Bench()
    bench.faults = faults
    check_promises(bench, script)


def test_a_scan_from_before_the_pulse_is_not_taken_for_its_frame():
    bench = Bench()
    bench.connect()
    bench.link.request(bench.now, fire=True)
    bench.step()
    bench.units[1].scan(np.zeros(PIXELS))  # noise on the sync cable
    assert "out of turn" in bench.until(Lost).reason
    assert bench.fired == 0


def test_a_unit_that_falls_silent_is_noticed_without_spending_a_shot():
    bench = Bench()
    bench.connect()
    bench.units[2].obey = lambda data: None
    assert bench.until(Disconnected).reason == "there is no answer to Stop from C"


@pytest.mark.parametrize(
    ("serials", "reason"), [([], "Found: A, B, C"), (["A", "Z"], "no AvaSpec Z. Found: A, B, C")]
)
def test_the_serial_numbers_that_were_found_are_listed(serials, reason):
    assert reason in Bench(serials=serials).until(Disconnected).reason


def test_overlapping_channels_are_joined_half_way():
    units = [Firmware("A", [340, 0.5, 0, 0, 0], PIXELS), three_units()[0]]
    units[1].serial = "B"
    bench = Bench(units)
    assert bench.connect().wavelength_nm.tolist() == np.arange(300, 390, 0.5).tolist()
    counts = bench.take(fire=True).counts
    assert counts.tolist() == [*lit(1)[100:190], *lit(1)[10:100]]


def test_each_channel_can_have_its_own_dark_level_subtracted():
    bench = Bench(subtract_dark_pixels=True)
    bench.connect()
    assert bench.take(fire=True).counts.tolist() == [*range(PIXELS)] * 3


def test_a_listener_takes_each_outside_shot_and_outlasts_a_restart():
    bench = Bench(external_trigger=True)
    assert not bench.connect().fires
    for shot in (1, 2, 3):
        while not all(unit.scans_left for unit in bench.units):
            bench.step()
        bench.rack.fire_from_outside()
        assert bench.until(Captured).counts.tolist() == lit(shot).tolist()
        bench.step()
        bench.units[0].restart()
    assert not bench.rack.pulses and not any(width_of(message) for _, message in bench.sent)


@pytest.mark.parametrize(("sensor", "delay_ns"), [(3, 280), (10, 2300), (22, -100), (99, 280)])
def test_the_delay_allows_for_the_masters_sensor(sensor, delay_ns):
    bench = Bench(laser_delay_cycles=48)
    bench.units[0].sensor = sensor
    bench.connect()
    assert bench.take(fire=True).acquisition.delay_ns == delay_ns
