import onnx
import pytest
from msgspec.structs import replace

from orelight_ground.recipe.tables import Network, load_recipe
from orelight_ground.training import train
from tests.toy import toy_library

DISTINCT = ("alpha", "beta", "Gamma", "delta")  # no twins, which no model could tell apart


@pytest.mark.parametrize("seed", range(3))
def test_a_hidden_layer_is_exported_and_flies(quick_recipe, seed):
    recipe = replace(load_recipe(quick_recipe), network=Network(units=16, passes=60), forest=None)
    model = train(toy_library(DISTINCT), recipe, seed).model
    assert "16 hidden units" in model.provenance.classifier
    assert "Relu" in [node.op_type for node in onnx.load_from_string(model.bundle.onnx).graph.node]
    unseen = toy_library(DISTINCT, specimens=1, shots=2, seed=1)
    assert [model.classify(frame).label for frame in unseen.counts()] == unseen.labels.tolist()
    assert train(toy_library(DISTINCT), recipe, seed).model.data == model.data
