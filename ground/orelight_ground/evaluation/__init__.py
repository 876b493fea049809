"""Score a model on labelled spectra."""
