"""The numerical core: plain functions over arrays, which run with or without Numba."""
