"""The steps that compute degrees, both for rows of inputs and along an output's axis."""

from fmltool.common.arrays import Floats
from fmltool.engine.compiling import kernel
from fmltool.engine.kernels.operators import write_hedge, write_pair
from fmltool.engine.kernels.shapes import write_shape
from fmltool.engine.program import Links, Op, Record, Records


@kernel
def run_degree_step(step: Record, numbers: Floats, slots: Floats, count: int) -> None:
    kind, first, out = step["kind"], slots[step["first"]], slots[step["target"]]
    if step["op"] == Op.PAIR:
        write_pair(kind, first, slots[step["second"]], out, count)
    elif step["op"] == Op.SHAPE:
        write_shape(kind, numbers[step["address"] :], step["second"], first, out, count)
    else:
        write_hedge(kind, numbers[step["address"] :], first, slots[step["second"]], out, count)


@kernel
def sample_curves(
    output: Record, curve_steps: Records, numbers: Floats, samples: Floats, count: int
) -> None:
    """Evaluate an output's curves at the positions in the first sample slot."""
    for index in range(output["first_step"], output["last_step"]):
        run_degree_step(curve_steps[index], numbers, samples, count)


@kernel
def curve_of(output: Record, links: Links, numbers: Floats, layer: int) -> int:
    at = output["layers"] + 3 * layer
    return int(links[at]) + int(numbers[links[at + 1]])
