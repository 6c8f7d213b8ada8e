"""What a compiled system is: a list of steps between slots, and the numbers that they read.

A slot holds one quantity, such as a term's degree, for a block of rows. Each step is a plain loop
over the block, which the compiler turns into vector instructions. Steps refer to parameters by
their address in one vector of numbers, so another vector is another version of the system.
"""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fmltool.common.arrays import Floats

Records = NDArray[np.void]
Record = Any
Links = NDArray[np.uint32]
"""Lists of slots and addresses, for steps with more operands than their record holds."""

FAINT = 1e-80
"""Strengths below this may have underflowed on the way, and are worked out in logarithms."""


class Op(IntEnum):
    """The kinds of step. `n` stands for the numbers from the step's address on."""

    FIRE = 0  # target + chosen term ⊕= n[0] × (first ⊗ second)
    PAIR = 1  # target = kind(first, second)
    SHAPE = 2  # target = kind(first; n), with `second` points
    HEDGE = 3  # target = kind(first; n), at the position `second`
    FILL = 4  # `second` slots from target on = n[0]
    LOAD = 5  # target = column `first`, whose domain is n[0:2]
    STORE = 6  # result `target` = first
    SETTLE = 7  # target = n[0] where its mass `first` is 0
    LINEAR = 8  # target = Σ n[k] × slot (first + k), for `second` slots
    WALK = 9  # fire the tree of rules at link `first`
    DEFUZZIFY = 10  # target, second = value and mass of output `address` for heights `first`
    INVERT = 11  # target = where the chosen term, of those at link `second`, has degree `first`
    DENSITY = 12  # target = the density of `first` in the `second` samples n
    LOG_GAUSSIANS = 13  # target = the log of a product of `second` Gaussians at link `first`
    LIFT = 14  # turn `second` log-strengths from target on into strengths that do not underflow
    SKIP_UNLESS_FAINT = 15  # go to step `target` if no mass `first` is faint
    REPLACE_FAINT = 16  # target = first where the mass `second` is faint
    FOLD_CHOSEN = 17  # target = kind over the `second` conditions at link `first`, unless n[0] = 0
    PROPOSE = 18  # target = Σ height × linear term, for heights `first` and inputs `second`


STEP = np.dtype(
    [(name, np.uint32) for name in ("op", "kind", "target", "first", "second", "address", "choice")]
)


class Curve(IntEnum):
    """The formulas of SHAPE steps."""

    TRAPEZOID = 0
    TRIANGLE = 1
    RECTANGLE = 2
    SINGLETON = 3
    RISING_RAMP = 4
    FALLING_RAMP = 5
    S = 6
    Z = 7
    PI = 8
    GAUSSIAN = 9
    RISING_GAUSSIAN = 10
    FALLING_GAUSSIAN = 11
    BELL = 12
    SIGMOID = 13
    LINES = 14
    HERMITE = 15
    LAGRANGE = 16


class Hedge(IntEnum):
    """The formulas of HEDGE steps: FML's modifiers, then other functions of one slot."""

    NOT = 0
    ANY = 1
    VERY = 2
    EXTREMELY = 3
    PLUS = 4
    SOMEWHAT = 5
    MORE_OR_LESS = 6
    INTENSIFY = 7
    SELDOM = 8
    SLIGHTLY = 9
    NORM = 10
    ABOVE = 11
    BELOW = 12
    CLAMP = 13
    SCALE = 14
    EXP = 15
    LOG = 16


class Pair(IntEnum):
    """The formulas of PAIR steps: FML's norms, then other functions of two slots."""

    MIN = 0
    PROD = 1
    BDIF = 2
    DRP = 3
    EPROD = 4
    HPROD = 5
    NILMIN = 6
    MAX = 7
    PROBOR = 8
    BSUM = 9
    DRS = 10
    ESUM = 11
    HSUM = 12
    NILMAX = 13
    SUM = 14
    DIFFERENCE = 15
    QUOTIENT = 16


class Firing(IntEnum):
    """The bits of the kind of FIRE and WALK steps. Without them, ⊗ is min and ⊕ is max."""

    MULTIPLY = 1
    ADD = 2


class Method(IntEnum):
    """The ways to defuzzify a Mamdani output. The last one can do it all."""

    POINTS = 0  # singletons
    STRAIGHT_CENTROID = 1  # min, max and the centroid, over straight terms
    GAUSSIAN_CENTROID = 2  # the same over Gaussians
    ENVELOPE = 3  # min or product, then max; or the centroid of their sum
    QUADRATURE = 4


class Reading(IntEnum):
    """The defuzzifiers."""

    COG = 0
    COA = 1
    LM = 2
    RM = 3
    MOM = 4


OUTPUT = np.dtype(
    [
        ("method", np.int64),
        ("reading", np.int64),
        ("accumulation", np.uint32),
        ("address", np.int64),  # of the domain's ends and the class threshold
        ("layer_count", np.int64),  # a layer is a curve with a height
        ("layers", np.int64),  # link to each one's first curve, choice and activation
        ("curve_count", np.int64),
        ("curves", np.int64),  # link to each one's sample slot and address
        ("knot_count", np.int64),
        ("knots", np.int64),  # link to the addresses of the places where curves bend
        ("spiky", np.int64),  # whether the set can be high at isolated points
        ("jumps", np.int64),  # whether its norms can make it jump
        ("scaled", np.int64),  # whether its activation is the product
        ("most_cells", np.int64),
        ("splits", np.int64),  # into how many panels quadrature first cuts a cell
        ("first_step", np.int64),  # the steps that sample the curves
        ("last_step", np.int64),
        ("spare_samples", np.int64),  # the first sample slot that those steps leave free
        ("spare_slots", np.int64),
        ("plan", np.int64),  # its first row among the plans
    ]
)


class Flag(IntEnum):
    """The bits that say what was unusual about a row."""

    OUTSIDE = 1
    BLANK = 2
    SILENT = 4


class Code(NamedTuple):
    """All of a program but its numbers."""

    steps: Records
    curve_steps: Records
    outputs: Records
    links: Links


class Workspace(NamedTuple):
    """The memory that one thread works in."""

    slots: Floats  # slot × row
    samples: Floats  # slot × position on an output's axis
    plans: Floats  # what defuzzifying needs to know that does not depend on the row
    spare: Floats  # a few long rows
    indexes: Links
