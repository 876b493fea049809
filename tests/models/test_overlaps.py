import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from orelight.axis.channels import ascending_pixels

CHANNELS = st.lists(
    st.tuples(st.floats(200, 800), st.floats(0.01, 2), st.integers(16, 60), st.booleans()),
    min_size=1,
    max_size=6,
)


@given(CHANNELS)
def test_any_channels_merge_into_a_strictly_ascending_axis(channels):
    axis = np.concatenate(
        [(nm + step * np.arange(size))[:: -1 if down else 1] for nm, step, size, down in channels]
    )
    merged = axis[ascending_pixels(axis)]
    assert (np.diff(merged) > 0).all()
    assert (merged[0], merged[-1]) == (axis.min(), axis.max())


def test_overlapping_channels_meet_halfway_and_are_not_interleaved():
    axis = np.concatenate([np.arange(390.5, 500), np.arange(300, 410)[::-1], np.arange(600, 650)])
    merged = axis[ascending_pixels(axis)]
    assert merged.tolist() == [*np.arange(300, 400), *np.arange(400.5, 500), *np.arange(600, 650)]


def test_a_fine_channel_inside_a_coarse_one_keeps_its_range():
    fine = np.arange(350.25, 360, 0.5)
    axis = np.concatenate([np.arange(300, 400), fine])
    assert axis[ascending_pixels(axis)].tolist() == [*range(300, 351), *fine, *range(360, 400)]
