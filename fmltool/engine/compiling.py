"""Running kernels: compiled by Numba, or as the plain Python that they are.

Importing Numba takes longer than a small job, so nothing here imports it before it is needed.
The two ways agree to the last bit, but for the rounding that a `formula` saves.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

from fmltool.common.garbage_collection import collection_paused

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_INTERPRETING_SECONDS = 0.4  # about what loading the compiled code takes

_kernels: dict[Callable[..., Any], dict[str, Any]] = {}  # with their options
_lock = threading.RLock()
_allowance: ContextVar[list[float] | None] = ContextVar("allowance", default=None)


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Let compiled code call this function. For everyone else it stays as it is."""
    _kernels[function] = {}
    return function


def formula(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A kernel on scalars that melts into its caller's loop, and may fuse a × b + c."""
    _kernels[function] = {"forceinline": True, "fastmath": {"contract"}}
    return function


@contextmanager
def quick_start() -> Iterator[None]:
    """Within this block, interpret small jobs for as long as that beats loading Numba."""
    token = _allowance.set(_allowance.get() or [_INTERPRETING_SECONDS])
    try:
        yield
    finally:
        _allowance.reset(token)


class Compiled(Generic[Arguments, Result]):
    """A kernel that Python calls. It is compiled once per installation and releases the GIL."""

    def __init__(self, entry: Callable[Arguments, Result], any_layout: tuple[str, ...]) -> None:
        self._entry = entry
        self._any_layout = any_layout
        self.interpreted: Callable[Arguments, Result] = np.errstate(all="ignore")(entry)
        self._function: Any = None

    def __call__(self, *arguments: Arguments.args, **named: Arguments.kwargs) -> Result:
        result: Result = (self._function or self.loaded(*arguments))(*arguments, **named)
        return result

    def for_job(self, interpreted_seconds: float) -> Callable[Arguments, Result]:
        """The quicker way to run a job that would take about this long without compiling."""
        allowance = _allowance.get()
        if self._function or not allowance or allowance[0] < interpreted_seconds:
            return self
        allowance[0] -= interpreted_seconds
        return self.interpreted

    def loaded(self, *example: Any) -> Callable[Arguments, Result]:
        """The compiled function, for arguments like these."""
        with _lock, collection_paused():
            if not self._function:
                from fmltool.engine.jitting import machine_code

                self._function = machine_code(self._entry, _kernels, example, self._any_layout)
        function: Callable[Arguments, Result] = self._function
        return function


def compiled(
    entry: Callable[Arguments, Result], *, any_layout: tuple[str, ...] = ()
) -> Compiled[Arguments, Result]:
    """Make a kernel callable from Python.

    With `any_layout`, which names arrays that are only read, there is one version of the kernel and
    calls are not checked: the arguments must have the types of the first call's.
    """
    return Compiled(entry, any_layout)
