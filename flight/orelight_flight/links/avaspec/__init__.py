"""The link to Avantes AvaSpec spectrometers, in their own AS5216 command set."""
