"""Membership functions: alone, over those of an original, or with one inference marked."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from fmltool.common.arrays import Floats
from fmltool.common.text import counted, number, percent, shortened
from fmltool.engine import Engine, memberships
from fmltool.errors import ModelError
from fmltool.model import AxisVariable, FuzzySystem, FuzzyVariable, Output, TskVariable, classes_of
from fmltool.views import curves
from fmltool.views.curves import HUGE, PALETTE
from fmltool.views.explanation import Explanation, FiredRule, explain, strength_text
from fmltool.views.formatting import (
    MOST_CLAUSES,
    categories_of,
    display_width,
    has_base_rules,
    input_text,
    method_of,
    sentence,
    title_of,
    unit_of,
    unused_names,
)
from fmltool.views.plots import figures
from fmltool.views.plots.figures import INK, PANEL_HEIGHT, PANEL_WIDTH, axis_label, colour

_MOST_PANELS = 16
_LONGEST_NAME = 26
_LETTERS_ACROSS = 58  # how many letters of a term's name span a panel
_NAME_ROWS = 6
_ROW_HEIGHT = 0.08  # of a panel's height
_ORIGINAL_DASHES = (0, (3, 2))
_MOST_INPUTS, _MOST_OUTPUTS, _MOST_FIRINGS = 6, 4, 6
_LABELS_HEIGHT = 0.5  # inches
_OUTPUT_HEIGHT = 2.9  # inches
_LETTERS_AN_INCH = 15
_LINES_A_PANEL = 14
_LEAST_DRAWN = 0.002


def plot_terms(
    system: FuzzySystem, original: FuzzySystem | None, only: Sequence[str], ax: Any
) -> Figure:
    variables = figures.first_few(curves.axis_variables(system, only), _MOST_PANELS, "variable")
    if not variables:
        hint = "plot its surface"
        raise ModelError("has no membership functions to draw", file=system.file, hint=hint)

    def draw(panel: Axes, variable: AxisVariable) -> None:
        before = original.by_name.get(variable.name) if original else None
        if isinstance(before, AxisVariable) and not categories_of(variable):
            _draw_terms(panel, system, variable, *curves.visible_range(before))
            _draw_original(panel, before, variable)
        else:
            _draw_terms(panel, system, variable)

    if ax is not None:
        return figures.draw_on(ax, variables, draw)
    rows, columns = figures.grid_shape(len(variables))
    height = PANEL_HEIGHT + _LABELS_HEIGHT * any(map(categories_of, variables))
    with figures.drawing(columns * PANEL_WIDTH, rows * height + 0.4) as figure:
        figure.suptitle(shortened(title_of(system), 40 * columns))
        figures.draw_grid(figure, variables, draw)
        if original:
            keys = [Line2D([], [], color=INK, lw=1, ls=_ORIGINAL_DASHES), Line2D([], [], color=INK)]
            figure.legend(keys, ["original", "tuned"], loc="outside lower center", ncols=2)
    return figure


def _draw_terms(
    panel: Axes, system: FuzzySystem, variable: AxisVariable, *including: float, thin: bool = False
) -> None:
    """Draw the variable's curves with their names, on an axis that includes some more values."""
    if categories_of(variable):
        _draw_bars(panel, variable)
        return
    xs, degrees = curves.term_curves(variable)
    ends = [xs[0], xs[-1], *(x for x in including if abs(x) < HUGE)]
    panel.set_xlim(min(ends), max(ends))
    width = 0.8 if thin or len(degrees) > 2 * len(PALETTE) else None
    for index, (term, curve) in enumerate(zip(variable.terms, degrees, strict=True)):
        panel.plot(xs, _without_zeros(curve), color=colour(index), lw=width, clip_on=False)
        if term.is_singleton and curve.any():
            panel.plot(curves.peak(xs, curve), 1, "o", color=colour(index), ms=4, clip_on=False)
    role = "output " if variable.name in system.output_names else ""
    label = role + axis_label(system, variable.name)
    named_rows = _name_curves(panel, variable, [curves.peak(xs, curve) for curve in degrees])
    if not named_rows:
        label += f", {counted(len(degrees), 'term')}"
    top = 1.04 / (1 - named_rows * _ROW_HEIGHT)
    panel.set(ylim=(0, top), yticks=(0, 0.5, 1), xlabel=label, ylabel="degree")
    panel.spines["left"].set_bounds(0, 1)
    panel.locator_params(axis="x", nbins=6)
    if classes_of(variable):
        panel.set_xticks(())  # the positions of classes mean nothing


