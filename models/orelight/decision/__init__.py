"""From a target's frames to its verdict. Nothing here does I/O or reads a clock."""
