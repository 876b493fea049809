"""Spell out a recipe's search grids as settings."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import msgspec
import numpy as np

from orelight.arrays import Ints
from orelight_ground.recipe.search import Grids, Selector, Steps

Setting = tuple[tuple[str, Any], ...]  # names and values, in a form that can key a dict


def classifier_grids(grids: Grids, selector: Selector) -> dict[str, list[Setting]]:
    found = {}
    for field in msgspec.structs.fields(grids):
        if grid := getattr(grids, field.name):
            axes = {name: spelt_out(v) for name, v in msgspec.structs.asdict(grid).items() if v}
            if selector != "PCA":
                axes.pop("components", None)
            found[field.encode_name] = [
                tuple(zip(axes, values, strict=True)) for values in product(*axes.values())
            ]
    return found


def spelt_out(entries: Sequence[Any]) -> list[Any]:
    """Each value once: words in their own order, then numbers ascending."""
    values = [
        v for entry in entries for v in (entry.values() if isinstance(entry, Steps) else [entry])
    ]
    return sorted(dict.fromkeys(values), key=lambda value: 0 if isinstance(value, str) else value)


def feasible(setting: Setting, features: int, labels: Ints) -> Setting:
    """The nearest setting that these training frames allow."""
    sizes = np.bincount(labels)
    max_nu = 1.9 * sizes.min() / (sizes.min() + sizes.max())  # just under libsvm's limit, at 2
    limits = {
        "components": features,
        "max_features": features,
        "neighbours": len(labels),
        "nu": float(f"{max_nu:.2g}"),
    }
    return tuple(
        (name, min(value, limits[name]) if name in limits and value != "sqrt" else value)
        for name, value in setting
    )


def describe(setting: Setting) -> str:
    """Such as `kernel rbf, C 10`."""
    return ", ".join(f"{title(name)} {shown(value)}" for name, value in setting)


def title(name: str) -> str:
    return {"c": "C", "averaging": "AP"}.get(name, name.replace("_", " "))


def shown(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value).replace("_", " ")
