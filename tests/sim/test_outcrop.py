import numpy as np
import pytest

from orelight.errors import OrelightError
from orelight_sim.outcrop import Outcrop, OutcropSource
from orelight_sim.spectrometer.instrument import load_instrument
from orelight_sim.targets.materials import load_targets


def truth(outcrop):
    labels = [outcrop.label(x, y) for x, y in outcrop.raster()]
    return np.reshape(labels, (outcrop.height_mm, outcrop.width_mm))


@pytest.mark.parametrize("seed", range(3))
def test_an_outcrop_has_several_minerals_in_patches_and_some_dust(seed):
    outcrop = Outcrop(load_targets(), seed=seed)
    labels = truth(outcrop)
    assert 6 <= len(np.unique(labels)) <= 8
    assert 0.05 < np.mean(labels[1:] != labels[:-1]) < 0.3
    assert 0.05 < np.mean([outcrop.dust(x, y) > 0 for x, y in outcrop.raster()]) < 0.4
    assert np.array_equal(labels, truth(Outcrop(load_targets(), seed=seed)))


def test_the_dust_can_be_left_out():
    outcrop = Outcrop(load_targets(), dusty=0)
    assert not any(outcrop.dust(x, y) for x, y in outcrop.raster())


def test_a_spots_frames_do_not_depend_on_the_spots_before_it():
    source = OutcropSource(Outcrop(load_targets()), load_instrument("avantes"))
    frames = []
    for position in (3, 4), (-7.5, 20), (3.0, 4.0):
        source.aim(position)
        frames.append([source.fire(), source.fire()])
    assert np.array_equal(frames[0], frames[2])
    assert not np.array_equal(frames[0], frames[1])


@pytest.mark.parametrize("sides", [(0, 5), (5, 10**6)])
def test_an_impossible_size_is_refused(sides):
    with pytest.raises(OrelightError, match="sides"):
        Outcrop(load_targets(), *sides)
