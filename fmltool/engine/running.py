"""Running a program over many rows or many versions, on all cores where that pays."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fmltool.common.arrays import Bools, Bytes, Floats
from fmltool.engine.kernels.run import RUN
from fmltool.engine.program import Flag
from fmltool.engine.tape import Program
from fmltool.engine.threads import even_slices, share, thread_count

_COMPILED_SECONDS = 2e-10  # for one unit of effort
_INTERPRETED_SECONDS = 5e-6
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
    kernel = RUN[program.general].for_job(total * _INTERPRETED_SECONDS)

    def work_through(parts: Iterable[tuple[slice, slice]]) -> None:
        try:
            work, planned = program.idle.pop(), reusable
        except IndexError:
            work, planned = program.workspace(block), False
        for some, span in parts:
            job = (program.code, versions[some], rows[span], values[some], flags[some], span.start)
            kernel(*job, work, block, planned, program.general)
            planned = reusable
        if planned == reusable:
            program.idle.append(work)

    seconds = total * _COMPILED_SECONDS
    if seconds < 2 * _WORTH_A_THREAD:
        work_through([(slice(None), slice(0, None))])
    else:
        workers = min(thread_count(threads), int(seconds / _WORTH_A_THREAD))
        count = max(int(seconds / _BETWEEN_INTERRUPTS), 2 * workers if workers > 1 else 1)
        share(work_through, _parts(len(versions), len(rows), block, count), workers)
    return Evaluation(values, flags)


def _parts(versions: int, rows: int, block: int, count: int) -> list[tuple[slice, slice]]:
    """Split by versions if there are enough, else between blocks, which thus stay the same."""
    if versions >= count:
        return [(some, slice(0, rows)) for some in even_slices(versions, count)]
    size = block * -(-rows // (block * count))
    return [(slice(None), slice(start, start + size)) for start in range(0, rows, size)]
