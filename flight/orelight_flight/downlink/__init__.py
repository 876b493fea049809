"""Downlinks: verdicts, and the highest-ranked spectra, in one file within a budget."""
