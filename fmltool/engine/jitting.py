"""Turning kernels into machine code with Numba, once per installation."""

import hashlib
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any

import numba

from fmltool.engine.linking import as_part

Kernels = Mapping[Callable[..., Any], dict[str, Any]]

# Without Numba's runtime a kernel cannot allocate, and in return counts no references.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

_dispatchers: dict[Callable[..., Any], Any] = {}  # they own the machine code


def machine_code(
    entry: Any, kernels: Kernels, example: tuple[Any, ...], any_layout: tuple[str, ...]
) -> Callable[..., Any]:
    """The entry, compiled or read from the cache for arguments like the example."""
    signature = tuple(
        numba.typeof(value).copy(layout="A", readonly=True)
        if name in any_layout
        else numba.typeof(value)
        for name, value in zip(inspect.signature(entry).parameters, example, strict=True)
    )
    twin = _twin(entry, kernels)
    # Numba's cache notices changes to the entry's own file only. The name covers the rest, and
    # keeps two processes that compile different signatures out of each other's files.
    twin.__qualname__ = f"{entry.__name__}_{_fingerprint(entry, signature)}"
    dispatcher = _dispatchers[twin] = numba.njit(nogil=True, **_OPTIONS)(twin)
    with suppress(RuntimeError):  # no folder is writable
        dispatcher.enable_caching()
    # The public way to the cache first imports all of Numba's compiler, which takes half a second.
    with suppress(Exception):
        dispatcher.add_overload(dispatcher._cache._load_overload(signature, dispatcher.targetctx))
    if not dispatcher.signatures:
        if sys.stderr and sys.stderr.isatty():
            print("Compiling a part of fmltool for this machine, once only…", file=sys.stderr)
        with suppress(OSError, AttributeError):
            dispatcher._cache.flush()  # if the entry is damaged, reading it would fail again
        with suppress(OSError):  # on a full disk, the result is there but cannot be cached
            dispatcher.compile(signature)
    function: Callable[..., Any] = dispatcher.get_overload(signature) if any_layout else dispatcher
    return function


def _twin(function: Any, kernels: Kernels) -> FunctionType:
    """A copy of a function that calls the compiled versions of the kernels that it names."""
    namespace = dict(function.__globals__)
    for name, value in _references(function):
        if value in kernels:
            if value not in _dispatchers:
                _dispatchers[value] = as_part(_twin(value, kernels), _OPTIONS | kernels[value])
            namespace[name] = _dispatchers[value]
    return FunctionType(function.__code__, namespace, argdefs=function.__defaults__)


def _references(function: Any) -> Iterator[tuple[str, Any]]:
    """The functions and classes of this package that a function names."""
    for name in function.__code__.co_names:
        value = function.__globals__.get(name)
        if isinstance(value, FunctionType | type) and value.__module__.startswith("fmltool"):
            yield name, value


def _fingerprint(entry: Any, signature: tuple[Any, ...]) -> str:
    """A digest of the signature, and of the source of an entry and all that it refers to."""
    waiting, seen = [entry], {entry}
    while waiting:
        fresh = {value for _, value in _references(waiting.pop())} - seen
        seen |= fresh
        waiting += [value for value in fresh if isinstance(value, FunctionType)]
    files = sorted({inspect.getfile(value) for value in seen})
    sources = b"".join(Path(file).read_bytes() for file in files)
    return hashlib.sha256(sources + repr(signature).encode()).hexdigest()[:12]