def _draw_bars(panel: Axes, variable: AxisVariable) -> None:
    """A row for each term of a category, with a bar as high as each label's degree."""
    codes, count = curves.category_axis(variable), len(variable.terms)
    for index, degrees in enumerate(memberships(variable, codes)):
        floor, name = count - 1 - index, shortened(variable.terms[index].name, _LETTERS_ACROSS)
        panel.bar(codes, 0.55 * degrees, bottom=floor, color=colour(index))
        panel.axhline(floor, color=colour(index), lw=0.5)
        panel.text(codes[0] - 0.4, floor + 0.6, name, size=8, va="bottom", in_layout=False)
    figures.label_ticks(panel.xaxis, codes, [input_text(variable, code) for code in codes])
    panel.set(xlim=(codes[0] - 0.5, codes[-1] + 0.5), ylim=(0, max(count, 1)), yticks=())
    panel.set_xlabel(shortened(variable.name, 40))
    panel.spines["left"].set_visible(False)


def _without_zeros(curve: Floats) -> Floats:
    """The curve without its parts at 0, which would only hide those of the others."""
    return np.where(np.convolve(curve > 0, (1, 1, 1), "same") > 0, curve, np.nan)


def _draw_original(panel: Axes, before: AxisVariable, after: AxisVariable) -> None:
    xs, degrees = curves.term_curves(before)
    for term, curve in zip(before.terms, degrees, strict=True):
        shade = colour(after.term_index[term.name]) if term.name in after.term_index else INK
        panel.plot(xs, _without_zeros(curve), color=shade, lw=1, ls=_ORIGINAL_DASHES)


def _name_curves(panel: Axes, variable: AxisVariable, peaks: Sequence[float]) -> int:
    """Write each name above its curve's peak, if all fit. Return the rows that this took."""
    classes = classes_of(variable)
    words, prefix = list(variable.term_index), f"{variable.name}_"
    if all(word.startswith(prefix) for word in words):  # it only repeats the label of the axis
        words = [word.removeprefix(prefix) for word in words]
    names = [shortened(name, _LONGEST_NAME) for name in (classes.labels if classes else words)]
    left, right = panel.get_xlim()
    shares = [(x - left) / (right - left) for x in peaks]
    places = _places(shares, [(display_width(name) + 1) / _LETTERS_ACROSS for name in names])
    rows = max((row + 1 for _, row in places.values()), default=0)
    for index, (middle, row) in places.items():
        darker = to_hex(0.8 * to_rgba_array(colour(index))[0, :3])  # legible as thin text
        place = middle, 1 - (rows - row) * _ROW_HEIGHT
        panel.text(*place, names[index], c=darker, size=8, ha="center", transform=panel.transAxes)
    return rows


def _places(peaks: Sequence[float], widths: Sequence[float]) -> dict[int, tuple[float, int]]:
    """For each name its middle and the lowest row with room; nothing if a name finds none."""
    row_ends = [0.0] * _NAME_ROWS
    places = {}
    for index in sorted(range(len(peaks)), key=peaks.__getitem__):
        left = min(max(peaks[index] - widths[index] / 2, 0), 1 - widths[index])
        row = next((row for row, end in enumerate(row_ends) if end <= left), None)
        if row is None:
            return {}
        row_ends[row] = left + widths[index]
        places[index] = left + widths[index] / 2, row
    return places


