"""Diagnostics of FML documents and of the systems in them. `validation` runs them all."""
