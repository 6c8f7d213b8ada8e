"""Running a program: over many rows or versions on all cores, or on one row with little Python."""

import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from fmltool.common.arrays import Bools, Bytes, Floats
from fmltool.engine.kernels.interpreter import RUN
from fmltool.engine.program import Flag, Program
from fmltool.engine.threads import even_slices, share, thread_count
from fmltool.errors import warn

RowCaller = Callable[[Mapping[str, Any]], dict[str, Any]]

_COMPILED_SECONDS = 2e-10  # for one unit of effort
_WORTH_A_THREAD = 3e-4  # seconds
_BETWEEN_INTERRUPTS = 0.2  # seconds


class Evaluation(NamedTuple):
    """Results × rows, and each row's `Flag` bits. For several versions, both have an axis more."""

    values: Floats
    flags: Bytes

    def flagged(self, flag: Flag) -> Bools:
        return (self.flags & flag.value).astype(np.bool_)


def run_program(program: Program, rows: Floats, threads: int | None = None) -> Evaluation:
    values, flags = run_versions(program, program.numbers, rows, threads)
    return Evaluation(values[0], flags[0])


def run_versions(
    program: Program, versions: Floats, rows: Floats, threads: int | None = None
) -> Evaluation:
    # The kernel takes its arguments on trust.
    assert rows.dtype == versions.dtype == np.float64 and rows.ndim == versions.ndim == 2
    assert versions.flags.c_contiguous and versions.shape[1] == program.numbers.shape[1]
    values = np.empty((len(versions), program.result_count, len(rows)))
    flags = np.empty((len(versions), len(rows)), np.uint8)
    total, block = program.effort * len(versions) * len(rows), program.block
    reusable = versions is program.numbers  # so plans from an earlier run still hold
    total += program.planning_effort * len(versions) * (not (reusable and program.idle))
    entry = RUN[program.general]
    if not (kernel := entry.function):  # any wait is in this thread, which Ctrl-C can reach
        example = (program.code, versions, rows, values, flags, 0, program.workspace(1), 1, False)
        interpreting = len(versions) * _interpreted_seconds(program, len(rows), planned=False)
        kernel = entry.for_job(interpreting, *example, program.general)

    def work_through(parts: Iterable[tuple[slice, slice]]) -> None:
        try:
            work, planned = program.idle.pop(), reusable
        except IndexError:
            work, planned = program.workspace(block), False
        for some, span in parts:
            job = (program.code, versions[some], rows[span], values[some], flags[some], span.start)
            kernel(*job, work, block, planned, program.general)
            planned = reusable
        if planned == reusable and kernel is entry.function:  # interpreted plans round otherwise
            program.idle.append(work)

    seconds = total * _COMPILED_SECONDS
    if seconds < 2 * _WORTH_A_THREAD:
        work_through([(slice(None), slice(0, None))])
    else:
        workers = min(thread_count(threads), int(seconds / _WORTH_A_THREAD))
        count = max(int(seconds / _BETWEEN_INTERRUPTS), 2 * workers if workers > 1 else 1)
        share(work_through, _parts(len(versions), len(rows), block, count), workers)
    return Evaluation(values, flags)


def _interpreted_seconds(program: Program, rows: int, planned: bool) -> float:
    once = len(program.code.steps) + 50 + (0 if planned else program.planning_effort)
    return 4e-6 * once + 4e-7 * (program.effort + 50) * rows


def _parts(versions: int, rows: int, block: int, count: int) -> list[tuple[slice, slice]]:
    """Split by versions if there are enough, else between blocks, which thus stay the same."""
    if versions >= count:
        return [(some, slice(0, rows)) for some in even_slices(versions, count)]
    size = block * -(-rows // (block * count))
    return [(slice(None), slice(start, start + size)) for start in range(0, rows, size)]


def row_caller(
    program: Program,
    inputs: Sequence[str],
    needed: Sequence[str],
    outputs: Sequence[str],
    labels: Mapping[str, Mapping[float, str]],
    fallback: RowCaller,
    reported: int,
    unfired_line: Callable[[str, Floats, float], str] | None = None,
) -> RowCaller:
    """A function for the usual call. It leaves errors and `reported` flags to `fallback`.

    With `unfired_line`, it warns by itself that no rule fires for a lone output, which is common.
    """
    if not needed:
        return fallback
    pick: Callable[[Any], Any] = itemgetter(*needed) if needed[1:] else lambda x: (x[needed[0]],)
    layout = struct.Struct("".join("d" if name in needed else "8x" for name in inputs))
    known, usual_count = frozenset(inputs), len(needed)
    only = outputs[0] if len(outputs) == 1 and not labels else None
    idle: list[list[Any]] = []  # calls that run at the same time need their own buffers

    def new_buffers() -> list[Any]:
        row, results = np.zeros((1, len(inputs))), np.empty((1, len(outputs), 1))
        flags = np.empty((1, 1), np.uint8)
        arguments = (program.code, program.numbers, row, results, flags, 0, program.workspace(1), 1)
        entry, planned = RUN[program.general], False

        def evaluate_until_compiled(*_: Any) -> None:
            nonlocal planned
            seconds = _interpreted_seconds(program, 1, planned)
            run = entry.for_job(seconds, *arguments, False, program.general)
            is_compiled = run is entry.function
            run(*arguments, planned and not is_compiled, program.general)
            planned = True
            if is_compiled:
                buffers[1] = run

        pack, job = partial(layout.pack_into, row.data, 0), (*arguments, True, program.general)
        buffers = [pack, evaluate_until_compiled, job, results.ravel().data, flags.ravel().data]
        return buffers

    def answer_to(values: Mapping[str, float], results: Any, flags: int) -> dict[str, Any]:
        if flags == Flag.NO_RULE_FIRES and unfired_line and only:
            warn(unfired_line(only, np.frombuffer(layout.pack(*pick(values))), results[0]))
        elif flags:
            return fallback(values)
        answer = dict(zip(outputs, results, strict=False))
        for name, by_position in labels.items():
            answer[name] = by_position.get(answer[name])
        return answer

    def call(values: Mapping[str, float]) -> dict[str, Any]:
        if len(values) != usual_count and not known.issuperset(values):
            return fallback(values)
        try:
            buffers = idle.pop()
        except IndexError:
            buffers = new_buffers()
        pack, evaluate, job, results, flags = buffers
        try:
            pack(*pick(values))
        except (KeyError, struct.error):
            return fallback(values)
        evaluate(*job)
        if only and not flags[0]:
            answer = {only: results[0]}
        else:
            answer = answer_to(values, results, flags[0] & reported)
        idle.append(buffers)
        return answer

    return call
