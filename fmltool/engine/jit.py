"""Running kernels: compiled by Numba once per installation, or as the plain Python that they are.

Importing Numba takes longer than a small job, so nothing here imports it before it is needed.
The two ways agree to the last bit, but for the rounding that fusing a × b + c saves.
"""

import inspect
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

from fmltool.common.garbage_collection import collection_paused
from fmltool.common.text import is_watched
from fmltool.engine.kernels import elementary
from fmltool.model import formulas

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_LOADING_SECONDS = 0.4  # about what importing Numba and reading its cache take
_COMPILING_SECONDS = 12.0
_VECTOR_MATH = {"exp": elementary.exp, "log": elementary.log, "sqrt": np.sqrt}  # for `formulas`

# Two private names of Numba's. Without them everything works, but more slowly.
_RUNTIME_OPTION = "_nrt"  # without its runtime, a kernel cannot allocate but counts no references
_CACHE_READER = "_load_overload"  # the public way first imports the compiler, in half a second

_kernels: dict[Any, dict[str, Any]] = {}  # with their options
_entries: dict[tuple[str, str], Any] = {}  # by module and name
_lock = threading.RLock()
_children: dict[Any, Any] = {}  # the process that compiles each `Compiled`, or None if none can
_may_interpret = ContextVar("may_interpret", default=True)


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Let compiled code call this function. For everyone else it stays as it is."""
    _kernels[function] = {}
    return function


def inline(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A kernel that is inlined into its caller's loop, and may fuse a × b + c."""
    _kernels[function] = {"forceinline": True, "fastmath": {"contract"}}
    return function


for _function in filter(inspect.isfunction, (vars(formulas) | vars(elementary)).values()):
    inline(_function)


@contextmanager
def compiled_only() -> Iterator[None]:
    """Within this block nothing is interpreted, so the last bit of a result is always the same."""
    token = _may_interpret.set(False)
    try:
        yield
    finally:
        _may_interpret.reset(token)


class Compiled(Generic[Arguments, Result]):
    """A kernel that Python calls. It releases the GIL.

    With `any_layout`, which names arrays that are only read, there is one version of the kernel and
    calls are not checked: the arguments must have the types of the first call's.
    """

    def __init__(
        self, entry: Callable[Arguments, Result], *, any_layout: tuple[str, ...] = ()
    ) -> None:
        self._entry = _entries[entry.__module__, entry.__qualname__] = entry
        self._any_layout = any_layout
        self.function: Any = None  # until it is loaded
        self._spent = 0.0  # on interpreting; estimated, so that every run switches at the same job

    def __call__(self, *arguments: Arguments.args, **named: Arguments.kwargs) -> Result:
        result: Result = (self.function or self.loaded(*arguments))(*arguments, **named)
        return result

    @cached_property
    def interpreted(self) -> Callable[Arguments, Result]:
        return np.errstate(all="ignore")(_copy(self._entry, compiling=False))

    def for_job(self, interpreted_seconds: float, *example: Any) -> Any:
        """The quicker way to run a job that would take about this long without compiling."""
        if not self.function and _may_interpret.get() and interpreted_seconds < _COMPILING_SECONDS:
            self._spent += interpreted_seconds
            if self._spent > _LOADING_SECONDS:
                self.prepare(*example)
            if self._is_compiling() or self._spent < _COMPILING_SECONDS:
                return self.function or self.interpreted
        return self.function or self.loaded(*example)

    def prepare(self, *example: Any) -> None:
        """Read the cache, or else let another process fill it. This does not wait."""
        with _lock, collection_paused():
            if not self.function and not self._is_compiling():
                self._load(example, compile_here=False)

    def loaded(self, *example: Any) -> Any:
        """The compiled function, for arguments like these."""
        self.prepare(*example)
        if not self.function:
            _wait_for(_children.get(self))
            with _lock, collection_paused():
                if not self.function:
                    self._load(example, compile_here=True)
        return self.function

    def _is_compiling(self) -> bool:
        child = _children.get(self)
        return child is not None and child.poll() is None

    def _load(self, example: tuple[Any, ...], compile_here: bool) -> None:
        import numba

        if numba.config.DISABLE_JIT:
            self.function = self.interpreted
            return
        names = inspect.signature(self._entry).parameters
        signature = tuple(
            kind.copy(layout="A", readonly=True) if name in self._any_layout else kind
            for name, kind in zip(names, map(numba.typeof, example), strict=True)
        )
        dispatcher = _dispatcher(self._entry, signature)
        if not self._any_layout:  # it compiles by itself for arguments of other types
            _with_callees(dispatcher)
        if not _read_cache(dispatcher, signature) and compile_here:
            with suppress(OSError):  # on a full disk, the result is there but is not cached
                _with_callees(dispatcher).compile(signature)
        if dispatcher.signatures:
            self.function = dispatcher.get_overload(signature) if self._any_layout else dispatcher
        elif self not in _children:
            _children[self] = dispatcher.stats.cache_path and _start_child(self._entry, signature)


compiled = Compiled


def _named_globals(function: Any) -> dict[str, Any]:
    own = function.__globals__ | (_VECTOR_MATH if function.__module__ == formulas.__name__ else {})
    return {name: own[name] for name in function.__code__.co_names if name in own}


def _copy(function: Any, compiling: bool) -> FunctionType:
    """A copy of a function that calls the copies of the kernels that it names."""
    namespace = {
        name: _callee(value, compiling) if callable(value) and value in _kernels else value
        for name, value in _named_globals(function).items()
    }
    return FunctionType(
        function.__code__, function.__globals__ | namespace, argdefs=function.__defaults__
    )


