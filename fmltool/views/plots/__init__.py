"""Pictures of a system, as Matplotlib figures."""

from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure

from fmltool.engine import Engine
from fmltool.errors import InputError
from fmltool.model import FuzzySystem
from fmltool.views.plots.figures import save_figure
from fmltool.views.plots.history import plot_history, save_history
from fmltool.views.plots.inference import plot_inference
from fmltool.views.plots.surface import plot_surface
from fmltool.views.plots.terms import plot_terms

__all__ = ["plot", "plot_history", "save_figure", "save_history"]


def plot(
    system: FuzzySystem,
    values: Mapping[str, float] | None = None,
    *,
    surface: Sequence[str] = (),
    original: FuzzySystem | None = None,
    only: Sequence[str] = (),
) -> Figure:
    """Draw the terms; with `values`, one inference; with `surface`, the outputs over inputs.

    `surface` names one or two inputs, and `values` then holds the others. `original` is a system
    to lay under this one, and `only` names the variables to draw.
    """
    surface, only = _names(surface), _names(only)
    if surface:
        return plot_surface(system, surface, values or {}, original, only)
    if not values:
        return plot_terms(system, original, only)
    if original:
        hint = "leave out the input values, or name the inputs of a surface"
        raise InputError("an original can be laid under terms or a surface only", hint=hint)
    return plot_inference(Engine(system), values, only)


def _names(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))
