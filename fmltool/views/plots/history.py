"""How the error fell while a system was learned."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

from fmltool.common.files import PathLike
from fmltool.common.text import number
from fmltool.learning.task import Generation
from fmltool.views.plots.figures import colour, drawing, save_figure

_LOG_SCALE_RATIO = 10


def plot_history(history: Sequence[Generation], measure: str = "error") -> Figure:
    """The best error of each generation, with the mean and the worst if there is a population."""
    table = [(step.generation, step.best, step.mean, step.worst) for step in history]
    steps, best, mean, worst = np.ma.masked_invalid(np.reshape(table, (-1, 4))).T
    population = any(step.best != step.worst for step in history)
    with drawing(6, 3.4) as figure:
        panel = figure.subplots()
        if population:
            panel.plot(steps, worst, color=colour(6), lw=1, ls=":", label="worst")
            panel.plot(steps, mean, color=colour(1), ls="--", label="mean")
        panel.plot(
            steps,
            best,
            color=colour(0),
            marker="o",
            markevery=[-1] if table else None,
            label="best",
        )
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


def save_history(history: Sequence[Generation], path: PathLike, measure: str = "error") -> None:
    save_figure(plot_history(history, measure), path)
