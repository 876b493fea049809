import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from orelight_ground.readers import read_spectra
from orelight_sim.identify.elements import identify
from orelight_sim.simulator import Artefacts, Simulator
from orelight_sim.spectrometer.instrument import load_instrument
from orelight_sim.targets.materials import load_targets

AVANTES = load_instrument("avantes")


def frame_of(what):
    simulator = Simulator(AVANTES, artefacts=Artefacts(dust=0, misfire=0))
    simulator.aim(load_targets("paper-ink").specimen(what, np.random.default_rng(0)))
    return simulator.fire()


@pytest.mark.parametrize("metal", ["Al", "Ti", "Fe", "Cu", "Zr", "Mo", "Ag", "Sb", "W", "Bi"])
def test_a_simulated_metal_comes_first(metal):
    assert identify(AVANTES.wavelength_nm, frame_of(metal)).elements[0] == metal


def test_the_measured_metals_come_first(measured):
    right = 0
    for path in (measured / "metals").glob("*.csv"):
        spectra = read_spectra(path)
        first = identify(spectra.wavelength_nm, spectra.counts[0]).elements[:1]
        right += first == [path.name.partition("_")[0]]
    assert right >= 12


def test_zinc_is_named_in_the_measured_brasses(measured):
    """Their axis is out by +0.2 nm at one end and -0.4 nm at the other."""
    with np.load(measured / "alloys" / "train.npz") as alloys:
        counts, axis_nm, labels = alloys["X"], alloys["wavelength"], alloys["label"]
    zinc = {"31X78358": True, "31XB23": True, "C6871": True, "C1220": False, "C5191": False}
    for label, expected in zinc.items():
        elements = identify(axis_nm, counts[labels == label].mean(axis=0)).elements
        assert (elements[0], "Zn" in elements) == ("Cu", expected)


def test_an_element_is_named_where_the_axis_is_bent():
    axis_nm = AVANTES.wavelength_nm
    found = identify(axis_nm + np.interp(axis_nm, [450, 500], [0, 0.15]), frame_of("Fe9Na"))
    assert {"Na I 589.00", "Na I 589.59"} <= {str(peak.line) for peak in found.peaks}


def test_peaks_are_named_despite_an_axis_error_and_whatever_the_unit():
    found = identify(AVANTES.wavelength_nm + 0.3, frame_of("CaAl2O4") * 1e9)
    assert found.shift_nm == pytest.approx(0.3, abs=0.04)
    assert {"Ca II 393.37", "Al I 396.15"} <= {str(peak.line) for peak in found.peaks[:12]}


def test_noise_names_no_element():
    simulator = Simulator(AVANTES, artefacts=Artefacts(spike=1))
    assert not any(identify(AVANTES.wavelength_nm, simulator.dark()).elements for _ in range(10))


@given(arrays("f4", st.integers(2, 60), elements=st.floats(width=32)))
def test_no_frame_breaks_it(counts):
    found = identify(np.linspace(300, 310, len(counts)), counts)
    assert {peak.line.element for peak in found.peaks} == set(found.elements)