@cache
def _callee(function: Any, compiling: bool) -> Any:
    copy = _copy(function, compiling)
    return _njit(copy, no_cpython_wrapper=True, **_kernels[function]) if compiling else copy


def _njit(function: FunctionType, **options: Any) -> Any:
    import numba

    if hasattr(numba.core.cpu.CPUTargetOptions, _RUNTIME_OPTION):
        options[_RUNTIME_OPTION] = False
    return numba.njit(function, error_model="numpy", no_cfunc_wrapper=True, **options)


@cache  # a dispatcher owns its machine code
def _dispatcher(entry: Any, signature: tuple[Any, ...]) -> Any:
    copy = FunctionType(entry.__code__, dict(entry.__globals__))
    copy.__qualname__ = f"{entry.__name__}_{_fingerprint(entry, signature)}"  # names its files
    dispatcher = _njit(copy, nogil=True)
    with suppress(RuntimeError):  # no folder is writable
        dispatcher.enable_caching()
    return dispatcher


def _with_callees(dispatcher: Any) -> Any:
    """Make it ready to compile. Reading a cache does not need that, which saves time."""
    function = dispatcher.py_func
    function.__globals__.update(_copy(function, compiling=True).__globals__)
    return dispatcher


def _fingerprint(entry: Any, signature: tuple[Any, ...]) -> str:
    """A digest of all that the machine code depends on. Numba checks the entry's own file only.

    With the signature and the CPU in it, processes that differ in those write different files.
    """
    from hashlib import sha256

    from llvmlite import binding as llvm  # type: ignore[import-untyped]
    from numba import config

    facts: list[Any] = [signature, config.CPU_NAME or llvm.get_host_cpu_name(), config.CPU_FEATURES]
    if config.CPU_FEATURES is None:
        with suppress(RuntimeError):  # LLVM cannot list the features of every CPU
            facts.append(llvm.get_host_cpu_features().flatten())
    functions, files = [entry], {__file__, inspect.getfile(entry)}
    for function in functions:
        for name, value in _named_globals(function).items():
            parts = value if isinstance(value, tuple) else [value]
            facts += [name, *(part for part in parts if isinstance(part, int | float))]
            if callable(value) and value in _kernels and value not in functions:
                functions.append(value)
            home = value if isinstance(value, ModuleType) else inspect.getmodule(value)
            if home and home.__name__.startswith("fmltool"):
                files.add(inspect.getfile(home))
    sources = b"".join(Path(file).read_bytes() for file in sorted(files))
    return sha256(sources + repr(facts).encode()).hexdigest()[:12]


def _read_cache(dispatcher: Any, signature: tuple[Any, ...]) -> bool:
    folder, name = dispatcher.stats.cache_path, dispatcher.py_func.__qualname__
    files = list(Path(folder).glob(f"*{name}*.nb?")) if folder else []
    read = getattr(getattr(dispatcher, "_cache", None), _CACHE_READER, None)
    try:
        if files and not read:
            _with_callees(dispatcher).compile(signature)
        elif files and read and (overload := read(signature, dispatcher.targetctx)):
            dispatcher.add_overload(overload)
    except Exception:  # the files are damaged, and Numba would stop at them again
        for file in files:
            with suppress(OSError):
                file.unlink()
    return bool(dispatcher.signatures)


def _start_child(entry: Any, signature: tuple[Any, ...]) -> Any:
    """Let another process fill the cache. It finishes even if this one ends first."""
    import pickle
    from subprocess import DEVNULL, PIPE, Popen

    if not Path(sys.executable or "").name.lower().startswith("python"):
        return None  # Python is embedded in another program
    command = [sys.executable, "-P", "-c", f"import {__name__} as jit; jit._compile_for_parent()"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    with suppress(OSError, pickle.PicklingError):
        job = pickle.dumps((entry.__module__, entry.__qualname__, signature))
        child: Any = Popen(command, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, env=environment)
        with child.stdin:
            child.stdin.write(job)
        return child
    return None


def _wait_for(child: Any) -> None:
    """Show a dot a second. LLVM ignores Ctrl-C for seconds, but a wait does not."""
    from subprocess import TimeoutExpired

    def show(text: str) -> None:
        if is_watched():
            print(text, end="", file=sys.stderr, flush=True)

    show("Compiling a part of fmltool for this machine, once only...")
    try:
        while child and child.poll() is None:
            with suppress(TimeoutExpired):
                child.wait(1)
            show(".")
    except KeyboardInterrupt:
        while _children:
            if other := _children.popitem()[1]:
                other.kill()
                other.wait()
        raise
    finally:
        show("\n")


def _compile_for_parent() -> None:
    import pickle

    module, name, signature = pickle.load(sys.stdin.buffer)
    import_module(module)
    dispatcher = _dispatcher(_entries[module, name], signature)
    turn = Path(dispatcher.stats.cache_path, f"{dispatcher.py_func.__qualname__}.lock")
    with turn.open("w") as file, collection_paused():
        with suppress(ImportError, OSError):  # of many workers, one compiles and the rest wait
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX)
        _with_callees(dispatcher).compile(signature)
    turn.unlink(missing_ok=True)


if hasattr(os, "register_at_fork"):  # never in the middle of loading, and without the children
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )
    os.register_at_fork(after_in_child=_children.clear)
