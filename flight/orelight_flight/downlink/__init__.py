"""Downlinks: verdicts, and the spectra most worth their bytes, in one file within a budget."""
