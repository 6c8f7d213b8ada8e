"""A compiled system: a list of steps between slots, and the numbers that they read.

A slot holds one quantity, such as a term's degree, for a block of rows. Each step is a plain loop
over the block, which Numba turns into vector instructions. Steps refer to parameters by their
address in one vector of numbers, so another vector is another version of the system.
`print(Engine(system).program)` lists the steps.
"""

from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fmltool.common.arrays import Floats
from fmltool.engine.kernels.elementary import exp, log, whole_bell
from fmltool.model import SHAPES, Clause, SNorm, formulas

Records = NDArray[np.void]
Record = Any
Links = NDArray[np.uint32]
"""Lists of slots and addresses, for steps with more operands than their record holds."""
Generality = tuple[bool | None] | None
"""Which defuzzifiers get compiled: with None, those before `Method.PIECES`; with (None,), those
before `Method.ENVELOPE`; with (True,), all. Numba drops a branch only for an argument that is None.
"""

UNDERFLOW = 1e-80
"""Strengths below this may have underflowed on the way, and are computed from logarithms."""

# A step names a formula by its index in one of these tables. Further arguments are parameters.
BINARY: tuple[formulas.Formula, ...] = (
    *dict.fromkeys(formulas.NORMS.values()),
    *(formulas.difference, formulas.weighted_average, formulas.above, formulas.below),
)
UNARY: tuple[formulas.Formula, ...] = (
    *(shape.formula for shape in SHAPES),
    *(hedge for hedge in formulas.HEDGES.values() if hedge not in BINARY),
    *(formulas.clamp, formulas.product, exp, log, whole_bell),
)
INVERSES = tuple(shape.inverse for shape in SHAPES if shape.inverse)
NORM_CODES = {keyword: BINARY.index(norm) for keyword, norm in formulas.NORMS.items()}
MIN, PROD, MAX, BSUM, SUM = map(NORM_CODES.__getitem__, ("MIN", "PROD", "MAX", "BSUM", SNorm.SUM))
ASSIGN = len(BINARY)  # in place of an accumulation, for a height that has only one rule
LINES, HERMITE, LAGRANGE = range(3)  # the ways to interpolate a point set
STRAIGHT, GAUSSIAN, PARABOLIC, MIXED = range(4)  # the profiles of an output's curves

DEFUZZIFIERS = ("COG", "COA", "LM", "RM", "MOM")
COG, COA, LM, RM, MOM = range(5)  # those after COA look for maxima

MOST_ROWS = 512  # in a block
_MOST_SLOT_BYTES = 2**23


class Op(IntEnum):
    """The kinds of step, each with its line in a listing: s is a slot, n a number, l a link."""

    equation: str

    def __new__(cls, equation: str) -> Self:
        op = int.__new__(cls, len(cls.__members__))
        op._value_, op.equation = int(op), equation
        return op

    FIRE = "s{target}+n{choice} {accumulation}= n{weight} × {formula}(s{first}, s{second})"
    BINARY = "s{target} = {formula}(s{first}, s{second}{parameters})"
    UNARY = "s{target} = {formula}(s{first}{parameters})"
    POINT_SET = "s{target} = the curve through {size} points from n{address}, at s{first}"
    FILL = "{size} slots from s{target} = n{address}"
    LOAD = "s{target} = input {column}, with its domain at n{address}"
    STORE = "result {column} = s{first}"
    DEFAULT = "s{target} = n{address} where s{mass} is 0"
    LINEAR = "s{target} = {size} numbers from n{address} · the slots from s{first}"
    WALK = "fire the rules in the tree at l{link}, by {formula} and {accumulation}"
    DEFUZZIFY = "s{target}, s{mass} = value and mass of output {output}, for heights from s{first}"
    INVERT = "s{target} = where term n{choice} of l{link} is s{first} × exp(s{log_scale})"
    DENSITY = "s{target} = the density of s{first} among {size} samples from n{address}"
    LOG_GAUSSIANS = "s{target} = the log of the product of {size} Gaussians at l{link}"
    EXPONENTIATE = "{size} slots from s{target} = weights at l{link} × exp(them − s{log_scale})"
    SKIP = "skip {size} steps unless s{mass} underflows"
    REPLACE = "s{target} = s{first} where s{mass} underflows"
    FOLD_CHOSEN = "s{target} = {formula} of {size} chosen conditions at l{link}, unless n{weight}=0"
    TSK_SUM = "s{target}, s{mass} = Σ h z, Σ h for {size} heights from s{first}, z at n{address}"


