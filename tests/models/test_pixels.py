"""Hot and dead pixels, as found from a frame, a library and a dark frame."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orelight.frame.dark import dark_bad_pixels, emission_lines
from orelight.frame.pixels import bad_pixels, mend
from orelight_ground.library import Library
from orelight_ground.recipe import load_recipe
from orelight_ground.training import train
from tests.toy import DARK, LINES_NM, WAVELENGTH_NM, toy_frames, toy_library

CLEAR = np.flatnonzero(np.abs(WAVELENGTH_NM - LINES_NM["beta"][:, None]).min(axis=0) > 2.5)[2:-2]
SIX = [40, 130, 260, 333, 480, 601]


@given(st.sampled_from(CLEAR.tolist()), st.sampled_from([0, 2000, 65_535]))
def test_a_new_bad_pixel_is_mended_and_reported(toy_model, pixel, count):
    frames = toy_frames("beta", 2)
    frames[:, pixel] = count
    untouched = frames.copy()
    for verdict in toy_model.classify(frames[0]), toy_model.classify_each(frames)[0]:
        assert (verdict.outcome, verdict.label) == ("identified", "beta")
        assert verdict.mended_pixels == [pixel] or count == 2000  # it may hide behind a line
        assert ("hot or dead pixel" in verdict.reason) == bool(verdict.mended_pixels)
    assert (frames == untouched).all()


def test_hot_pixels_are_no_plasma(toy_model):
    frame = toy_frames(None)[0]
    frame[SIX] += 5000
    verdict = toy_model.classify(frame)
    assert (verdict.outcome, verdict.mended_pixels) == ("no_signal", SIX)


def test_training_finds_hot_pairs_and_stuck_pixels_and_sets_blanks_aside(quick_recipe):
    library = toy_library(blanks=1)
    counts, bad = library.counts().copy(), sorted([*SIX, 41, 200])
    counts[:, [*SIX, 41]] += 3000
    counts[:, 200] = DARK
    spoilt = Library.from_arrays(counts, WAVELENGTH_NM, library.labels, library.groups)
    training = train(spoilt, load_recipe(quick_recipe))
    assert training.model.bundle.quality.bad_pixels == bad
    assert len(training.set_aside) == len(library) // 4
    assert any("hot or dead" in warning for warning in training.warnings)
    assert list(training.model.classify_each(counts[:2]).label) == [None, "alpha"]


def test_lines_one_pixel_wide_are_learnt_and_not_mended(quick_recipe):
    counts = toy_frames(None, 60)
    for label in range(3):
        counts[20 * label : 20 * label + 20, np.array(SIX) + 11 * label] += 4000
    library = Library.from_arrays(counts, WAVELENGTH_NM, np.repeat([*"abc"], 20))
    verdict = train(library, load_recipe(quick_recipe)).model.classify(counts[25])
    assert (verdict.label, verdict.mended_pixels) == ("b", [])


def test_a_binned_spectrum_keeps_its_narrow_lines():
    fine_nm = np.linspace(300, 500, 6000)
    frame = sum(toy_frames(name, wavelength_nm=fine_nm)[0] for name in ("alpha", "beta", "delta"))
    assert not len(bad_pixels(frame.reshape(-1, 60).mean(axis=1)))


def test_mending_draws_a_line_across_runs_and_holds_the_ends():
    counts = np.array([9, 1, 9, 9, 4, 9], "f4")
    assert mend(counts, np.array([0, 2, 3, 5])) == pytest.approx([1, 1, 2, 3, 4, 4])


def test_a_dark_frame_may_have_hot_pixels_but_no_lines():
    dark = toy_frames(None, 10).mean(axis=0) + 300 * (np.arange(640) > 300)
    dark[[*SIX, 41]] += 900
    assert dark_bad_pixels(dark).tolist() == sorted([*SIX, 41])
    assert not len(emission_lines(dark))
    leak = dark + 0.02 * (toy_frames("alpha")[0] - DARK)
    assert np.abs(WAVELENGTH_NM[emission_lines(leak)[0]] - LINES_NM["alpha"]).min() < 0.4


def test_measured_blanks_with_hot_pixels_are_refused_and_are_good_darks(measured, quick_recipe):
    with np.load(measured / "rocks" / "train.npz") as rocks:
        counts, blank = rocks["X"][::3].astype("f4"), rocks["blank"][::3]
        counts[:, SIX] += 20_000
        library = Library.from_arrays(counts, rocks["wavelength"], rocks["label"][::3])
    model = train(library, load_recipe(quick_recipe)).model
    assert model.bundle.quality.bad_pixels == SIX
    assert np.mean(model.classify_each(counts[blank]).outcome == "no_signal") >= 0.98
    assert not len(emission_lines(counts[blank][:10].mean(axis=0)))
