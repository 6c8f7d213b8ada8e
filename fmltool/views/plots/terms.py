"""The membership functions, alone or over those of an original."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from fmltool.common.arrays import Floats
from fmltool.common.text import counted, shortened
from fmltool.errors import ModelError
from fmltool.model import AxisVariable, FuzzySystem, Singleton, classes_of
from fmltool.views import phrases
from fmltool.views.curves import ENDLESS, PALETTE, check_names, summit, term_curves, visible_range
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
from fmltool.views.terminal import display_width

_MOST_PANELS = 16
_LONGEST_NAME = 26
_LETTERS_ACROSS = 58  # how many letters of a term's name span a panel
_NAME_ROWS = 6
_ROW_HEIGHT = 0.08  # of a panel's height
_ORIGINAL_DASHES = (0, (3, 2))


def plot_terms(system: FuzzySystem, original: FuzzySystem | None, only: Sequence[str]) -> Figure:
    drawable = {v.name: v for v in system.variables if isinstance(v, AxisVariable)}
    check_names(only, list(drawable), "a variable with membership functions")
    variables = [
        drawable[name] for name in first_few(only or list(drawable), _MOST_PANELS, "variable")
    ]
    if not variables:
        hint = "plot its surface"
        raise ModelError("has no membership functions to draw", file=system.file, hint=hint)
    rows, columns = grid_shape(len(variables))
    with drawing(columns * PANEL_WIDTH, rows * PANEL_HEIGHT + 0.4) as figure:
        figure.suptitle(shortened(phrases.title_of(system), 40 * columns))
        for panel, variable in zip(add_panels(figure, len(variables)), variables, strict=True):
            before = original.by_name.get(variable.name) if original else None
            if isinstance(before, AxisVariable):
                draw_terms(panel, system, variable, including=visible_range(before))
                _draw_original(panel, before, variable)
            else:
                draw_terms(panel, system, variable)
        if original:
            keys = [Line2D([], [], color=INK, lw=1, ls=_ORIGINAL_DASHES), Line2D([], [], color=INK)]
            figure.legend(keys, ["original", "tuned"], loc="outside lower center", ncols=2)
    return figure


def draw_terms(
    panel: Axes,
    system: FuzzySystem,
    variable: AxisVariable,
    *,
    including: Sequence[float] = (),
    faint: bool = False,
) -> None:
    """Draw the variable's curves with their names, on an axis that includes some more values."""
    xs, degrees = term_curves(variable)
    ends = [xs[0], xs[-1], *(x for x in including if abs(x) < ENDLESS)]
    panel.set_xlim(min(ends), max(ends))
    width = 0.8 if faint or len(degrees) > 2 * len(PALETTE) else None
    for index, (term, curve) in enumerate(zip(variable.terms, degrees, strict=True)):
        draw = partial(panel.plot, color=colour(index), lw=width, clip_on=False)
        draw(xs, _lifted(curve))
        if isinstance(term.shape, Singleton) and xs[0] <= term.shape.position <= xs[-1]:
            draw(term.shape.position, float(not term.complement), "o", ms=4)
    role = "output " if variable.name in system.output_names else ""
    label = shortened(role + phrases.with_unit(system, variable.name), 40)
    named_rows = _name_curves(panel, variable, [summit(xs, curve) for curve in degrees])
    if not named_rows:
        label += f", {counted(len(degrees), 'term')}"
    top = 1.04 / (1 - named_rows * _ROW_HEIGHT)
    panel.set(ylim=(0, top), yticks=(0, 0.5, 1), xlabel=label, ylabel="degree")
    panel.spines["left"].set_bounds(0, 1)
    panel.locator_params(axis="x", nbins=6)
    if classes_of(variable):
        panel.set_xticks(())  # the positions of classes mean nothing


def _lifted(curve: Floats) -> Floats:
    """The curve without its stretches at 0, which would only hide those of the others."""
    return np.where(np.convolve(curve > 0, (1, 1, 1), "same") > 0, curve, np.nan)


def _draw_original(panel: Axes, before: AxisVariable, after: AxisVariable) -> None:
    xs, degrees = term_curves(before)
    for term, curve in zip(before.terms, degrees, strict=True):
        shade = colour(after.term_index[term.name]) if term.name in after.term_index else INK
        panel.plot(xs, _lifted(curve), color=shade, lw=1, ls=_ORIGINAL_DASHES)


def _name_curves(panel: Axes, variable: AxisVariable, summits: Sequence[float]) -> int:
    """Write each name above its curve's summit, if all fit. Return the rows that this took."""
    classes = classes_of(variable)
    # The prefix that makes `food_low` unique in a file only repeats the axis's label.
    words = [term.name.removeprefix(f"{variable.name}_") for term in variable.terms]
    names = [shortened(name, _LONGEST_NAME) for name in (classes.labels if classes else words)]
    left, right = panel.get_xlim()
    shares = [(x - left) / (right - left) for x in summits]
    places = _places(shares, [(display_width(name) + 1) / _LETTERS_ACROSS for name in names])
    rows = max((row + 1 for _, row in places.values()), default=0)
    for index, (middle, row) in places.items():
        red, green, blue = (0.8 * part for part in to_rgb(colour(index)))  # legible as thin text
        panel.text(
            middle,
            1 - (rows - row) * _ROW_HEIGHT,
            names[index],
            color=(red, green, blue),
            size=8,
            ha="center",
            transform=panel.transAxes,
        )
    return rows


def _places(summits: Sequence[float], widths: Sequence[float]) -> dict[int, tuple[float, int]]:
    """For each name its middle and the lowest row with room; nothing if a name finds none."""
    row_ends = [0.0] * _NAME_ROWS
    places = {}
    for index in sorted(range(len(summits)), key=summits.__getitem__):
        left = min(max(summits[index] - widths[index] / 2, 0), 1 - widths[index])
        row = next((row for row, end in enumerate(row_ends) if end <= left), None)
        if row is None:
            return {}
        row_ends[row] = left + widths[index]
        places[index] = left + widths[index] / 2, row
    return places