class Step(NamedTuple):
    """An op with its operands. Each op uses a few of them."""

    op: Op
    target: int  # the slot of the result
    formula: int = 0  # in BINARY; but in UNARY for that op, and LINES etc. for a point set
    accumulation: int = 0  # MAX, SUM or ASSIGN
    first: int = 0  # slot
    second: int = 0  # slot
    mass: int = 0  # slot: how much of an output fired
    log_scale: int = 0  # slot: the log of the true strengths over the stored ones
    size: int = 0  # how many slots, points, terms or steps
    width: int = 0  # how many coefficients each TSK term has
    address: int = 0  # of the parameters
    weight: int = 0  # address of a rule's weight
    choice: int = 0  # address of the index of a term, which tuning can change
    link: int = 0  # where its list starts among the links
    column: int = 0  # of the inputs or the results
    output: int = 0  # index of a `MamdaniRecord`


class Method(IntEnum):
    """The ways to defuzzify a Mamdani output. The last one works for any set."""

    SINGLETONS = 0
    CLIPPED_CENTROID = 1  # min, max and the centroid, over terms of one profile
    PIECES = 2  # min or product, then max, over straight terms or Gaussians
    SUMMED_CENTROID = 3  # the centroid of their sum, bounded sum or probabilistic sum
    ENVELOPE = 4  # for any terms: min or product, then max; or the centroid of their sum
    QUADRATURE = 5


class MamdaniRecord(NamedTuple):
    """An output's set. A curve is a term with a hedge, and a layer is a curve with a height."""

    method: Method
    defuzzifier: int  # in DEFUZZIFIERS
    accumulation: int  # in BINARY
    address: int  # of the domain's ends and the class threshold
    layer_count: int
    layers: int  # link to each one's first curve, choice and activation
    curve_count: int
    curves: int  # link to each one's sample slot and address
    knot_count: int
    knots: int  # link to the addresses of the positions where curves bend
    spiky: bool  # whether the set can be high at isolated points
    jumps: bool  # whether its norms can make it jump
    scaled: bool  # whether its activation is the product
    gaussian: bool  # whether all its curves are whole Gaussians
    profile: int  # the one that all its curves have, or MIXED
    sides: int  # link to the `_sides` of each curve, if they are Gaussian or parabolic
    most_cells: int
    splits: int  # into how many panels quadrature first cuts a cell
    first_step: int  # the steps that sample the curves
    last_step: int
    scratch_samples: int  # the first sample slot that those steps leave free
    scratch_slots: int
    plan: int  # its first row among the plans


class Flag(IntEnum):
    """The bits that say what was unusual about a row."""

    OUTSIDE = 1
    BLANK = 2
    NO_RULE_FIRES = 4


class Code(NamedTuple):
    """All of a program but its numbers."""

    steps: Records
    curve_steps: Records
    outputs: Records
    links: Links


class Workspace(NamedTuple):
    """The memory that one thread works in. Kernels cannot allocate any."""

    slots: Floats  # slot × row
    samples: Floats  # slot × position on an output's axis
    plans: Floats  # what defuzzifying needs to know that does not depend on the row
    scratch: Floats  # a few long rows
    indexes: Links


