"""The light of a laser-induced plasma."""
