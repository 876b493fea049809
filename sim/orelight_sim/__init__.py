"""Plasma physics, spectrometers, device emulators, replay and faults."""
