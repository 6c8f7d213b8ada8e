"""How far predictions are from the right values."""

import numpy as np

from fmltool.arrays import Floats


def mse(predicted: Floats, right: Floats) -> float:
    return float(np.mean(np.square(predicted - right)))


def rmse(predicted: Floats, right: Floats) -> float:
    return float(np.sqrt(mse(predicted, right)))


def accuracy(predicted: Floats, right: Floats) -> float:
    """The share of rows with the right class index."""
    return float(np.mean(predicted == right))
