import numpy as np
import pytest

from orelight_ground.comparison.metrics import confusion, measures, one_against_rest


def test_rzeckis_1294_of_1500_gives_his_figures():
    truths = np.repeat(np.arange(30), 50)
    said = truths.copy()
    wrong = np.random.default_rng(0).choice(1500, 1500 - 1294, replace=False)
    said[wrong] = (said[wrong] + 1) % 30
    found = measures(truths, np.eye(30)[said])
    table_3 = {"acc": 99.08, "sen": 86.27, "spe": 99.53, "mean": 94.96, "kappa": 85.79}
    assert {name: round(100 * found[name], 2) for name in table_3} == table_3
    assert found["accuracy"] == 1294 / 1500


def test_a_refusal_is_wrong_and_an_untested_class_is_not_averaged():
    truths, scores = np.array([0, 0, 1, 1]), np.eye(4)[[0, 2, 1, 3], :3]  # the last is refused
    assert confusion(truths, scores).tolist() == [[1, 0, 1, 0], [0, 1, 0, 1], [0, 0, 0, 0]]
    found = measures(truths, scores)
    expected = {"accuracy": 0.5, "precision": 1, "recall": 0.5, "f1": 2 / 3, "kappa": 1 / 3}
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert np.isfinite([*measures(truths[:1], scores[:1]).values()]).all()


def test_each_class_is_scored_against_the_rest():
    acc, sen, spe = one_against_rest(np.array([[3, 1, 0, 0], [0, 5, 0, 1], [0, 0, 0, 0]]))
    assert (acc[0], sen[0], spe[0]) == (0.9, 0.75, 1.0)
    assert (acc[1], sen[1], spe[1]) == (0.8, 5 / 6, 0.75)
    assert np.isnan([acc[2], sen[2], spe[2]]).all()
