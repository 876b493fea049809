"""`orelight selftest`"""

import json

import numpy as np

from orelight_flight.config import load_config
from orelight_ground.hil.link_check import check_link
from orelight_sim.rig.rig import config_text


def written(bench, changes=None):
    bench.config_path.write_text(config_text(bench.config | (changes or {})))
    return bench.config_path


def test_it_measures_the_board_and_the_link_and_never_fires(cli, bench, toy_model):
    bench.serve()
    before = {path: path.read_bytes() for path in bench.state.iterdir()}
    report = json.loads(cli("selftest", written(bench), "--json").stdout)
    rehearsal, link = report["rehearsal"], report["link"]
    assert rehearsal["model"] == toy_model.id
    assert rehearsal["classify"]["median_ms"] > 0 and report["disk"]["median_ms"] > 0
    assert link["status"]["health"]["frames"] == 10 and not link["problems"]
    assert bench.fired == 0
    assert {path: path.read_bytes() for path in bench.state.iterdir()} == before


def test_a_link_that_is_down_is_a_failure(cli, bench, tmp_path):
    absent = {"link.kind": "serial", "link.device": tmp_path / "absent", "link.timeout_s": 0.1}
    lines = cli("selftest", written(bench, absent), status=1).stdout.splitlines()
    assert {"classify", "shot", "disk", "link"} <= {line.split()[0] for line in lines}
    assert lines[-1].startswith("PROBLEM") and "absent" in lines[-1]


def test_a_model_that_does_not_suit_the_instrument_is_a_problem(bench):
    bench.spectrometer.wavelength_nm = np.linspace(900, 1000, 640)
    bench.serve()
    [problem] = check_link(load_config(written(bench))).problems
    assert "does not suit" in problem


def test_a_running_daemon_is_asked_and_not_disturbed(bench):
    bench.start().arm()
    found = check_link(load_config(written(bench, {"commands.address": bench.address})))
    assert found.by_daemon and found.status.instrument == "spectrometer"
    status = bench.daemon.status()
    assert status.armed and status.link.health.connections == 1 and bench.fired == 0
