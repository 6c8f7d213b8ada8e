"""Membership functions, hedges and methods as a `.fis` file means them."""

from collections.abc import Mapping
from typing import NamedTuple

from fmltool.formats.exchange.draft import Draft
from fmltool.model import Defuzzifier, Modifier


class Function(NamedTuple):
    """A kind of curve, and where in the file each of its parameters stands. None: as they come."""

    kind: str
    places: tuple[int, ...] | None


MATLAB_FUNCTIONS: Mapping[str, Function] = {
    "trimf": Function("Triangle", (0, 1, 2)),
    "trapmf": Function("Trapezoid", (0, 1, 2, 3)),
    "gaussmf": Function("Gaussian", (1, 0)),
    "gauss2mf": Function("GaussianProduct", (1, 0, 3, 2)),
    "gbellmf": Function("Bell", (2, 0, 1)),
    "sigmf": Function("Sigmoid", (1, 0)),
    "dsigmf": Function("SigmoidDifference", (1, 0, 2, 3)),
    "psigmf": Function("SigmoidProduct", (1, 0, 2, 3)),
    "smf": Function("SShape", (0, 1)),
    "zmf": Function("ZShape", (0, 1)),
    "pimf": Function("PiShape", (0, 1, 2, 3)),
    "constant": Function("Constant", (0,)),
    "linear": Function("Linear", None),
}
FUNCTIONS: Mapping[str, Function] = {
    **MATLAB_FUNCTIONS,
    # Only recent releases of MATLAB have these two.
    "linsmf": Function("RisingRamp", (0, 1)),
    "linzmf": Function("FallingRamp", (0, 1)),
    # These are fuzzylite's.
    "binarymf": Function("Binary", (0, 1)),
    "concavemf": Function("Concave", (0, 1)),
    "cosinemf": Function("Cosine", (0, 1)),
    "discretemf": Function("Discrete", None),
    "rampmf": Function("Ramp", (0, 1)),
    "rectmf": Function("Rectangle", (0, 1)),
    "spikemf": Function("Spike", (0, 1)),
}

AGREED_HEDGES: Mapping[int, tuple[str, ...]] = {
    0: (),
    5: (Modifier.SOMEWHAT,),
    20: (Modifier.VERY,),
    40: (Modifier.VERY, Modifier.VERY),
}
"""The hundredths of a rule's index on which Octave and fuzzylite agree. MATLAB has none."""

HEDGES: Mapping[int, tuple[str, ...]] = {
    **AGREED_HEDGES,
    1: (Modifier.SELDOM,),
    30: (Modifier.INTENSIFY,),
    99: (Modifier.ANY,),
}


def note_maxima(draft: Draft) -> None:
    for output in draft.outputs:
        ends = output.defuzzifier in (Defuzzifier.LM, Defuzzifier.RM)
        if ends and output.range and output.range[0] < 0:
            draft.note(
                f"{output.name!r} can be negative: FML, Octave and fuzzylite take the leftmost or "
                "rightmost maximum, but MATLAB's som and lom may choose by absolute value"
            )
