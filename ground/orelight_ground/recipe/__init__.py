"""A recipe says how to train. It is a TOML file; the shipped ones are in `shipped`."""

from orelight_ground.recipe.tables import Recipe, load_recipe

__all__ = ["Recipe", "load_recipe"]
