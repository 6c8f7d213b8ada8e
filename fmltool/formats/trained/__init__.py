"""Trained Gaussian TSK models as arrays: our own, MBGD_RDA's and PyTSK's."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any, Literal

from numpy.typing import NDArray

from fmltool.errors import ConversionError, Diagnostic, Severity, raise_errors, warn_once
from fmltool.formats.registry import BY_SUFFIX, Imported
from fmltool.model import FuzzySystem
from fmltool.model.faults import find_faults

_KINDS = {"npz": BY_SUFFIX[".npz"], "mat": BY_SUFFIX[".mat"], "pytsk": BY_SUFFIX[".pt"]}


def from_arrays(arrays: Mapping[str, Any], **options: Any) -> FuzzySystem:
    """A system from arrays or tensors, whose keys tell their kind."""
    kind = _KINDS[_kind_of(arrays)]
    kind.check_options("read", options)
    imported: Imported = import_module(kind.module).read(arrays, **options)
    warn_once([Diagnostic(Severity.NOTE, note, note) for note in imported.notes], None)
    return imported.system


def to_arrays(
    system: FuzzySystem,
    kind: Literal["npz", "mat", "pytsk"] = "npz",
    *,
    htsk: bool | None = None,
    layout: Literal["grid", "scatter"] | None = None,
    epsilon: float | None = None,
) -> dict[str, NDArray[Any]]:
    """The NumPy arrays that a file of this kind would hold for a Gaussian TSK system.

    Only "pytsk" takes options: `htsk` (required) and `epsilon` are the antecedent's `high_dim`
    and `eps`, and `layout` overrides whether a full grid of rules is written as a grid.

    >>> import fmltool
    >>> system = fmltool.learn("samples/tipper.csv", method="tsk", rules=4).system
    >>> fmltool.to_arrays(system)["centers"].shape
    (4, 2)
    """
    if kind not in _KINDS:
        raise ConversionError(f"kind must be one of {', '.join(_KINDS)}, not {kind!r}")
    given = {"htsk": htsk, "layout": layout, "epsilon": epsilon}
    options = {name: value for name, value in given.items() if value is not None}
    _KINDS[kind].check_options("write", options)
    raise_errors(find_faults(system), system.file)
    arrays: dict[str, NDArray[Any]] = import_module(_KINDS[kind].module).to_arrays(
        system, **options
    )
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
