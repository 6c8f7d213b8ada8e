"""Sharing work that releases the GIL between threads."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from contextvars import copy_context
from functools import cache, partial
from itertools import pairwise
from typing import TYPE_CHECKING, TypeVar

from fmltool.errors import InputError

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

Part = TypeVar("Part")
Result = TypeVar("Result")


def thread_count(threads: int | None) -> int:
    """The number asked for, else FMLTOOL_THREADS, else all cores that this process may use."""
    asked = os.environ.get("FMLTOOL_THREADS") if threads is None else str(threads)
    if not asked and hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    if not asked:
        return os.cpu_count() or 1
    if not asked.isdecimal() or int(asked) < 1:
        raise InputError(f"the number of threads must be 1 or more, not {asked!r}")
    return int(asked)


def even_slices(length: int, count: int, lead: int = 0) -> list[slice]:
    """The first is longer by `lead`."""
    ends = (lead + (length - lead) * part // count for part in range(1, count + 1))
    return [slice(*pair) for pair in pairwise([0, *ends])]


def share(work_through: Callable[[Iterable[Part]], None], parts: list[Part], workers: int) -> None:
    """Let this thread and others take parts until none is left."""
    waiting = iter(parts)
    others = [_started(work_through, waiting) for _ in range(workers - 1)]
    try:
        work_through(waiting)
    finally:
        parts.clear()  # after Ctrl-C, the others stop too
    for other in others:
        if other and not other.cancel():
            other.result()


def mapped_ahead(function: Callable[[Part], Result], parts: Iterable[Part]) -> Iterator[Result]:
    """As `map`, but another thread works on the next part while the caller uses a result."""
    pending = None
    for part in parts:
        job = _started(function, part)
        finishing, pending = pending, job.result if job else partial(function, part)
        if finishing:
            yield finishing()
    if pending:
        yield pending()


def _started(function: Callable[[Part], Result], part: Part) -> "Future[Result] | None":
    """None once the main thread has ended, as Python then takes no more work."""
    with suppress(RuntimeError):
        return _pool().submit(copy_context().run, function, part)
    return None


@cache
def _pool() -> "Executor":
    """Its threads start when first needed and then stay: tuning shares work every millisecond."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="fmltool")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child has none of those threads