def plot_inference(
    engine: Engine, values: Mapping[str, Any], only: Sequence[str], ax: Any
) -> Figure:
    system = engine.system
    explanation = explain(engine, values)
    read = [system.by_name[name] for name in explanation.values if name not in engine.outputs]
    inputs = {variable.name: variable for variable in read if isinstance(variable, AxisVariable)}
    curves.check_names(only, [*inputs, *engine.outputs], "a variable")

    def draw(panel: Axes, variable: Any) -> None:
        if variable.name in inputs:
            _draw_input(panel, explanation, variable)
        else:
            _draw_output(panel, engine, explanation, variable)

    if ax is not None:
        return figures.draw_on(ax, [system.by_name[n] for n in only or engine.outputs], draw)
    unused = unused_names(system)
    names = [name for name in only if name in inputs] or [n for n in inputs if n not in unused]
    chosen_outputs = [output for output in system.outputs if output.name in only] or system.outputs
    variables = figures.first_few([inputs[name] for name in names], _MOST_INPUTS, "input")
    outputs = figures.first_few(chosen_outputs, _MOST_OUTPUTS, "output")

    rows, columns = figures.grid_shape(len(variables))
    width = max(columns, 2) * PANEL_WIDTH
    heights = [max(rows * PANEL_HEIGHT, 0.01), len(outputs) * _OUTPUT_HEIGHT]
    with figures.drawing(width, sum(heights)) as figure:
        upper, lower = figure.subfigures(2, squeeze=False, height_ratios=heights).flat
        figures.draw_grid(upper, variables, draw)
        widths = width - PANEL_WIDTH, PANEL_WIDTH
        letters = int(widths[0] * _LETTERS_AN_INCH) - 8
        pairs = lower.subplots(len(outputs), 2, squeeze=False, width_ratios=widths)
        for (rule_panel, output_panel), output in zip(pairs, outputs, strict=True):
            if explanation.firings[output.name]:
                _draw_firings(rule_panel, explanation, output, letters)
            else:
                _draw_reasons(rule_panel, explanation.why_unfired(output.name), letters)
            _draw_output(output_panel, engine, explanation, output)
    return figure


def _draw_input(panel: Axes, explanation: Explanation, variable: AxisVariable) -> None:
    value = explanation.values[variable.name]
    _draw_terms(panel, explanation.system, variable, value)
    if categories_of(variable):
        panel.axvspan(value - 0.5, value + 0.5, color=INK, alpha=0.12, lw=0)
    else:
        _mark(panel, value)
        for index, degree in enumerate(explanation.degrees[variable.name].values()):
            if degree > _LEAST_DRAWN and abs(value) < HUGE:
                panel.plot(value, degree, "o", color=colour(index), mec="white", clip_on=False)
    unit = shortened(unit_of(variable), 15)
    if variable.name in explanation.blanks and not categories_of(variable):
        unit = f"and counts as {number(value)} {unit}"
    assignment = shortened(explanation.assignment(variable.name), 52)
    panel.set_xlabel(f"{assignment} {unit}".rstrip(), size=10)


def _mark(panel: Axes, value: float) -> None:
    if abs(value) > HUGE:
        return
    top = min(1, panel.get_ylim()[1])
    panel.plot([value, value], [0, top], "--^", color=INK, lw=1.2, markevery=[0], clip_on=False)


def _draw_reasons(panel: Axes, reasons: Sequence[str], letters: int) -> None:
    lines = [textwrap.fill(reason, letters, max_lines=4) for reason in reasons[:4]]
    panel.text(0, 0.95, "\n".join(lines), size=8, va="top", in_layout=False, linespacing=1.5)
    panel.set_title("No rule fires", loc="left")
    panel.set_axis_off()


