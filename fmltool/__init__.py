"""Load, validate, run, tune and convert fuzzy systems written in FML (IEEE 1855)."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fmltool.api import approximate, from_arrays, learn, load
from fmltool.errors import FmlError, FmlWarning
from fmltool.model import (
    Bell,
    FallingGaussian,
    FallingRamp,
    Gaussian,
    PiCurve,
    PointSet,
    Rectangle,
    RisingGaussian,
    RisingRamp,
    SCurve,
    Sigmoid,
    Singleton,
    Trapezoid,
    Triangle,
    ZCurve,
)
from fmltool.system import System, build

if TYPE_CHECKING:
    from fmltool.building import (
        Input,
        Linear,
        Output,
        TskOutput,
        TsukamotoOutput,
        rule_table,
    )
    from fmltool.checks.validation import validate
    from fmltool.formats.trained import to_arrays
    from fmltool.views.difference import compare as diff
    from fmltool.views.plots import plot_history

# These are imported when first used, which keeps the start quick.
_LAZY = {
    "Input": "building.Input",
    "Linear": "building.Linear",
    "Output": "building.Output",
    "TskOutput": "building.TskOutput",
    "TsukamotoOutput": "building.TsukamotoOutput",
    "diff": "views.difference.compare",
    "plot_history": "views.plots.plot_history",
    "rule_table": "building.rule_table",
    "to_arrays": "formats.trained.to_arrays",
    "validate": "checks.validation.validate",
}

__all__ = [
    "Bell",
    "FallingGaussian",
    "FallingRamp",
    "FmlError",
    "FmlWarning",
    "Gaussian",
    "Input",
    "Linear",
    "Output",
    "PiCurve",
    "PointSet",
    "Rectangle",
    "RisingGaussian",
    "RisingRamp",
    "SCurve",
    "Sigmoid",
    "Singleton",
    "System",
    "Trapezoid",
    "Triangle",
    "TskOutput",
    "TsukamotoOutput",
    "ZCurve",
    "approximate",
    "build",
    "diff",
    "from_arrays",
    "learn",
    "load",
    "plot_history",
    "rule_table",
    "to_arrays",
    "validate",
]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("fmltool")
    if name not in _LAZY:
        raise AttributeError(f"module 'fmltool' has no attribute {name!r}")
    module, attribute = _LAZY[name].rsplit(".", 1)
    return getattr(import_module(f"fmltool.{module}"), attribute)


def __dir__() -> list[str]:
    return __all__
