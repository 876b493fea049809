"""From a library and a recipe to a calibrated model."""

from orelight_ground.training.trainer import Training, train

__all__ = ["Training", "train"]
