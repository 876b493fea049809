"""An emulated Avantes AvaSpec, which speaks the real bytes and counts its own laser pulses."""
