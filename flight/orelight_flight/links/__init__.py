"""The ways to reach a spectrometer. The daemon knows only `interface.Link`."""
