"""Tuning the terms and rules of a system with a genetic algorithm."""
