"""Training Gaussian TSK systems."""
