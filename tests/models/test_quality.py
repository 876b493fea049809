import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orelight.frame.quality import CLEAN, FLAGGED, NO_PLASMA, NOT_FINITE, OVEREXPOSED, QualityCheck
from tests.toy import DARK, toy_frames

LIT, BLANK = toy_frames("alpha")[0], toy_frames(None)[0]


def check(frame, **limits):
    frame = np.asarray(frame, dtype=np.float32)
    return QualityCheck(**limits).check(frame, frame)


@given(st.floats(-6, 13), st.floats(0, 100))
def test_the_unit_and_the_dark_level_do_not_matter(exponent, dark):
    assert check((LIT + dark * DARK) * 10**exponent) is CLEAN
    assert check((BLANK + dark * DARK) * 10**exponent) is NO_PLASMA


@given(st.integers(0, len(LIT) - 1), st.sampled_from([np.nan, np.inf, -np.inf]))
def test_one_value_that_is_not_finite_refuses_the_frame(pixel, value):
    frame = LIT.copy()
    frame[pixel] = value
    assert check(frame) is NOT_FINITE


@pytest.mark.parametrize(
    "frame",
    [
        np.zeros(640),
        np.full(640, 7.0),
        np.round(BLANK / 20),
        np.maximum(BLANK - DARK, 0),
        BLANK + 500 * (np.arange(640) // 107 % 2),
        BLANK + 5000 * np.isin(np.arange(640), [100, 101, 400]),
    ],
    ids=["zeros", "flat", "coarse", "clipped at zero", "channel steps", "cosmic rays"],
)
def test_a_frame_without_plasma_is_refused(frame):
    assert check(frame) is NO_PLASMA


def test_a_few_saturated_lines_are_only_flagged():
    assert check(np.minimum(LIT, 6000)) is FLAGGED
    assert check(LIT, ceiling=6000) is FLAGGED


def test_a_frame_that_is_mostly_saturated_is_refused():
    assert check(np.minimum(LIT + np.linspace(0, 9000, 640), 6000)) is OVEREXPOSED
    assert check(np.full(640, 65535), ceiling=60000) is OVEREXPOSED


def test_a_bare_continuum_counts_only_where_the_library_had_such_frames():
    glowing = BLANK + np.linspace(0, 200, 640)
    assert check(glowing) is NO_PLASMA
    assert check(glowing, min_continuum=5) is CLEAN
    assert check(BLANK, min_continuum=5) is NO_PLASMA
