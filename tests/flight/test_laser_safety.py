"""Each promise about the laser, checked against what the instrument counted."""

import resource
import sys

import msgspec
import numpy as np
import pytest

from orelight_flight import commands
from orelight_flight.client import Refused
from orelight_flight.commands import CommandPacket, Identify, Record
from orelight_sim.rig.rig import Rig
from orelight_sim.rig.sources import Replay


def command_packet(command, id="id", run="", expires_s=0.0):
    body = msgspec.Raw(msgspec.msgpack.encode(command))
    return msgspec.msgpack.encode(CommandPacket(id, run, expires_s, body))


def test_every_start_is_disarmed(bench):
    bench.start().arm()
    daemon = bench.start()
    with pytest.raises(Refused, match="disarmed"):
        daemon.identify("rock")
    with pytest.raises(Refused, match="disarmed"):
        daemon.record("label", "specimen", 1)
    assert bench.fired == 0


@pytest.mark.parametrize("budget", ["per_day", "lifetime"])
def test_a_budget_stops_the_laser_and_survives_a_crash(bench, budget):
    bench.frames = bench.blank
    daemon = bench.start({f"laser.{budget}": 7, "laser.per_target": 5})
    daemon.arm()
    assert daemon.identify("first").verdict.shots == 5
    with pytest.raises(Refused, match="room for only 2"):
        daemon.record("label", "specimen", 3)
    verdict = daemon.identify("second").verdict
    assert (verdict.outcome, verdict.shots) == ("interrupted", 2)
    daemon = bench.start()
    daemon.arm()
    with pytest.raises(Refused, match="budget of 7 shots is spent"):
        daemon.identify("third")
    assert bench.fired == 7


def test_a_target_resumes_after_a_crash_with_its_shots_and_its_frames(bench):
    bench.frames = bench.blank
    bench.start({"policy.max_shots": 6})
    bench.hold(Identify("rock"), shot=3)
    bench.kill()
    bench.release.set()
    daemon = bench.start()
    assert daemon.status().suspended == "rock"
    daemon.arm()
    report = daemon.identify("rock")
    assert (report.steps, report.verdict.shots, bench.fired) == ("fflfff", 6, 6)
    assert bench.start().status().suspended is None
    assert list(bench.log.verdicts()) == [report]


def test_a_target_does_not_resume_on_an_instrument_that_the_model_cannot_read(bench):
    bench.frames = bench.blank
    bench.start()
    bench.hold(Identify("rock"), shot=2)
    bench.kill()
    bench.release.set()
    bench.spectrometer.wavelength_nm = np.linspace(1500, 1600, 640)
    bench.serve()
    daemon = bench.start()
    daemon.arm()
    with pytest.raises(Refused, match="1500"):
        daemon.identify("rock")
    assert (daemon.status().suspended, bench.fired) == ("rock", 2)


def test_a_target_that_is_not_resumed_still_gets_its_verdict(bench):
    bench.frames = bench.blank
    bench.start()
    bench.hold(Identify("rock"), shot=2)
    bench.kill()
    bench.release.set()
    bench.start().abort()
    [report] = bench.log.verdicts()
    assert (report.verdict.outcome, report.verdict.shots, bench.fired) == ("interrupted", 2, 2)


def test_the_rate_limit_holds_at_the_instrument_across_a_crash(bench):
    for _ in range(2):
        daemon = bench.start({"laser.max_rate_hz": 4})
        daemon.arm()
        daemon.record("label", "specimen", 2)
    assert np.diff(bench.fired_at).min() >= 0.25


@pytest.mark.parametrize("stop", [commands.Abort(), commands.Disarm()])
def test_a_stop_is_answered_during_a_shot_and_no_other_follows(bench, stop):
    daemon = bench.start()
    target_id = bench.hold(Record("label", "specimen", 50), shot=3)
    assert daemon.status().activity == "recording"
    daemon.send(stop)
    bench.release.set()
    report = daemon.wait(target_id)
    assert (report.shots, report.frames, bench.fired) == (3, 3, 3)
    assert report.interruption


def test_sigterm_gives_the_target_a_verdict_that_counts_the_shot_in_flight(bench):
    bench.frames = bench.blank
    bench.start()
    bench.hold(Identify("rock"), shot=2)
    bench.process.terminate()
    assert bench.process.wait(60) == 0
    [report] = bench.log.verdicts()
    assert (report.verdict.outcome, report.verdict.shots, bench.fired) == ("interrupted", 2, 2)


