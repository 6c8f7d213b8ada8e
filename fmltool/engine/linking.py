"""Compiling a kernel that only other kernels call.

Numba optimises each function together with all that it calls, and makes machine code of it, so the
deepest loops are compiled again at every level above them. Here a called kernel stays LLVM text
until the entry takes it in, which saves a third of the time.
"""

from types import SimpleNamespace
from typing import Any

import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.types.misc import unliteral

_NEWEST_KNOWN = (0, 68)  # this reaches into Numba, so later releases are left to their own ways


class _Unfinished(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self.finalize()
        return 0

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda *_: None) if self._finalized else self._codegen


class _PartCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Unfinished(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


def as_part(function: Any, options: dict[str, Any]) -> Any:
    """A Numba dispatcher for the function, which Python cannot call."""
    if numba.version_info.short > _NEWEST_KNOWN:
        return numba.njit(no_cpython_wrapper=True, **options)(function)
    part = numba.njit(no_cpython_wrapper=True, pipeline_class=_PartCompiler, **options)(function)
    # Otherwise it would be compiled anew for each constant that is passed to it.
    template = part.get_call_template
    part.get_call_template = lambda types, named: template(tuple(map(unliteral, types)), named)
    return part
