from msgspec.structs import replace

from orelight_ground.recipe.tables import Network, load_recipe
from orelight_ground.training import train
from tests.toy import toy_library


def test_a_hidden_layer_is_exported_and_flies(quick_recipe):
    recipe = replace(load_recipe(quick_recipe), network=Network(units=16, passes=60), forest=None)
    model = train(toy_library(), recipe).model
    unseen = toy_library(specimens=1, shots=2, seed=1)
    assert "16 hidden units" in model.provenance.classifier
    assert [model.classify(frame).label for frame in unseen.counts()] == unseen.labels.tolist()
    assert train(toy_library(), recipe).model.data == model.data
