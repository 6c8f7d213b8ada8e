"""Principal components as a system's projection."""

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.common.scaling import Scaling, varies
from fmltool.learning.task import Dataset
from fmltool.model import Component, Projection


def principal_components(data: Dataset, count: int) -> Projection:
    """The first components of the standardised inputs, without those that have no variance."""
    scaling, live = Scaling.standard(data.inputs), varies(data.inputs)
    rows = scaling.apply(data.inputs) * live
    _, sizes, directions = np.linalg.svd(rows, full_matrices=False)
    directions = directions[sizes > 1e-8 * sizes[0]][:count]
    # A direction has no sign of its own; let its largest weight be positive.
    directions *= np.sign(directions.max(axis=1) + directions.min(axis=1) + 1e-12)[:, None]
    prefix = "pc"
    while any(name.startswith(prefix) for name in data.input_names + data.target_names):
        prefix += "_"
    components = (
        Component(f"{prefix}{number}", float(-weights @ scaling.offset), tuple(weights.tolist()))
        for number, weights in enumerate(directions * live / scaling.scale, 1)
    )
    return Projection(data.input_names, tuple(components))


def project(projection: Projection, rows: Floats) -> Floats:
    weights = np.array([component.weights for component in projection.components])
    projected: Floats = rows @ weights.T + [part.offset for part in projection.components]
    return projected
