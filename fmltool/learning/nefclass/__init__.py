"""Neuro-fuzzy classifiers: NEFClass in `classic`, and NEFClass-M in `gaussian`."""
