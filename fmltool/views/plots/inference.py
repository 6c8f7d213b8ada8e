"""One inference: where the inputs fall, the rules that fire, and how each output comes about."""

import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fmltool.common.text import counted, number, percent, shortened
from fmltool.engine import Engine
from fmltool.model import AxisVariable, FuzzyVariable, Output, TskVariable, classes_of
from fmltool.views import phrases
from fmltool.views.curves import ENDLESS, check_names, output_curves, singleton_tops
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
from fmltool.views.terminal import display_width

_MOST_INPUTS, _MOST_OUTPUTS, _MOST_FIRINGS = 6, 4, 6
_OUTPUT_HEIGHT = 2.9  # inches
_LETTERS_AN_INCH = 15
_LINES_A_PANEL = 14
_FAINTEST = 0.002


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
    heights = [max(rows * PANEL_HEIGHT, 0.01), len(outputs) * _OUTPUT_HEIGHT]
    with drawing(width, sum(heights)) as figure:
        upper, lower = figure.subfigures(2, squeeze=False, height_ratios=heights).flat
        if variables:
            for panel, variable in zip(add_panels(upper, len(variables)), variables, strict=True):
                _draw_input(panel, explanation, variable)
        pairs = lower.subplots(
            len(outputs), 2, squeeze=False, width_ratios=(width - PANEL_WIDTH, PANEL_WIDTH)
        )
        for (rule_panel, output_panel), output in zip(pairs, outputs, strict=True):
            letters = int((width - PANEL_WIDTH) * _LETTERS_AN_INCH)
            if explanation.firings[output.name]:
                _draw_firings(rule_panel, explanation, output, letters)
            else:
                _draw_silence(rule_panel, explanation.silence(output.name), letters)
            _draw_output(output_panel, engine, explanation, output)
    return figure


def _draw_input(panel: Axes, explanation: Explanation, variable: AxisVariable) -> None:
    value = explanation.values[variable.name]
    draw_terms(panel, explanation.system, variable, including=[value])
    _mark(panel, value)
    for index, degree in enumerate(explanation.degrees[variable.name].values()):
        if degree > _FAINTEST and abs(value) < ENDLESS:
            panel.plot(value, degree, "o", color=colour(index), mec="white", clip_on=False)
    unit = shortened(phrases.unit_of(variable), 15)
    panel.set_xlabel(f"{shortened(variable.name, 30)} = {number(value)} {unit}".rstrip(), size=10)


def _mark(panel: Axes, value: float) -> None:
    if abs(value) > ENDLESS:
        return
    top = min(1, panel.get_ylim()[1])
    panel.plot([value, value], [0, top], "--^", color=INK, lw=1.2, markevery=[0], clip_on=False)


def _draw_silence(panel: Axes, reasons: Sequence[str], letters: int) -> None:
    lines = [textwrap.fill(reason, letters - 8, max_lines=4) for reason in reasons[:4]]
    panel.text(0, 0.95, "\n".join(lines), size=8, va="top", in_layout=False, linespacing=1.5)
    panel.set_title("No rule fires", loc="left")
    panel.set_axis_off()


def _draw_firings(panel: Axes, explanation: Explanation, output: Output, letters: int) -> None:
    firings = explanation.firings[output.name]
    shown = firings[:_MOST_FIRINGS]
    rows = max(len(shown), 3)
    # Where only their ratios count, strengths can be too small to see.
    by_share = isinstance(output, TskVariable) or bool(classes_of(output))
    for row, firing in enumerate(shown):
        length = firing.share if by_share else firing.strength
        panel.barh(row + 0.5, length, 0.88, color=_colour_of(output, firing), alpha=0.35)
        text = _fitted(firing, letters - 8, _LINES_A_PANEL // rows)
        panel.text(0.01, row + 0.5, text, size=7.5, va="center", in_layout=False)
    title = f"{counted(explanation.rule_count(output.name), 'rule')} fired"
    if len(shown) < len(firings):
        title += f"; these have {percent(sum(firing.share for firing in shown))} of the strength"
    panel.set_title(title, loc="left")
    sizes = [percent(firing.share) if by_share else strength_text(firing) for firing in shown]
    panel.set_yticks(np.arange(len(shown)) + 0.5, sizes)
    panel.tick_params(axis="y", length=0)
    panel.set(xlim=(0, 1), ylim=(rows, 0), xlabel="share" if by_share else "strength")
    panel.spines["left"].set_visible(False)


def _fitted(firing: Firing, letters: int, lines: int) -> str:
    """The rule within so many lines. Conditions go first, so that the conclusion stays."""
    for clauses in range(phrases.MOST_CLAUSES, 0, -1):
        text = f"{firing.label}: {phrases.sentence(firing.rule, clauses)}"
        width = letters * len(text) // display_width(text)
        if len(textwrap.wrap(text, width)) <= lines:
            break
    return textwrap.fill(text, width, max_lines=lines, placeholder=" …")


def _draw_output(panel: Axes, engine: Engine, explanation: Explanation, output: Output) -> None:
    firings = explanation.firings[output.name]
    answers = [] if classes_of(output) else [explanation.outputs[output.name]]
    weighty = [
        firing
        for firing in firings
        if firing.share > _FAINTEST * firings[0].share and abs(firing.proposal or 0) < ENDLESS
    ]
    proposals = [firing.proposal for firing in weighty if firing.proposal is not None]
    if isinstance(output, AxisVariable):
        draw_terms(panel, engine.system, output, including=answers + proposals, faint=True)
    else:
        label = f"value of each rule for {phrases.with_unit(engine.system, output.name)}"
        top = 1.1 * firings[0].share if firings else 1
        panel.set(xlabel=shortened(label, 55), ylabel="share", ylim=(0, top))
    if isinstance(output, FuzzyVariable):
        _draw_output_set(panel, engine, explanation, output)
    else:
        # A Tsukamoto firing then lies on its curve.
        heights = [f.strength if isinstance(output, AxisVariable) else f.share for f in weighty]
        colours = [_colour_of(output, firing) for firing in weighty]
        panel.vlines(proposals, 0, heights, colors=colours, lw=2, clip_on=False)
        panel.scatter(proposals, heights, c=colours, clip_on=False, zorder=3)
    for answer in answers:
        _mark(panel, answer)
    method = phrases.method_of(output) if firings else "no rule fires"
    panel.set_title(f"{shortened(explanation.answer(output.name), 32)} ({method})")


def _draw_output_set(
    panel: Axes, engine: Engine, explanation: Explanation, output: FuzzyVariable
) -> None:
    ys, total, parts = output_curves(engine, engine.rows_of(explanation.inputs), output)
    for term, part in parts:
        panel.fill_between(ys, part, color=colour(term), alpha=0.35, lw=0)
    panel.plot(ys, total, color=INK, lw=1.8, clip_on=False)
    panel.scatter(*singleton_tops(output, ys, total).T, color=INK, clip_on=False, zorder=3)
    panel.set_ylim(top=max(panel.get_ylim()[1], np.nan_to_num(total).max() * 1.04))
    if output.classes:
        panel.set_ylabel("score")


def _colour_of(output: Output, firing: Firing) -> str:
    return colour(output.term_index[firing.conclusion.term])
