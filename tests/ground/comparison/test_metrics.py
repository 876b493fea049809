import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from orelight_ground.comparison.metrics import confusion, measures, one_against_rest


def test_rzeckis_1294_of_1500_gives_his_figures():
    truths = np.repeat(np.arange(30), 50)
    said = truths.copy()
    wrong = np.random.default_rng(0).choice(1500, 1500 - 1294, replace=False)
    said[wrong] = (said[wrong] + 1) % 30
    found = measures(confusion(truths, np.eye(30)[said]))
    table_3 = {"acc": 99.08, "sen": 86.27, "spe": 99.53, "mean": 94.96, "kappa": 85.79}
    assert {name: round(100 * found[name], 2) for name in table_3} == table_3
    assert found["accuracy"] == 1294 / 1500


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4)), min_size=2, max_size=40))
def test_measures_agree_with_scikit_learn(pairs):
    truths, said = np.array([(0, 0), (1, 1), *pairs]).T
    found = measures(confusion(truths, np.eye(5)[said, :4]))  # 4 stands for no label
    tested = {"labels": np.unique(truths), "zero_division": 0}
    with warnings.catch_warnings(action="ignore"):
        expected = {
            "accuracy": reference.accuracy_score(truths, said),
            "precision": reference.precision_score(truths, said, average="macro", **tested),
            "recall": reference.recall_score(truths, said, average="macro", **tested),
            "f1": reference.f1_score(truths, said, average="weighted", **tested),
            "balanced_accuracy": reference.balanced_accuracy_score(truths, said),
            "mcc": reference.matthews_corrcoef(truths, said),
            "kappa": reference.cohen_kappa_score(truths, said),
            "dp": reference.rand_score(truths, said),
        }
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_each_class_is_scored_against_the_rest():
    acc, sen, spe = one_against_rest(np.array([[3, 1, 0, 0], [0, 5, 0, 1], [0, 0, 0, 0]]))
    assert (acc[0], sen[0], spe[0]) == (0.9, 0.75, 1.0)
    assert (acc[1], sen[1], spe[1]) == (0.8, 5 / 6, 0.75)
    assert np.isnan([acc[2], sen[2], spe[2]]).all()
