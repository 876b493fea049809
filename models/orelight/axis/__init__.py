"""Wavelength axes: their channels and gaps, binning, resampling and correction."""
