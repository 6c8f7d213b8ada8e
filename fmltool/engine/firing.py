"""Compiling the rules of one output into steps that pool their strengths into heights."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from fmltool.engine.degrees import Condition
from fmltool.engine.premises import Conclusion, Premises
from fmltool.engine.program import FAINT, Firing, Hedge, Op, Pair
from fmltool.engine.tape import Numbers, Room, Tape
from fmltool.model import AxisVariable, Plain

# What the two ways to fire cost for one row, in nanoseconds.
_STEP_IN_A_BLOCK, _STEP_ALONE, _WALKED_LEVEL, _WALKED_NODE = 0.1, 15.0, 14.0, 1.5


class Aim(NamedTuple):
    """A conclusion is pooled into the height numbered `base` plus the number at `choice`."""

    conclusion: Conclusion
    base: int
    choice: int


@dataclass(frozen=True)
class Heights:
    """Where an output's conclusions go, and whether strengths that meet there add up.

    Fainter strengths are raised to `floor`. The slot after the heights holds the logarithm of
    what they really fall short by.
    """

    aims: list[Aim]
    count: int
    add: bool
    floor: float = FAINT

    def kind(self, norm: Pair) -> int:
        return Firing.MULTIPLY * (norm == Pair.PROD) + Firing.ADD * self.add


def fire_plainly(heights: Heights, premises: Premises, room: Room, single_row: bool) -> int:
    """Write the steps that fill the heights, and return the first of their slots."""
    tape = premises.tape
    first = tape.filled(Numbers.ZERO, heights.count + 1)
    walkable: dict[Pair | None, list[Aim]] = defaultdict(list)
    for aim in heights.aims:
        walkable[aim.conclusion.premise.norm if _is_walkable(aim) else None].append(aim)
    for norm, aims in walkable.items():
        if norm is not None:
            tree = _Tree(aims, premises)
            if tree.cost() < len(aims) * (_STEP_ALONE if single_row else _STEP_IN_A_BLOCK):
                tape.add(Op.WALK, 0, kind=heights.kind(norm), first=tree.link(first, room))
                continue
        for aim in aims:
            premise = aim.conclusion.premise
            if aim.conclusion.otherwise:
                rest = premises.remainder(premise)
                _fire(tape, heights, first, aim, (Pair.MIN, rest, rest), Numbers.ONE)
            else:
                _fire(tape, heights, first, aim, premises.operands(premise), premise.weight)
    return first


def fire_from_logarithms(heights: Heights, premises: Premises) -> int:
    """The same, but with all strengths scaled alike in rows where they would underflow."""
    tape, aims = premises.tape, heights.aims
    strengths = tape.slots(len(aims))
    for slot, (conclusion, _, _) in enumerate(aims, strengths):
        if conclusion.otherwise:
            tape.hedge(Hedge.LOG, premises.remainder(conclusion.premise), target=slot)
        else:
            premises.logarithm(conclusion.premise, slot)
    weights = tape.link(Numbers.ONE if c.otherwise else c.premise.weight for c, _, _ in aims)
    first = tape.filled(Numbers.ZERO, heights.count + 1)
    floor, shortfall = tape.numbers.add(math.log(heights.floor)), first + heights.count
    tape.add(Op.LIFT, strengths, first=weights, second=len(aims), address=floor, choice=shortfall)
    for slot, aim in enumerate(aims, strengths):
        _fire(tape, heights, first, aim, (Pair.MIN, slot, slot), Numbers.ONE)
    return first


def _fire(
    tape: Tape, heights: Heights, first: int, aim: Aim, operands: tuple[Pair, int, int], weight: int
) -> None:
    norm, p, q = operands
    kind, target = heights.kind(norm), first + aim.base
    tape.add(Op.FIRE, target, kind=kind, first=p, second=q, address=weight, choice=aim.choice)


def _is_walkable(aim: Aim) -> bool:
    premise = aim.conclusion.premise
    return (
        premise.norm <= Pair.PROD
        and not (aim.conclusion.otherwise or premise.clouds or premise.choices)
        and len({name for name, _, _ in premise.conditions}) == len(premise.conditions)
    )


class _Tree:
    """Rules as paths with one level for each variable. None stands for no condition on it."""

    def __init__(self, aims: list[Aim], premises: Premises) -> None:
        self._aims, self._premises = aims, premises
        conditions = [aim.conclusion.premise.conditions for aim in aims]
        self._levels: dict[str, dict[Condition | None, int]] = defaultdict(dict)
        for condition in dict.fromkeys(each for listed in conditions for each in listed):
            level = self._levels[condition[0]]
            level[condition] = len(level)
        self._conditions = conditions

    def cost(self) -> float:
        """The expected time to walk, for inputs spread evenly over their domains."""
        branching, nodes, total = 1.0, 0.0, len(self._aims)
        for level in self._levels.values():
            holding = sum(map(self._chance, level))
            holding += len(self._conditions[0]) < len(self._levels)
            branching = min(branching * holding, total)
            nodes += branching + len(level) / 2
        return _WALKED_LEVEL * len(self._levels) + _WALKED_NODE * (nodes + 2 * branching)

    def _chance(self, condition: Condition | None) -> float:
        assert condition
        name, term_name, modifier = condition
        variable = self._premises.degrees.variables[name]
        if modifier or not isinstance(variable, AxisVariable):
            return 1.0
        term, (left, right) = variable.term(term_name), variable.span
        if term.complement or not isinstance(term.shape, Plain):
            return 1.0
        start, end = term.shape.support
        return max(0.0, min(end, right) - max(start, left)) / (right - left)

    def link(self, first_height: int, room: Room) -> int:
        """Write the tree in the form that the `walk` kernel reads."""
        tape, levels = self._premises.tape, self._levels
        paths = [self._path(conditions) for conditions in self._conditions]
        header = [link for level in levels.values() for link in (len(level), *self._slots(level))]
        start = tape.link([0, len(levels), *header])
        leaves: dict[tuple[int, ...], list[int]] = defaultdict(list)
        for path, (conclusion, base, choice) in zip(paths, self._aims, strict=True):
            leaves[path] += first_height + base, conclusion.premise.weight, choice
        nodes = {path: tape.link([len(each) // 3, *each]) for path, each in leaves.items()}
        size = len(nodes) + 1
        for level in reversed(levels.values()):
            parents: dict[tuple[int, ...], list[int]] = {}
            for path, node in nodes.items():
                parents.setdefault(path[:-1], [0] * len(level))[path[-1]] = node
            nodes = {path: tape.link(children) for path, children in parents.items()}
            size += len(nodes)
        tape.links[start] = nodes[()]
        room.reserve_spare(size)
        return start

    def _path(self, conditions: Iterable[Condition]) -> tuple[int, ...]:
        by_name = {condition[0]: condition for condition in conditions}
        levels = self._levels.items()
        return tuple([level.setdefault(by_name.get(name), len(level)) for name, level in levels])

    def _slots(self, level: Iterable[Condition | None]) -> list[int]:
        premises = self._premises
        return [premises.degrees.of(each) if each else premises.one for each in level]
