"""One inference: where the inputs fall, the rules that fire, and how each output comes about."""

import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fmltool.engine import Engine
from fmltool.model import AxisVariable, FuzzyVariable, Output
from fmltool.views import phrases
from fmltool.views.curves import check_names, sample_axis
from fmltool.views.explanation import Explanation, Firing, explain, strength_text
from fmltool.views.plots.figures import (
    INK,
    PANEL_HEIGHT,
    PANEL_WIDTH,
    add_panels,
    colour,
    drawing,
    first_few,
    grid_shape,
)
from fmltool.views.plots.terms import draw_terms
from fmltool.views.wording import counted, number, percent, shortened

_MOST_INPUTS, _MOST_OUTPUTS, _MOST_FIRINGS = 6, 4, 6
_OUTPUT_HEIGHT = 2.9  # inches
_LETTERS_AN_INCH = 16


def plot_inference(engine: Engine, values: Mapping[str, float], only: Sequence[str]) -> Figure:
    system = engine.system
    explanation = explain(engine, values)
    read = [system.by_name[name] for name in explanation.values if name not in engine.outputs]
    inputs = {variable.name: variable for variable in read if isinstance(variable, AxisVariable)}
    check_names(only, [*inputs, *engine.outputs], "a variable")
    chosen_inputs = [inputs[name] for name in only if name in inputs] or list(inputs.values())
    chosen_outputs = [output for output in system.outputs if output.name in only] or system.outputs
    variables = first_few(chosen_inputs, _MOST_INPUTS, "input")
    outputs = first_few(chosen_outputs, _MOST_OUTPUTS, "output")

    rows, columns = grid_shape(len(variables))
    width = max(columns, 2) * PANEL_WIDTH
    heights = [max(rows * (PANEL_HEIGHT + 0.2), 0.01), len(outputs) * _OUTPUT_HEIGHT]
    with drawing(width, sum(heights)) as figure:
        upper, lower = np.ravel(figure.subfigures(2, height_ratios=heights))
        if variables:
            for panel, variable in zip(add_panels(upper, len(variables)), variables, strict=True):
                _draw_input(panel, explanation, variable)
        pairs = lower.subplots(
            len(outputs), 2, squeeze=False, width_ratios=(width - PANEL_WIDTH, PANEL_WIDTH)
        )
        for (rule_panel, output_panel), output in zip(pairs, outputs, strict=True):
            letters = int((width - PANEL_WIDTH) * _LETTERS_AN_INCH)
            _draw_firings(rule_panel, explanation, output, letters)
            _draw_output(output_panel, engine, explanation, output)
    return figure


def _draw_input(panel: Axes, explanation: Explanation, variable: AxisVariable) -> None:
    value = explanation.values[variable.name]
    draw_terms(panel, explanation.system, variable)
    _mark(panel, value)
    for index, degree in enumerate(explanation.degrees[variable.name].values()):
        if degree > 0.005:
            panel.plot(value, degree, "o", color=colour(index), mec="white", clip_on=False)
    panel.set_title(f"{shortened(variable.name, 30)} = {number(value)}")


def _mark(panel: Axes, value: float) -> None:
    """A line at a value, which stays in view even outside the domain."""
    if np.isfinite(value):
        panel.plot([value, value], [0, 1], color=INK, lw=1.2, clip_on=False, zorder=2.5)
        left, right = panel.get_xlim()
        panel.set_xlim(min(left, value), max(right, value))


def _draw_firings(panel: Axes, explanation: Explanation, output: Output, letters: int) -> None:
    firings = explanation.firings[output.name]
    shown = firings[:_MOST_FIRINGS]
    panel.set(xlim=(0, 1), ylim=(_MOST_FIRINGS, 0), yticks=())
    panel.spines["left"].set_visible(False)
    if not firings:
        lines = [
            textwrap.fill(line, letters, max_lines=3) for line in explanation.silence(output.name)
        ]
        panel.text(0, 0.2, "\n".join(lines), size=8, va="top", in_layout=False, linespacing=1.5)
        panel.set_title("No rule fires", loc="left")
        panel.set_axis_off()
        return
    for row, firing in enumerate(shown):
        panel.barh(row + 0.5, firing.strength, 0.88, color=_colour_of(output, firing), alpha=0.35)
        text = f"{firing.label}: {phrases.sentence(firing.rule)}"
        wrapped = textwrap.fill(text, letters - 8, max_lines=2, placeholder=" …")
        panel.text(0.01, row + 0.5, wrapped, size=7, va="center", in_layout=False)
        panel.text(1, row + 0.5, strength_text(firing), size=8, ha="right", va="center")
    title = f"{counted(len(firings), 'rule')} fired"
    if len(shown) < len(firings):
        title += f"; these have {percent(sum(firing.share for firing in shown))} of the strength"
    panel.set_title(title, loc="left")
    panel.set_xlabel("strength")


def _draw_output(panel: Axes, engine: Engine, explanation: Explanation, output: Output) -> None:
    firings = explanation.firings[output.name]
    if isinstance(output, AxisVariable):
        draw_terms(panel, engine.system, output, faint=True)
    if isinstance(output, FuzzyVariable):
        _draw_output_set(panel, engine, explanation, output)
    else:
        _draw_proposals(panel, explanation, output)
    if not phrases.classes_of(output):
        _mark(panel, explanation.outputs[output.name])
    method = phrases.method_of(output) if firings else "no rule fires"
    panel.set_title(f"{shortened(explanation.answer(output.name), 32)} ({method})", weight="bold")


def _draw_output_set(
    panel: Axes, engine: Engine, explanation: Explanation, output: FuzzyVariable
) -> None:
    ys = sample_axis(output)
    sets = engine.output_set(engine.rows_of(explanation.inputs)[0], output.name, ys)
    for clause, part in sets.parts.items():
        panel.fill_between(ys, part, color=colour(output.term_index[clause.term]), alpha=0.35, lw=0)
    panel.plot(ys, sets.total, color=INK, lw=1.8)
    panel.set_ylim(top=max(panel.get_ylim()[1], np.nan_to_num(sets.total).max() * 1.04))


def _draw_proposals(panel: Axes, explanation: Explanation, output: Output) -> None:
    """Each firing as a stem at the value that it asks for."""
    firings = explanation.firings[output.name]
    weighty = [firing for firing in firings if firing.share >= firings[0].share / 1000]
    on_curves = isinstance(output, AxisVariable)
    places = np.array([firing.proposal for firing in weighty], dtype=float)
    heights = [firing.strength if on_curves else firing.share for firing in weighty]
    colours = [_colour_of(output, firing) for firing in weighty]
    panel.vlines(places, 0, heights, colors=colours, lw=2)
    panel.scatter(places, heights, c=colours, clip_on=False, zorder=3)
    if on_curves:
        left, right = panel.get_xlim()
        panel.set_xlim(places.min(initial=left), places.max(initial=right))
    else:
        label = f"value of each rule for {phrases.with_unit(explanation.system, output.name)}"
        panel.set(xlabel=shortened(label, 55), ylabel="share", ylim=(0, 1.04))


def _colour_of(output: Output, firing: Firing) -> str:
    return colour(output.term_index[firing.conclusion.term])
