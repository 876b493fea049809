"""From a command to its result: dispatch, sequencing of shots, and status."""
