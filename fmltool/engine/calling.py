"""Evaluating one row with as little Python around the kernel as possible."""

import struct
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from fmltool.engine.kernels.run import RUN
from fmltool.engine.tape import Program

RowCaller = Callable[[Mapping[str, float]], dict[str, Any]]


def row_caller(
    program: Program,
    inputs: Sequence[str],
    needed: Sequence[str],
    outputs: Sequence[str],
    labels: Mapping[str, Mapping[float, str]],
    carefully: RowCaller,
) -> RowCaller:
    """A function for the usual call. It leaves all that needs a message to `carefully`."""
    if not needed:
        return carefully
    pick: Callable[[Any], Any] = itemgetter(*needed)
    pack = struct.Struct("".join("d" if name in needed else "8x" for name in inputs)).pack_into
    known, usual_count, only = frozenset(inputs), len(needed), outputs[0]
    several_inputs, one_number = len(needed) > 1, len(outputs) == 1 and not labels
    idle: list[tuple[Any, ...]] = []  # each call in progress has a bench to itself

    def new_bench() -> tuple[Any, ...]:
        row, results = np.zeros((1, len(inputs))), np.empty((1, len(outputs), 1))
        flags = np.empty((1, 1), np.uint8)
        arguments = (program.code, program.numbers, row, results, flags, 0, program.workspace(1), 1)
        run = RUN[program.general].loaded(*arguments, False, program.general)
        run(*arguments, False, program.general)
        evaluate = partial(run, *arguments, True, program.general)
        return row.data, evaluate, results.ravel().data, flags.ravel().data

    def call(values: Mapping[str, float]) -> dict[str, Any]:
        if len(values) != usual_count and not known.issuperset(values):
            return carefully(values)
        try:
            bench = idle.pop()
        except IndexError:
            bench = new_bench()
        row, evaluate, results, flags = bench
        try:
            if several_inputs:
                pack(row, 0, *pick(values))
            else:
                pack(row, 0, pick(values))
        except (KeyError, struct.error):
            return carefully(values)
        evaluate()
        if flags[0]:
            answer = carefully(values)
        elif one_number:
            answer = {only: results[0]}
        else:
            answer = dict(zip(outputs, results, strict=False))
            for name, by_position in labels.items():
                answer[name] = by_position.get(answer[name])
        idle.append(bench)
        return answer

    return call