@dataclass
class WorkspaceSize:
    """How much memory a program needs beside its slots."""

    sample_slots: int = 0
    sample_lanes: int = 0
    plan_rows: int = 0
    scratch_rows: int = 2
    scratch_length: int = 0

    def reserve_scratch(self, length: int, rows: int = 0) -> None:
        self.scratch_length = max(self.scratch_length, length)
        self.scratch_rows = max(self.scratch_rows, rows)


@dataclass(eq=False)
class Program:
    code: Code
    numbers: Floats  # as 1 version × addresses
    result_count: int
    slot_count: int
    size: WorkspaceSize
    labels: dict[int, tuple[str, str, str]]  # the clause whose degree a slot holds
    idle: list[Workspace] = field(default_factory=list)  # kept from earlier runs

    @cached_property
    def general(self) -> Generality:
        hardest = self.code.outputs["method"].max(initial=0)
        return (bool(hardest >= Method.ENVELOPE) or None,) if hardest >= Method.PIECES else None

    @cached_property
    def block(self) -> int:
        """Enough rows for long loops, and few enough for the slots to stay in the cache."""
        fitting = _MOST_SLOT_BYTES // (64 * max(1, self.slot_count)) * 8
        return min(MOST_ROWS if self.slot_count < 200 else 256, max(8, fitting))

    @cached_property
    def effort(self) -> int:
        """About how many passes of a loop one row takes."""
        steps, outputs = self.code.steps, self.code.outputs
        repeating = (Op.LINEAR, Op.DENSITY, Op.LOG_GAUSSIANS, Op.EXPONENTIATE)
        passes = sum(steps["size"][steps["op"] == op].sum() for op in repeating)
        passes += len(steps) + 500 * (steps["op"] == Op.WALK).sum() + steps["size"] @ steps["width"]
        per_layer = np.array([30, 30, 100, 300, 150, 3000])[outputs["method"]]
        return int(passes + np.minimum(outputs["layer_count"], 30) @ per_layer)

    @cached_property
    def planning_effort(self) -> int:
        outputs = self.code.outputs
        tabulated = outputs["most_cells"] * (outputs["method"] == Method.ENVELOPE)
        curves = outputs["curve_count"]  # each cell compares every pair of them
        return int((tabulated * (2 + curves // 5) + 5 * outputs["knot_count"]) @ curves)

    def workspace(self, block: int) -> Workspace:
        size = self.size
        return Workspace(
            slots=_aligned(self.slot_count, block),
            samples=_aligned(size.sample_slots, size.sample_lanes),
            plans=np.zeros((size.plan_rows, 10)),
            scratch=_aligned(size.scratch_rows, size.scratch_length),
            indexes=np.empty(size.scratch_length, np.uint32),
        )

    def __str__(self) -> str:
        return "\n".join(self._line(Step(*fields)) for fields in self.code.steps.tolist())

    def _line(self, step: Step) -> str:
        op = list(Op)[step.op]
        formula, slots = (UNARY[step.formula], 1) if op == Op.UNARY else (BINARY[step.formula], 2)
        parameters = self.numbers[0, step.address :][: formula.__code__.co_argcount - slots]
        operands = step._asdict() | {
            "formula": formula.__name__,
            "accumulation": {SUM: "sum", MAX: "max"}.get(step.accumulation, ""),
            "parameters": "".join(f", {value:g}" for value in parameters),
        }
        label = self.labels.get(step.target) if op <= Op.POINT_SET else None
        remark = f"  # {Clause(*label)}" if label else ""
        return f"{op.name:<14}{op.equation.format(**operands)}{remark}"


def _aligned(rows: int, length: int) -> Floats:
    """Rows that start on cache lines, an odd number apart so that they spread over the cache."""
    padded = length if length < 8 else 8 * (-(-length // 8) | 1)
    memory = np.empty(rows * padded + 8)
    start = -memory.__array_interface__["data"][0] % 64 // 8
    return memory[start : start + rows * padded].reshape(rows, padded)
