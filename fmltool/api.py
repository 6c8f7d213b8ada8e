"""The functions of the top level that hand out systems."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from fmltool.common.files import PathLike
from fmltool.model import FuzzySystem
from fmltool.system import System

if TYPE_CHECKING:
    from fmltool.learning.result import Result
    from fmltool.learning.tsk.approximation import Approximation


def load(path: PathLike, **options: Any) -> System:
    """Read a system from any format that `fmltool convert` reads.

    For FML, `shapes` ("jfml" or "classic") and `tsk_constant` ("first" or "last") settle what the
    file leaves open.
    """
    from fmltool import formats

    return System.of(formats.load(path, **options))


def learn(
    table: Any = None,
    *,
    system: FuzzySystem | None = None,
    loss: Callable[[System], float] | None = None,
    **options: Any,
) -> "Result":
    """Learn a system from a table, or tune `system` on a table or on a `loss`.

    The keywords are the options of `fmltool learn`, such as `method`, `target` and `seed`.
    """
    from fmltool import learning

    if callable(loss):
        loss = partial(_on_system, loss)
    result = learning.learn(table, system=system, loss=loss, **options)
    return replace(result, system=System.of(result.system))


def _on_system(loss: Callable[[System], float], model: FuzzySystem) -> float:
    return loss(System.of(model))


def from_arrays(arrays: Mapping[str, Any], **options: Any) -> System:
    """A system from a trained TSK model: our own arrays, MBGD-RDA's or a PyTSK `state_dict`."""
    from fmltool.formats import trained

    return System.of(trained.from_arrays(arrays, **options))


def approximate(system: FuzzySystem, **options: Any) -> "Approximation":
    """Fit a Gaussian TSK system to any other, and measure the error on fresh points."""
    from fmltool.learning.tsk import approximation

    fitted = approximation.approximate(system, **options)
    return replace(fitted, system=System.of(fitted.system))
