"""Load, validate, run, tune and convert fuzzy systems written in FML (IEEE 1855)."""

from typing import Any

from fmltool.errors import FmlError, FmlWarning
from fmltool.files import PathLike
from fmltool.system import System

__all__ = ["FmlError", "FmlWarning", "System", "load"]


def load(path: PathLike, **options: Any) -> System:
    """Read a system from any format that `fmltool convert` reads."""
    from fmltool import formats

    return System.of(formats.load(path, **options))
