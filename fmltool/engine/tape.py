"""Writing a program down: its steps, its links and its numbers."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import TypeVar

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.engine.program import OUTPUT, STEP, Code, Hedge, Method, Op, Pair, Workspace
from fmltool.errors import ModelError
from fmltool.model import AxisVariable, SNorm, TNorm

Keyword = TypeVar("Keyword", bound=StrEnum)
Derivation = Callable[[AxisVariable], Iterable[float]]

_MOST_SLOT_BYTES = 2**23
_EFFORT_OF_A_LAYER = {Method.ENVELOPE: 150, Method.QUADRATURE: 3000}
_REPEATING = (Op.LINEAR, Op.DENSITY, Op.LOG_GAUSSIANS, Op.LIFT)
_PAIRS = {norm.value: Pair[norm.name] for norm in (*TNorm, *SNorm) if norm != SNorm.NSUM}
_PAIRS[SNorm.NSUM] = Pair.BSUM


def keyword(known: type[Keyword], label: str, line: int | None = None) -> Keyword:
    """The keyword with this label. A custom label that has no meaning here is an error."""
    try:
        return known(label)
    except ValueError:
        message = f"{label!r} has no meaning in fmltool, so the system cannot be evaluated"
        raise ModelError(message, line=line, hint=f"use one of {', '.join(known)}") from None


def pair_of(norm: str, conjunction: bool, line: int | None = None) -> Pair:
    return _PAIRS[keyword(TNorm, norm, line) if conjunction else keyword(SNorm, norm, line)]


class Numbers:
    """The vector of a program's parameters, and what stands where in it."""

    ZERO, ONE = 0, 1  # the addresses of these constants

    def __init__(self) -> None:
        self.values: list[float] = [0.0, 1.0]
        self.terms: dict[tuple[str, str], slice] = {}
        self.weights: dict[int, int] = {}
        self.choices: dict[tuple[int, int], int] = {}
        self.conditions: dict[tuple[int, int], int] = {}
        self.defaults: dict[str, int] = {}
        self.derived: list[tuple[int, str, Derivation]] = []

    def add(self, *values: float) -> int:
        self.values.extend(values)
        return len(self.values) - len(values)

    def add_derived(self, variable: AxisVariable, derive: Derivation) -> int:
        """Numbers that follow from a variable's terms, and have to change when these do."""
        address = self.add(*derive(variable))
        self.derived.append((address, variable.name, derive))
        return address


@dataclass
class Tape:
    """A list of steps that grows. The methods that add a step return the slot of its result."""

    numbers: Numbers = field(default_factory=Numbers)
    links: list[int] = field(default_factory=list)
    steps: list[tuple[int, ...]] = field(default_factory=list)
    slot_count: int = 0

    def slots(self, count: int = 1) -> int:
        self.slot_count += count
        return self.slot_count - count

    def link(self, values: Iterable[int]) -> int:
        start = len(self.links)
        self.links.extend(values)
        return start

    def add(
        self,
        op: Op,
        target: int | None = None,
        *,
        kind: int = 0,
        first: int = 0,
        second: int = 0,
        address: int = 0,
        choice: int = 0,
    ) -> int:
        target = self.slots() if target is None else target
        self.steps.append((op, kind, target, first, second, address, choice))
        return target

    def pair(self, kind: Pair, first: int, second: int, target: int | None = None) -> int:
        return self.add(Op.PAIR, target, kind=kind, first=first, second=second)

    def hedge(self, kind: Hedge, first: int, address: int = 0, target: int | None = None) -> int:
        return self.add(Op.HEDGE, target, kind=kind, first=first, address=address)

    def filled(self, address: int, count: int = 1) -> int:
        return self.add(Op.FILL, self.slots(count), second=count, address=address)

    def load(
        self, column: int, domain: tuple[float, float] | None, target: int | None = None
    ) -> int:
        address = self.numbers.add(*(domain or (-np.inf, np.inf)))
        return self.add(Op.LOAD, target, first=column, address=address)


@dataclass
class Room:
    """How much memory a program needs beside its slots."""

    sample_slots: int = 0
    sample_lanes: int = 0
    plan_rows: int = 0
    spare_rows: int = 2
    spare_length: int = 0

    def reserve_spare(self, length: int, rows: int = 0) -> None:
        self.spare_length = max(self.spare_length, length)
        self.spare_rows = max(self.spare_rows, rows)


class Program:
    """A finished tape, whose results are the given slots."""

    def __init__(
        self,
        tape: Tape,
        results: list[int],
        room: Room | None = None,
        curve_steps: Iterable[tuple[int, ...]] = (),
        outputs: Iterable[tuple[int, ...]] = (),
    ) -> None:
        for index, slot in enumerate(results):
            tape.add(Op.STORE, index, first=slot)
        self.code = Code(
            steps=np.array(tape.steps, STEP),
            curve_steps=np.array(list(curve_steps), STEP),
            outputs=np.array(list(outputs), OUTPUT),
            links=np.array(tape.links, np.uint32),
        )
        self.layout = tape.numbers
        self.numbers = np.array([[*tape.numbers.values, 0.0]])  # a hedge always reads two
        self.result_count = len(results)
        self.slot_count = tape.slot_count
        self.room = room or Room()
        self.general = bool((self.code.outputs["method"] >= Method.ENVELOPE).any()) or None
        self.idle: list[Workspace] = []  # kept from earlier runs
        # Enough rows for long loops, and few enough for the slots to stay in the cache.
        fitting = _MOST_SLOT_BYTES // (64 * max(1, self.slot_count)) * 8
        self.block = min(512 if self.slot_count < 200 else 256, max(8, fitting))

    @cached_property
    def effort(self) -> int:
        """About how many passes of a loop one row takes."""
        steps, outputs = self.code.steps, self.code.outputs
        passes = sum(steps["second"][steps["op"] == op].sum() for op in _REPEATING)
        passes += len(steps) + 500 * (steps["op"] == Op.WALK).sum()
        passes += (steps["kind"] * steps["choice"])[steps["op"] == Op.PROPOSE].sum()
        per_layer = [_EFFORT_OF_A_LAYER.get(method, 30) for method in outputs["method"]]
        return int(passes + np.minimum(outputs["layer_count"], 30) @ per_layer)

    @cached_property
    def planning_effort(self) -> int:
        outputs = self.code.outputs
        tabulated = outputs["most_cells"] * (outputs["method"] == Method.ENVELOPE)
        return int((2 * tabulated + 5 * outputs["knot_count"]) @ outputs["curve_count"])

    def workspace(self, block: int) -> Workspace:
        room = self.room
        return Workspace(
            slots=_aligned(self.slot_count, block),
            samples=_aligned(room.sample_slots, room.sample_lanes),
            plans=np.empty((room.plan_rows, 10)),
            spare=np.empty((room.spare_rows, room.spare_length)),
            indexes=np.empty(room.spare_length, np.uint32),
        )


def _aligned(rows: int, length: int) -> Floats:
    """Rows that start on cache lines, an odd number apart so that they spread over the cache."""
    stride = length if length < 8 else 8 * (-(-length // 8) | 1)
    memory = np.empty(rows * stride + 8)
    start = -memory.__array_interface__["data"][0] % 64 // 8
    return memory[start : start + rows * stride].reshape(rows, stride)
