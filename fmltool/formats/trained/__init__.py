"""Trained Gaussian TSK models as arrays: our own, MBGD_RDA's and PyTSK's."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any, Literal

from numpy.typing import NDArray

from fmltool.errors import ConversionError
from fmltool.formats.registry import BY_SUFFIX, Format
from fmltool.model import Diagnostic, FuzzySystem, Severity
from fmltool.model.diagnostics import raise_errors, warn_once
from fmltool.model.faults import find_faults

_KINDS = {"npz": BY_SUFFIX[".npz"], "mat": BY_SUFFIX[".mat"], "pytsk": BY_SUFFIX[".pt"]}


def from_arrays(arrays: Mapping[str, Any], **options: Any) -> FuzzySystem:
    """A system from arrays or tensors, whose keys tell their kind. Options are those of `load`."""
    kind = _KINDS[_kind_of(arrays)]
    kind.check_options("read", options)
    imported = _module(kind).from_arrays(arrays, **options)
    warn_once([Diagnostic(Severity.NOTE, note, note) for note in imported.notes], None)
    system: FuzzySystem = imported.system
    return system


def to_arrays(
    system: FuzzySystem, kind: Literal["npz", "mat", "pytsk"] = "npz", **options: Any
) -> dict[str, NDArray[Any]]:
    """The NumPy arrays that a file of this kind would hold. Options are those of `save`."""
    if kind not in _KINDS:
        raise ConversionError(f"kind must be one of {', '.join(_KINDS)}, not {kind!r}")
    _KINDS[kind].check_options("write", options)
    raise_errors(find_faults(system), system.file)
    arrays: dict[str, NDArray[Any]] = _module(_KINDS[kind]).to_arrays(system, **options)
    return arrays


def _kind_of(arrays: Mapping[str, Any]) -> str:
    if not hasattr(arrays, "keys"):
        raise ConversionError(
            f"a trained model must be a mapping of names to arrays, not {type(arrays).__name__}",
            hint="for a PyTorch module, pass its state_dict()",
        )
    if any("." in str(key) or str(key).endswith("state_dict") for key in arrays):
        return "pytsk"
    return "mat" if {"C", "Sigma", "W"} & set(arrays) else "npz"


def _module(kind: Format) -> Any:
    return import_module(kind.module)
