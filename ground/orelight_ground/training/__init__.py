"""From a library and a recipe to a calibrated model."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from orelight_ground.training.trainer import Training, train
else:

    def __getattr__(name):
        """The trainer is imported late: `adapt` lives here too, and needs no scikit-learn."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from orelight_ground.training import trainer

        return getattr(trainer, name)


__all__ = ["Training", "train"]
