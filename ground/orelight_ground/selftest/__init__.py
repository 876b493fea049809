"""The self-test for a new board. It never asks a real instrument to fire."""
