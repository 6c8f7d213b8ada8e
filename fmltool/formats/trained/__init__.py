"""Trained Gaussian TSK models as arrays."""