def test_a_missing_or_damaged_counter_blocks_arming_until_an_operator_gives_a_count(bench):
    (bench.state / "counter").unlink()
    daemon = bench.start()
    with pytest.raises(Refused, match="missing"):
        daemon.arm()
    assert not (bench.state / "counter").exists()
    daemon.send(commands.NewCounter(lifetime=500))
    daemon.arm()
    bench.hold(Record("label", "specimen", 9), shot=2)
    (bench.state / "counter").write_bytes(b"rubbish")
    bench.release.set()
    status = bench.until(lambda status: status.activity == "idle")
    assert (status.armed, status.budget, bench.fired) == (False, None, 2)
    with pytest.raises(Refused, match="damaged"):
        daemon.arm()


def test_a_shot_is_not_fired_without_room_to_log_it(bench):
    daemon = bench.start({"log.min_free_mb": 1e9})
    daemon.arm()
    verdict = daemon.identify("rock").verdict
    assert (verdict.outcome, verdict.shots, bench.fired) == ("interrupted", 0, 0)
    assert "disk" in verdict.reason
    assert "quota_too_large" in bench.events()


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_when_writes_fail_firing_stops_and_the_verdict_waits_for_the_disk(bench):
    bench.frames, unlimited = bench.blank, resource.getrlimit(resource.RLIMIT_FSIZE)
    daemon = bench.start()
    target_id = bench.hold(Identify("rock"), shot=2)
    resource.prlimit(bench.process.pid, resource.RLIMIT_FSIZE, (0, unlimited[1]))
    bench.release.set()
    assert bench.until(lambda status: status.activity == "awaiting_disk").last is None
    assert "disk" in daemon.status().fault
    daemon.disarm()
    with pytest.raises(Refused, match="disk"):
        daemon.arm()
    resource.prlimit(bench.process.pid, resource.RLIMIT_FSIZE, unlimited)
    report = daemon.wait(target_id)
    assert (report.steps, bench.fired) == ("fl", 2)
    assert list(bench.log.verdicts()) == [report]


def test_a_repeated_identify_and_a_late_arm_do_nothing(bench, raw):
    daemon = bench.start()
    daemon.arm()
    now = raw(command_packet(commands.GetStatus()))
    identify = command_packet(Identify("rock"), "one", now.run, now.clock_s + 600)
    arm = command_packet(commands.Arm(), "two", now.run, now.clock_s + 600)
    first = raw(identify).outcome
    shots = daemon.wait(first.target_id).verdict.shots
    assert raw(identify).outcome == first
    raw(arm)
    daemon.disarm()
    raw(arm)
    assert (
        "expired" in raw(command_packet(commands.Arm(), "late", now.run, now.clock_s)).outcome.error
    )
    assert not daemon.status().armed

    daemon = bench.start()
    assert "restarted" in raw(arm).outcome.error
    daemon.arm()
    assert "restarted" in raw(identify).outcome.error
    assert bench.fired == shots


def test_malformed_commands_are_refused_and_the_daemon_carries_on(bench, raw):
    daemon = bench.start()
    bodies = [
        {"type": "fire"},
        {"type": "arm", "extra": 1},
        {"type": "identify", "target": "\x1b[2J"},
        {"type": "identify", "target": "x" * 500},
        {"type": "activate", "model": "../counter"},
        {"type": "record", "label": "a", "specimen": "b", "shots": -1},
    ]
    for data in (
        b"",
        b"\xc1",
        b"\x91" * 9999,
        command_packet(commands.Arm())[:-1],
        *map(command_packet, bodies),
    ):
        assert "malformed" in raw(data).outcome.error
    assert not daemon.status().armed


def test_a_second_daemon_on_the_same_state_refuses_to_start(bench):
    daemon = bench.start()
    (bench.state / "lock").unlink(missing_ok=True)  # as people do when a program will not start
    second = bench.launch()
    assert second.wait(60) == 1
    assert "another daemon" in second.stderr.read()
    assert daemon.status().activity == "idle"


def test_no_clock_jump_refills_the_day(toy_files, toy_model):
    source = Replay(toy_model.wavelength_nm, toy_model.acquisition)
    with Rig(source, toy_files.model, config={"laser.per_day": 3}) as rig:
        rig.client.arm()
        first = rig.client.record("label", "specimen", 3)
        for jump_s in (40 * 86_400, -90 * 86_400):
            rig.daemon.call("jump_clock", jump_s)
            with pytest.raises(Refused, match="per_day"):
                rig.client.record("label", "specimen", 1)
        assert rig.client.take_dark(1).time_ns < first.time_ns
        assert rig.fired == 3
