"""`orelight hil` and the rig under it."""

import json
import os
import subprocess
import sys
import time
from itertools import count

import msgspec
import psutil
import pytest

from benchmarks.soak import soak
from orelight_ground.hil.traverse import replay_traverse
from orelight_ground.library import load_library
from orelight_ground.recipe import load_recipe
from orelight_ground.training import train
from orelight_sim.rig.faults import Faults, bad_line
from orelight_sim.rig.rig import Rig


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def as_classified(model, library):
    verdicts = [(s.truth, model.classify(s.target)) for s in replay_traverse(library).stops]
    return [msgspec.to_builtins(v) | {"truth": truth, "fired": v.shots} for truth, v in verdicts]


@pytest.mark.parametrize("link", ["zmq", "serial"])
def test_both_links_give_the_verdicts_of_classify(cli, toy_files, library, toy_model, link):
    arguments = toy_files.model, "--replay", toy_files.test, "--link", link, "--json"
    done = cli("hil", *arguments, env=os.environ | {"PATH": ""})
    assert lines(done) == as_classified(toy_model, library)


def test_with_faults_there_is_still_one_line_a_target(cli, toy_files, library):
    found = lines(cli("hil", toy_files.model, "--replay", toy_files.test, "--faults", "--json"))
    assert [line["truth"] for line in found] == [s.truth for s in replay_traverse(library).stops]
    assert all(line["fired"] <= line["shots"] for line in found)


def test_the_summary_gives_accuracy_and_shots_saved(cli, toy_files, tmp_path):
    done = cli(
        "hil", toy_files.model, "--replay", toy_files.test, "--limit", 2, "--log", tmp_path / "log"
    )
    assert "2 targets" in done.stdout and "Accuracy" in done.stdout and "saved" in done.stdout
    assert "2 reproduced" in cli("log", "replay", tmp_path / "log").stdout


def test_an_unknown_is_not_marked_right_for_its_nearest_class(cli, toy_files):
    arguments = "--replay", toy_files.test, "--limit", 1, "--max-novelty", 1e-9
    assert cli("hil", toy_files.model, *arguments).stdout.split()[2:4] == ["-", "unknown"]


def test_a_log_that_cannot_be_kept_is_refused_before_the_run(cli, toy_files):
    arguments = "--replay", toy_files.test, "--log", toy_files.model / "log"
    assert cli("hil", toy_files.model, *arguments, status=1).stdout == ""


def test_targets_are_cut_from_each_group_and_the_remainder_is_dropped(library):
    first, second = (library.groups == group for group in (library.groups[0], library.groups[-1]))
    rows = [*first.nonzero()[0][:19], *second.nonzero()[0], *second.nonzero()[0][:1]]
    stops = list(replay_traverse(library.take(rows)).stops)
    assert len(stops) == (second.sum() + 1) // 20
    assert (stops[0].target == library.take(second).counts()[:20]).all()


def test_no_child_outlives_a_killed_hil(toy_files, tmp_path):
    command = [sys.executable, "-m", "orelight_ground", "hil", toy_files.model, "--faults"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        [*command, "--replay", toy_files.test], stdout=subprocess.PIPE, env=environment
    ) as hil:
        hil.stdout.readline()
        children = psutil.Process(hil.pid).children()
        hil.kill()
    assert children
    give_up_at = time.monotonic() + 60
    while any(map(running, children)):
        assert time.monotonic() < give_up_at
        time.sleep(0.02)


def running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("link", ["zmq", "serial"])
def test_a_frame_lost_to_an_outage_is_charged_and_never_fired_again(toy_files, library, link):
    traverse = replay_traverse(library)
    stack = next(iter(traverse.stops)).target
    with Rig(traverse.source, toy_files.model, link, bad_line(seed=0, rate=0)) as rig:
        for outage in ("silence", "unplugging", "instrument restart"):
            Faults(rig, seed=0).strike(outage)
            for attempt in count():  # on a busy machine, the link may time out before any shot
                if (measured := rig.measure(f"{outage} {attempt}", stack)).fired:
                    break
                assert measured.report.interruption and attempt < 20
            assert measured.report.verdict.usable_shots or measured.report.interruption
            assert measured.report.steps.count("f") <= measured.fired
            assert measured.fired <= measured.report.verdict.shots
        # A request that waited past its deadline is refused unfired, and gives an r.
        assert (measured.report.steps.lstrip("r"), measured.fired) == ("l", 1)
        assert "link went down" in measured.report.interruption
        rig.instrument.process.kill()
        rig.config["link.timeout_s"] = 20  # for the daemon that the rig now starts
        assert rig.measure("after a real crash", stack).report.verdict.usable_shots


@pytest.mark.parametrize("link", ["zmq", "serial"])
def test_a_short_soak_keeps_every_promise(toy_files, library, link):
    result = soak(
        toy_files.model, library, link, 200, 3, seed=1, line_rate=0.03, targets_per_fault=10
    )
    assert not result.broken
    assert result.figures["kills"] >= 3
    assert result.figures["shots fired"] > 100


def test_measured_alloys_get_the_verdicts_of_classify_on_both_links(
    cli, measured, quick_recipe, tmp_path
):
    few = load_library(measured / "alloys" / "train.npz").take(slice(None, None, 8))
    model = train(few, load_recipe(quick_recipe)).model
    (tmp_path / "alloys.orelight").write_bytes(model.data)
    test = measured / "alloys" / "test.npz"
    expected = as_classified(model, load_library(test))
    for link in ("zmq", "serial"):
        done = cli("hil", tmp_path / "alloys.orelight", "--replay", test, "--link", link, "--json")
        assert lines(done) == expected
