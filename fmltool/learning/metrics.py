"""How far predictions are from the right values."""

import numpy as np

from fmltool.common.arrays import Floats


def rmse(predicted: Floats, right: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(predicted - right))))


def least_squares(inputs: Floats, target: Floats, at: Floats) -> Floats:
    """The plane that fits these rows best, at other rows: what a model has to beat."""
    centre, scale = inputs.mean(axis=0), np.ptp(inputs, axis=0)
    scale[scale == 0] = 1
    slopes = np.linalg.lstsq((inputs - centre) / scale, target - target.mean())[0]
    predicted: Floats = (at - centre) @ (slopes / scale) + target.mean()
    return predicted
