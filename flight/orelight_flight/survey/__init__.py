"""Surveys: which point to measure next, and what lies at the points that were not measured."""
