"""Learning fuzzy systems from tables."""
