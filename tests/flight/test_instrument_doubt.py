"""The laser stops at the first sign of trouble in the instrument, and each pulse is charged."""

import time
from contextlib import suppress

import numpy as np
import pytest

from orelight import Acquisition
from orelight_flight.client import Refused
from orelight_flight.commands import Record
from orelight_flight.log.replay import replay


def test_an_open_interlock_latches_and_closing_it_fires_nothing(bench):
    def interlock_open_once():
        bench.spectrometer.fire = bench.fire
        raise RuntimeError("the interlock is open")

    bench.spectrometer.fire = interlock_open_once
    daemon = bench.start()
    daemon.arm()
    report = daemon.identify("rock")
    assert (report.verdict.outcome, report.steps) == ("interrupted", "r")
    bench.latched("the interlock is open")
    assert bench.fired == 0
    assert daemon.identify("rock").verdict.label == "alpha"
    assert all(each.same for each in replay(bench.log))


def test_a_fault_that_is_reported_after_the_timeout_still_latches(bench):
    def hang_and_fail():
        bench.spectrometer.fire = bench.fire
        bench.release.wait(60)
        raise RuntimeError("overheated")

    bench.spectrometer.fire = hang_and_fail
    bench.start({"link.timeout_s": 0.5}).arm()
    bench.daemon.send(Record("label", "specimen", 9))
    bench.until(lambda status: status.link.trouble)
    time.sleep(0.1)  # for its new connection
    bench.release.set()
    bench.until(lambda status: not status.link.trouble)
    assert "overheated" in bench.until(lambda status: status.last).fault
    assert bench.fired == 0


def test_a_frame_that_cannot_be_read_costs_one_shot_and_its_field_is_named(bench):
    flaw = {}
    bench.serve(rewrite=lambda message: message["type"] == "frame" and message.update(flaw))
    daemon = bench.start()
    daemon.arm()
    for shots, (field, value, words) in enumerate(
        [
            ("dtype", "u3", "`dtype`"),
            ("clock_ms", 1.5, "`clock_ms`"),
            ("id", "one", "`id`"),
            ("counts", b"12", "`counts`"),
            ("acquisition", {"accumulations": 2.5}, "`acquisition.accumulations`"),
            ("acquisition", {"accumulations": 2**40}, "`acquisition.accumulations`"),
        ],
        start=1,
    ):
        flaw.clear()
        flaw[field] = value
        assert words in daemon.identify("rock").interruption
        bench.latched(words)
        assert bench.fired == shots


def test_a_greeting_that_cannot_be_read_is_not_called_silence(bench):
    bench.serve(rewrite=lambda message: message.update(clock_ms=1.5))
    bench.start(linked=False)
    bench.until(lambda status: "`clock_ms`" in status.link.trouble)


def test_unknown_settings_are_kept_as_housekeeping(bench):
    bench.spectrometer.acquisition = Acquisition(gain=50)
    bench.spectrometer.housekeeping = {"laser_mj": np.float32(12.5), "ccd_c": np.nan, "x": [1] * 99}
    daemon = bench.start()
    daemon.arm()
    report = daemon.identify("rock")
    assert (report.verdict.label, report.acquisition) == ("alpha", Acquisition(gain=50))
    kept = next(bench.log.frames()).record.housekeeping
    assert kept == report.housekeeping
    assert (kept["laser_mj"], kept["ccd_c"], len(kept["x"])) == (12.5, "nan", 64)


def test_each_pulse_of_a_frame_is_reserved_before_it_is_fired(bench):
    bench.spectrometer.acquisition = Acquisition(accumulations=10)
    bench.frames = bench.blank
    daemon = bench.start({"laser.per_day": 35, "laser.max_rate_hz": 100})
    daemon.arm()
    with pytest.raises(Refused, match="takes 10 shots, and the budget has room for only 35"):
        daemon.record("label", "specimen", 4)
    bench.hold(Record("label", "specimen", 1), shot=1)
    assert daemon.status().budget.lifetime == 10
    bench.release.set()
    bench.until(lambda status: status.last)
    report = daemon.identify("rock")
    assert (report.verdict.shots, report.spent.lifetime, bench.fired) == (2, 30, 3)
    assert np.diff(bench.fired_at).min() >= 10 / 100


def test_a_change_of_accumulations_cannot_overrun_a_budget(bench):
    daemon = bench.start({"laser.lifetime": 9})
    daemon.arm()
    bench.spectrometer.acquisition = Acquisition(accumulations=10)
    with suppress(Refused):  # if a ping has brought the news first
        daemon.identify("rock")
    assert bench.fired == 0


def test_fewer_pulses_are_charged_as_soon_as_a_frame_announces_them(bench):
    def fire():
        bench.spectrometer.acquisition = Acquisition()
        return bench.fire()

    bench.spectrometer.fire, bench.spectrometer.acquisition = fire, Acquisition(accumulations=10)
    daemon = bench.start()
    daemon.arm()
    assert daemon.record("label", "specimen", 4).spent.lifetime == 10 + 3


def test_firmware_that_tells_its_pulses_only_afterwards_is_charged_them_all(bench):
    bench.serve(rewrite=lambda message: message.pop("pulses", None))
    bench.spectrometer.acquisition = Acquisition(accumulations=10)
    daemon = bench.start({"laser.lifetime": 25})
    daemon.arm()
    assert daemon.record("label", "specimen", 1).spent.lifetime == 10
    assert "pulses_unreserved" in bench.events()
    daemon = bench.start()
    daemon.arm()
    with pytest.raises(Refused, match="room for only 15"):
        daemon.record("label", "specimen", 2)


@pytest.mark.parametrize(("lost", "words"), [("frame", "in a row"), ("all", "link was down")])
def test_a_silent_instrument_latches(bench, lost, words):
    def lose(message):
        if bench.fired and lost in (message["type"], "all"):
            message["session"] = 0

    bench.serve(rewrite=lose)
    daemon = bench.start({"link.timeout_s": 0.2, "link.outage_s": 30 if lost == "frame" else 0.1})
    daemon.arm()
    assert words in daemon.identify("rock").interruption
    assert words in daemon.status().fault
    assert not daemon.status().armed


def test_another_instrument_on_the_link_disarms(bench):
    daemon = bench.start({"link.timeout_s": 0.5})
    bench.hold(Record("label", "specimen", 9), shot=1)
    bench.until(lambda status: status.link.trouble)
    bench.spectrometer.name = "another"
    bench.release.set()
    assert "another" in bench.until(lambda status: status.last).fault
    assert (daemon.status().armed, bench.fired) == (False, 1)
