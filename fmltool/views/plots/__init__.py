"""Pictures of a system and of its training, as Matplotlib figures."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

from fmltool.common.files import PathLike
from fmltool.common.text import number
from fmltool.engine import Engine
from fmltool.errors import InputError
from fmltool.learning.task import Generation
from fmltool.model import FuzzySystem
from fmltool.views.plots.figures import colour, drawing, save_figure, showable
from fmltool.views.plots.memberships import plot_inference, plot_terms
from fmltool.views.plots.surface import plot_surface

__all__ = ["plot", "plot_history", "save_figure", "save_history"]
_LOG_SCALE_RATIO = 10


def plot(
    system: FuzzySystem,
    values: Mapping[str, Any] | None = None,
    *,
    surface: Sequence[str] = (),
    original: FuzzySystem | None = None,
    only: Sequence[str] = (),
    ax: Any = None,
    pyplot: bool = True,
) -> Figure:
    """Draw the terms; with `values`, one inference; with `surface`, the outputs over inputs.

    `surface` names one or two inputs, and `values` then holds the others. `original` is a system
    to lay under this one, and `only` names the variables to draw. `ax` is Matplotlib axes to
    draw on, or a list with axes for each variable. A figure that is only saved needs no `pyplot`.
    """
    surface, only = ([x] if isinstance(x, str) else [*dict.fromkeys(x)] for x in (surface, only))
    if surface:
        figure = plot_surface(system, surface, values or {}, original, only, ax)
    elif not values:
        figure = plot_terms(system, original, only, ax)
    elif original:
        hint = "leave out the input values, or name the inputs of a surface"
        raise InputError("an original can be laid under terms or a surface only", hint=hint)
    else:
        figure = plot_inference(Engine(system), values, only, ax)
    return showable(figure) if pyplot and ax is None else figure


def plot_history(
    history: Sequence[Generation], measure: str = "error", *, ax: Any = None
) -> Figure:
    """Draw the best error of each generation, with the mean and the worst of a population.

    `history` is that of a result of `learn`, and `measure` labels the vertical axis.

        result = fmltool.learn("tipper.csv")
        fmltool.plot_history(result.history, "RMSE").savefig("history.png")
    """
    figure = _history_figure(history, measure, ax)
    return showable(figure) if ax is None else figure


def save_history(history: Sequence[Generation], path: PathLike, measure: str = "error") -> None:
    save_figure(_history_figure(history, measure), path)


def _history_figure(history: Sequence[Generation], measure: str, ax: Any = None) -> Figure:
    table = [(step.generation, step.best, step.mean, step.worst) for step in history]
    steps, best, mean, worst = np.ma.masked_invalid(np.reshape(table, (-1, 4))).T
    population = any(step.best != step.worst for step in history)
    figure: Figure
    with nullcontext(ax.figure) if ax else drawing(6, 3.4) as figure:
        panel = ax or figure.subplots()
        if population:
            panel.plot(steps, worst, color=colour(6), lw=1, ls=":", label="worst")
            panel.plot(steps, mean, color=colour(1), ls="--", label="mean")
        last_only = [-1] if table else None
        panel.plot(steps, best, "o-", color=colour(0), markevery=last_only, label="best")
        if population:
            panel.legend()
        if table and 0 < best.min() * _LOG_SCALE_RATIO < worst.max():
            panel.set_yscale("log")
            few_decades = worst.max() < 1000 * best.min()
            panel.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if few_decades else (1,)))
            panel.yaxis.set_major_formatter(lambda value, _: number(value, 3))
            panel.yaxis.set_minor_formatter("")
        panel.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
        panel.set(xlabel="generation" if population else "step", ylabel=measure)
        if history:
            first, last = (number(step.best, 4) for step in (history[0], history[-1]))
            panel.set_title(f"{measure}: {first} at the start, {last} at the end")
    return figure