def _draw_firings(panel: Axes, explanation: Explanation, output: Output, letters: int) -> None:
    firings = explanation.firings[output.name]
    shown = firings[:_MOST_FIRINGS]
    rows = max(len(shown), 3)
    # Where only their ratios count, strengths can be too small to see.
    by_share = isinstance(output, TskVariable) or bool(classes_of(output))
    by_share |= has_base_rules(explanation.system)
    for row, firing in enumerate(shown):
        length = firing.share if by_share else firing.strength
        panel.barh(row + 0.5, length, 0.88, color=_colour_of(output, firing), alpha=0.35)
        text = _fitted(explanation.system, firing, letters, _LINES_A_PANEL // rows)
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


def _fitted(system: FuzzySystem, firing: FiredRule, letters: int, lines: int) -> str:
    """The rule within so many lines. Conditions go first, so that the conclusion stays."""
    for clauses in range(MOST_CLAUSES, 0, -1):
        text = f"{firing.label}: {sentence(system, firing.rule, clauses)}"
        width = letters * len(text) // display_width(text)
        if len(textwrap.wrap(text, width)) <= lines:
            break
    return textwrap.fill(text, width, max_lines=lines, placeholder=" …")


def _draw_output(panel: Axes, engine: Engine, explanation: Explanation, output: Output) -> None:
    firings, answer = explanation.firings[output.name], explanation.answer(output.name)
    if (classes := classes_of(output)) and classes.gain:
        scores = [*explanation.scores[output.name].values()]
        places = np.arange(float(len(scores)))
        bars = panel.bar(places, scores, color=[*map(colour, range(len(scores)))])
        panel.bar_label(bars, [percent(x) if x >= 0.01 else "" for x in scores], size=8)
        figures.label_ticks(panel.xaxis, places, classes.labels)
        panel.set(ylim=(0, 1.1), ylabel="probability", title=shortened(answer, 45))
        return
    answers = [] if classes_of(output) else [explanation.outputs[output.name]]
    least = _LEAST_DRAWN * firings[0].share if firings else 0
    drawn = [each for each in firings if each.share > least and abs(each.proposal or 0) < HUGE]
    proposals = [firing.proposal for firing in drawn if firing.proposal is not None]
    if isinstance(output, AxisVariable):
        _draw_terms(panel, engine.system, output, *answers, *proposals, thin=True)
    else:
        label = f"value of each rule for {axis_label(engine.system, output.name)}"
        top = 1.1 * firings[0].share if firings else 1
        panel.set(xlabel=label, ylabel="share", ylim=(0, top))
    if isinstance(output, FuzzyVariable):
        _draw_output_set(panel, engine, engine.rows_of(explanation.inputs), output)
    else:
        # A Tsukamoto firing then lies on its curve.
        heights = [f.strength if isinstance(output, AxisVariable) else f.share for f in drawn]
        colours = [_colour_of(output, firing) for firing in drawn]
        panel.vlines(proposals, 0, heights, colors=colours, lw=2, clip_on=False)
        panel.scatter(proposals, heights, c=colours, clip_on=False, zorder=3)
    for value in answers:
        _mark(panel, value)
    method = method_of(output) if firings else "no rule fires"
    panel.set_title(f"{shortened(answer, 32)} ({method})")


def _draw_output_set(panel: Axes, engine: Engine, rows: Floats, output: FuzzyVariable) -> None:
    ys, total, parts = curves.output_curves(engine, rows, output)
    for term, part in parts:
        panel.fill_between(ys, part, color=colour(term), alpha=0.35, lw=0)
    panel.plot(ys, total, color=INK, lw=1.8, clip_on=False)
    panel.scatter(*curves.singleton_tops(output, ys, total).T, color=INK, clip_on=False, zorder=3)
    panel.set_ylim(top=max(panel.get_ylim()[1], np.nan_to_num(total).max() * 1.04))
    if output.classes:
        panel.set_ylabel("score")


def _colour_of(output: Output, firing: FiredRule) -> str:
    return colour(output.term_index[firing.conclusion.term])
