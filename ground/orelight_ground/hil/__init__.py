"""Runs targets through the real daemon, and scores the verdicts."""
