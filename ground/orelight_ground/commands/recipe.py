"""`orelight recipe`."""

from orelight_ground.text.terminal import say


def command(name: str | None = None, /) -> None:
    """List the shipped recipes, or print one to copy and edit.

    Parameters
    ----------
    name
        The recipe to print, as in: orelight recipe default > mine.toml
    """
    from orelight_ground.recipe.tables import SHIPPED, load_recipe, recipe_path

    if name is None:
        say("\n".join(sorted(path.stem for path in SHIPPED.glob("*.toml"))))
    else:
        load_recipe(name)
        say(recipe_path(name).read_text("utf-8-sig").rstrip())
