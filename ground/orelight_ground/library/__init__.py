"""Labelled frames, from folders, manifests, tables and .npz files."""

from orelight_ground.library.library import Library
from orelight_ground.library.loading import load_library
from orelight_ground.library.standards import Standard, read_standards
from orelight_ground.library.writing import write_npz

__all__ = ["Library", "Standard", "load_library", "read_standards", "write_npz"]
