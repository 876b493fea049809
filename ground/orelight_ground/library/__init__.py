"""Labelled frames, from folders, manifests, tables and .npz files."""

from orelight_ground.library.library import Library, fold_label
from orelight_ground.library.loading import load_library
from orelight_ground.library.writing import write_npz

__all__ = ["Library", "fold_label", "load_library", "write_npz"]
