"""Diagnostics of FML documents and of the systems in them."""
