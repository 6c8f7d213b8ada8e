"""Running kernels: compiled by Numba, or as the plain Python that they are.

Importing Numba takes longer than a small job, so nothing here imports it before it is needed.
Kernels use no fast-math, which makes both ways of running them give the same bits.
"""

import hashlib
import inspect
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from types import FunctionType
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Without Numba's runtime a kernel cannot allocate, and in return counts no references.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_INTERPRETING_SECONDS = 0.4  # about what loading the compiled code takes

_unregistered: list[Callable[..., Any]] = []
_lock = threading.RLock()
_allowance: ContextVar[list[float] | None] = ContextVar("allowance", default=None)


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Let compiled code call this function. For everyone else it stays as it is."""
    _unregistered.append(function)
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
        self._dispatcher: Any = None

    def __call__(self, *arguments: Arguments.args, **named: Arguments.kwargs) -> Result:
        result: Result = (self._dispatcher or self._load(arguments))(*arguments, **named)
        return result

    def for_job(self, interpreted_seconds: float) -> Callable[Arguments, Result]:
        """The quicker way to run a job that would take about this long without compiling."""
        allowance = _allowance.get()
        if self._dispatcher or not allowance or allowance[0] < interpreted_seconds:
            return self
        allowance[0] -= interpreted_seconds
        return np.errstate(all="ignore")(self._entry)

    def unchecked(self, *example: Any) -> Callable[Arguments, Result]:
        """The bare machine code, for arguments of exactly the example's types."""
        dispatcher = self._dispatcher or self._load(example)
        function: Callable[Arguments, Result] = dispatcher.get_overload(self._signature(example))
        return function

    def _load(self, example: tuple[Any, ...]) -> Any:
        with _lock:
            if self._dispatcher is None:
                self._dispatcher = self._compile(example)
            return self._dispatcher

    def _compile(self, example: tuple[Any, ...]) -> Any:
        import numba
        from numba.core.event import install_listener
        from numba.extending import register_jitable

        from fmltool.engine.announcing import Announcer

        while _unregistered:
            register_jitable(**_OPTIONS)(_unregistered.pop())
        # Numba's cache notices changes to the entry's own file only. The name covers the rest.
        entry = FunctionType(self._entry.__code__, self._entry.__globals__)
        entry.__defaults__ = self._entry.__defaults__
        entry.__qualname__ = f"{entry.__name__}_{_fingerprint(entry)}"
        dispatcher = numba.njit(nogil=True, **_OPTIONS)(entry)
        with suppress(RuntimeError):  # no folder is writable
            dispatcher.enable_caching()
        if len(example) == entry.__code__.co_argcount:
            with install_listener("numba:compile", Announcer()), suppress(OSError):  # a full disk
                dispatcher.compile(self._signature(example))
        if self._any_layout:
            dispatcher.disable_compile()
        return dispatcher

    def _signature(self, example: tuple[Any, ...]) -> tuple[Any, ...]:
        from numba import typeof

        names = inspect.signature(self._entry).parameters
        return tuple(
            typeof(value).copy(layout="A", readonly=True)
            if name in self._any_layout
            else typeof(value)
            for name, value in zip(names, example, strict=True)
        )


def compiled(
    entry: Callable[Arguments, Result], *, any_layout: tuple[str, ...] = ()
) -> Compiled[Arguments, Result]:
    """Make a kernel callable from Python. The arrays named in `any_layout` are only read."""
    return Compiled(entry, any_layout)


def _fingerprint(entry: FunctionType) -> str:
    """A digest of the source files of an entry and of all that it refers to in this package."""
    modules: set[str] = set()
    waiting, seen = [entry], {entry}
    while waiting:
        function = waiting.pop()
        modules.add(function.__module__)
        for name in function.__code__.co_names:
            value = function.__globals__.get(name)
            if isinstance(value, FunctionType | type) and value.__module__.startswith("fmltool"):
                modules.add(value.__module__)
                if isinstance(value, FunctionType) and value not in seen:
                    seen.add(value)
                    waiting.append(value)
    sources = (Path(inspect.getfile(sys.modules[name])).read_bytes() for name in sorted(modules))
    return hashlib.sha256(b"".join(sources)).hexdigest()[:12]
