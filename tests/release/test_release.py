"""Everything that release 0.1.0 stored still opens, whole. `make.py` wrote the files in `v1`.

Stored content must come back exactly, though it may gain fields. A verdict that is worked out
again must keep its label and probabilities, and may become more cautious.
"""

import csv
import json
import shutil
import subprocess
import sys
import tomllib
import zlib
from pathlib import Path

import msgspec
import pytest

import orelight
from orelight_flight.client import Client
from orelight_ground.library import load_library
from orelight_ground.recipe import load_recipe
from orelight_ground.training import train
from tests.release.make import RECIPES, contents, counts_of

V1 = Path(__file__).with_name("v1")
EXPECTED = json.loads((V1 / "expected.json").read_text())


def assert_holds(found, stored, where=""):
    """`found` has all of `stored`, and its maps may have further keys."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert key in found, f"{where}.{key} is lost"
            assert_holds(found[key], value, f"{where}.{key}")
    elif isinstance(stored, list):
        assert len(found) == len(stored), where
        for number, pair in enumerate(zip(found, stored, strict=True)):
            assert_holds(*pair, f"{where}[{number}]")
    else:
        assert found == stored, where


def assert_agrees(verdict, released, within=2e-3):
    assert verdict["label"] == released["label"]
    assert verdict["probabilities"] == pytest.approx(released["probabilities"], abs=within)


def as_stored(value):
    def array(values):
        return [values.dtype.str, values.shape, values.tobytes()]

    return msgspec.msgpack.decode(msgspec.msgpack.encode(value, enc_hook=array))


def objects(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.fixture
def copy(tmp_path, monkeypatch):
    """Work in a copy, so that nothing can alter the originals."""
    monkeypatch.chdir(shutil.copytree(V1, tmp_path / "v1"))


@pytest.mark.parametrize("name", EXPECTED["bundles"])
def test_a_bundle_opens_whole_and_classifies_as_it_did(name):
    path, expected = V1 / f"{name}.orelight", EXPECTED["bundles"][name]
    model, library = orelight.load(path), load_library(V1 / expected["library"])
    assert (model.id, list(model.classes)) == (expected["id"], expected["classes"])
    body = zlib.decompress(path.read_bytes()[46:])  # as docs/bundle.md lays it out
    assert_holds(as_stored(model.bundle), msgspec.msgpack.decode(body))
    # The wide frames are resampled, and today's resampler moves a probability by up to 0.0035.
    within = 5e-3 if expected["library"] == "wide.npz" else 2e-3
    for row, released in expected["verdicts"].items():
        verdict = model.classify(counts_of(library)[int(row)], wavelength=library.wavelength_nm)
        assert_agrees(msgspec.to_builtins(verdict), released, within)


@pytest.mark.parametrize("name", [*RECIPES, "forest"])
def test_a_copied_recipe_keeps_every_setting(name):
    path = V1 / "recipes" / f"{name}.toml"
    stored = tomllib.loads(path.read_text("utf-8"))
    assert_holds(as_stored(load_recipe(path)), stored)


@pytest.mark.parametrize("name", ["default", "simulated", "saeidfirozeh2026"])
def test_a_copied_recipe_still_trains(name):
    library = load_library(V1 / "library.npz")
    model = train(library, load_recipe(V1 / "recipes" / f"{name}.toml")).model
    assert [model.classify(counts).label for counts in counts_of(library)] == [*library.labels]


def test_a_library_opens_whole():
    assert_holds(contents(load_library(V1 / "library.npz")), EXPECTED["library"])


def test_target_and_instrument_files_still_simulate(cli, copy):
    files = ["--instrument", "instrument.toml", "--targets", "targets.toml"]
    cli("simulate", "new.npz", *files, "--specimens", 6, "--shots", 2, "--dust", 0, "--misfires", 0)
    library = load_library("new.npz")
    for key in ("wavelength_nm", "labels", "acquisition"):
        assert_holds(contents(library)[key], EXPECTED["library"][key], key)
    model = orelight.load("default.orelight")  # the physics may improve, so the counts may differ
    means = {name: counts_of(library)[library.labels == name].mean(0) for name in model.classes}
    assert [model.classify(mean).label for mean in means.values()] == [*means]


def test_an_axis_calibration_still_corrects(cli, copy):
    done = cli(
        "classify", "default.orelight", "drifted.csv", "--calibration", "axis.json", "--json"
    )
    (verdict,) = objects(done)
    assert_agrees(verdict, EXPECTED["calibrated"])
    assert verdict["shift_nm"] == pytest.approx(EXPECTED["calibrated"]["shift_nm"], abs=0.02)


def test_the_log_shows_every_entry(cli, copy):
    done = cli("log", "show", "state", "--json")
    assert not done.stderr
    assert_holds(objects(done), EXPECTED["entries"])


def test_the_log_replays(cli, copy):
    done = cli("log", "replay", "state", "--json")
    logged = [entry["verdict"] for entry in EXPECTED["entries"] if "verdict" in entry]
    assert len(objects(done)) == len(logged) == 6, done.stderr
    for replayed, released in zip(objects(done), logged, strict=True):
        assert replayed["same"] or replayed["revised"]
        assert_agrees(replayed["replayed"], released)


def test_the_log_exports_its_recordings_less_the_dark_frame(cli, copy):
    cli("log", "export", "state", "-o", "own.npz")
    assert_holds(contents(load_library("own.npz")), EXPECTED["export"])


@pytest.mark.parametrize("source", ["state", "down"])
def test_a_log_and_its_downlinks_give_their_verdicts_and_frames(cli, copy, source):
    assert not cli("log", "report", source, "-o", "verdicts.csv").stderr
    rows = csv.DictReader(Path("verdicts.csv").read_text("utf-8-sig").splitlines())
    assert_holds([*rows], [*csv.DictReader(EXPECTED["reports"][source])])
    cli("log", "name", source, "rock-2", "rock-3", "--as", "found", "--library", "found")
    sums = sorted(counts_of(load_library("found")).sum(axis=1, dtype=float))
    assert sums == pytest.approx(EXPECTED["frame_sums"][source], rel=1e-6)


def test_a_daemon_carries_on_from_the_config_and_state(cli, copy):
    address = ["--address", "ipc://commands"]
    command = [sys.executable, "-m", "orelight_flight", "rover.toml"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline().startswith("ready")
            (status,) = objects(cli("ctl", "status", "--json", *address))
            (downlink,) = objects(
                cli("ctl", "downlink", "down", "--budget", "50kB", "--json", *address)
            )
            with Client("ipc://commands") as daemon:
                previous = daemon.roll_back()
        finally:
            process.terminate()
    for key in ("armed", "model", "previous_model", "policy", "dark_frames", "budget", "last"):
        assert_holds(status[key], EXPECTED["status"][key], key)
    # The released client refuses a whole status for one unknown key in any of these.
    released = EXPECTED["status"]
    assert status["budget"]["limits"].keys() == released["budget"]["limits"].keys()
    assert status["policy"].keys() == released["policy"].keys()
    assert (downlink["verdicts"], downlink["frames"]) == (0, 0)  # it remembers what it has sent
    assert previous == EXPECTED["bundles"]["default"]["id"]
