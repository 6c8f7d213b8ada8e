"""Compiling a model into a program, and running it. `program` describes the design."""

from fmltool.engine.degrees import memberships
from fmltool.engine.engine import Engine
from fmltool.engine.inspection import OutputSet, Trace
from fmltool.engine.jit import compiled_only
from fmltool.engine.program import Flag
from fmltool.engine.rows import Rows
from fmltool.engine.runner import Evaluation, RowCaller
from fmltool.engine.variants import Variants
from fmltool.model import Outside

__all__ = [
    "Engine",
    "Evaluation",
    "Flag",
    "OutputSet",
    "Outside",
    "RowCaller",
    "Rows",
    "Trace",
    "Variants",
    "compiled_only",
    "memberships",
]
