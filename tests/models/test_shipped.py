import numpy as np
import pytest

import orelight
from benchmarks.shipped_models import measured_mixtures, measured_scores, simulated_mixtures
from orelight.errors import AxisError
from orelight_sim.simulator import Artefacts, Simulator
from orelight_sim.spectrometer.instrument import instrument_like, load_instrument
from orelight_sim.targets.materials import load_targets

AXES_NM = {
    "three channels with gaps": np.r_[
        np.linspace(240.8, 341, 2048), np.linspace(382, 469, 2048), np.linspace(473, 905, 2048)
    ],
    "resampled finely": np.arange(180, 961, 1 / 30),
    "coarse": np.arange(235, 855, 0.17),
}


@pytest.fixture(scope="module")
def minerals():
    return orelight.load("minerals")


def frame_of(what, axis_nm):
    simulator = Simulator(instrument_like(axis_nm), artefacts=Artefacts(dust=0, misfire=0))
    simulator.aim(load_targets().specimen(what, np.random.default_rng(0)))
    return simulator.fire()


@pytest.mark.parametrize("name", ["minerals", "minerals-uv"])
def test_a_shipped_model_is_small_and_knows_only_simulation(name):
    model = orelight.load(name)
    assert len(model.data) <= 150_000
    assert model.provenance.measured_frames == 0
    assert model.classes == sorted(load_targets().names)


@pytest.mark.parametrize("axis", AXES_NM)
def test_minerals_reads_any_spectrometer(minerals, axis):
    axis_nm = AXES_NM[axis]
    for name in ("galena", "chalcopyrite", "zircon", "feldspar", "cassiterite", "chromite"):
        assert minerals.classify(frame_of(name, axis_nm), axis_nm).label == name
    for formula in ("TiO2", "NiS", "NaCl", "BaSO4"):
        assert minerals.classify(frame_of(formula, axis_nm), axis_nm).outcome == "unknown"


@pytest.mark.parametrize(("scale", "dark"), [(1e-6, 0), (1e9, 0), (1, 150_000), (1, -500)])
def test_minerals_gives_the_same_verdict_in_any_unit(minerals, scale, dark):
    axis_nm = AXES_NM["three channels with gaps"]
    frame = frame_of("hematite", axis_nm)
    usual, other = (minerals.classify(each, axis_nm) for each in (frame, frame * scale + dark))
    assert (other.outcome, other.candidates) == (usual.outcome, usual.candidates)
    assert other.probabilities == pytest.approx(usual.probabilities, abs=1e-3)


def test_minerals_refuses_a_spectrum_that_covers_too_little(minerals):
    with pytest.raises(AxisError, match="380-470 nm"):
        minerals.check_axis(np.linspace(380, 470, 2048))


def test_minerals_names_the_measured_minerals_and_doubts_the_unlike(minerals, measured):
    score = measured_scores(minerals, measured)
    assert (score["known"], score["unlike"]) == (20, 13)
    assert score["or twin"] >= 18 and score["in 4 candidates"] >= 19
    assert score["identified"] >= 10 and score["wrongly"] <= 1
    assert score["not identified"] >= 11


def switches_midway(score):
    return 40 <= int(score["switch at"][:-1]) <= 60 and float(score["AUC"]) >= 0.98


def test_a_measured_mixture_switches_midway(minerals, measured):
    assert switches_midway(measured_mixtures(minerals, measured))


@pytest.mark.parametrize(
    ("name", "instrument"), [("minerals", "avantes"), ("minerals-uv", "echelle")]
)
def test_a_simulated_mixture_switches_midway(name, instrument):
    assert switches_midway(simulated_mixtures(orelight.load(name), load_instrument(instrument)))
