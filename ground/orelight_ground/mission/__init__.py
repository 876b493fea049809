"""Mission control: the dictionary, the CCSDS bridge, and a Yamcs to try them in."""
