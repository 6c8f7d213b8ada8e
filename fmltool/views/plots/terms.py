"""The membership functions, alone or over those of an original."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from fmltool.arrays import Floats
from fmltool.errors import ModelError
from fmltool.model import AxisVariable, FuzzySystem
from fmltool.views import phrases
from fmltool.views.curves import PALETTE, check_names, summit, term_curves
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
from fmltool.views.wording import counted, display_width, shortened

_MOST_PANELS = 16
_LONGEST_NAME = 26
_LETTERS_ACROSS = 58  # how many letters of a term's name span a panel
_NAME_ROWS = 3
_ROW_HEIGHT = 0.115  # in degrees of membership
_ORIGINAL_DASHES = (0, (3, 2))


def plot_terms(system: FuzzySystem, original: FuzzySystem | None, only: Sequence[str]) -> Figure:
    drawable = {v.name: v for v in system.variables if isinstance(v, AxisVariable)}
    check_names(only, list(drawable), "a variable with membership functions")
    variables = [
        drawable[name] for name in first_few(only or list(drawable), _MOST_PANELS, "variable")
    ]
    if not variables:
        mend = "plot its surface"
        raise ModelError("has no membership functions to draw", file=system.file, mend=mend)
    rows, columns = grid_shape(len(variables))
    with drawing(columns * PANEL_WIDTH, rows * PANEL_HEIGHT + 0.4) as figure:
        figure.suptitle(shortened(phrases.title_of(system), 40 * columns))
        for panel, variable in zip(add_panels(figure, len(variables)), variables, strict=True):
            draw_terms(panel, system, variable)
            before = original.by_name.get(variable.name) if original else None
            if isinstance(before, AxisVariable):
                _draw_original(panel, before, variable)
        if original:
            keys = [Line2D([], [], color=INK, lw=1, ls=_ORIGINAL_DASHES), Line2D([], [], color=INK)]
            figure.legend(keys, ["original", "tuned"], loc="outside lower center", ncols=2)
    return figure


def draw_terms(
    panel: Axes, system: FuzzySystem, variable: AxisVariable, *, faint: bool = False
) -> None:
    """Draw the variable's curves with their names, and label the axes."""
    xs, degrees = term_curves(variable)
    width = 0.8 if faint or len(degrees) > 2 * len(PALETTE) else None
    for index, curve in enumerate(degrees):
        panel.plot(xs, curve, color=colour(index), lw=width, clip_on=False)
    role = "output " if variable in system.outputs else ""
    label = shortened(role + phrases.with_unit(system, variable.name), 40)
    named_rows = _name_curves(panel, variable, xs, degrees)
    if not named_rows:
        label += f", {counted(len(degrees), 'term')}"
    top = 1.04 + named_rows * _ROW_HEIGHT
    panel.set(
        xlim=(xs[0], xs[-1]), ylim=(0, top), yticks=(0, 0.5, 1), xlabel=label, ylabel="degree"
    )
    panel.spines["left"].set_bounds(0, 1)
    panel.locator_params(axis="x", nbins=6)


def _draw_original(panel: Axes, before: AxisVariable, after: AxisVariable) -> None:
    xs, degrees = term_curves(before)
    for term, curve in zip(before.terms, degrees, strict=True):
        shade = colour(after.term_index[term.name]) if term.name in after.term_index else INK
        panel.plot(xs, curve, color=shade, lw=1, ls=_ORIGINAL_DASHES)
    left, right = panel.get_xlim()
    panel.set_xlim(min(left, xs[0]), max(right, xs[-1]))


def _name_curves(panel: Axes, variable: AxisVariable, xs: Floats, degrees: Floats) -> int:
    """Write each name above its curve's summit, if all fit. Return the rows that this took."""
    classes = phrases.classes_of(variable)
    full_names = classes.labels if classes else [term.name for term in variable.terms]
    names = [shortened(name, _LONGEST_NAME) for name in full_names]
    summits = [(summit(xs, curve) - xs[0]) / (xs[-1] - xs[0]) for curve in degrees]
    places = _places(summits, [(display_width(name) + 1) / _LETTERS_ACROSS for name in names])
    for index, (middle, row) in places.items():
        red, green, blue = (0.8 * part for part in to_rgb(colour(index)))  # legible as thin text
        panel.text(
            middle,
            1.04 + row * _ROW_HEIGHT,
            names[index],
            color=(red, green, blue),
            size=8,
            ha="center",
            transform=panel.get_yaxis_transform(),
            bbox={"facecolor": "white", "edgecolor": "none", "pad": 0},
        )
    return max((row + 1 for _, row in places.values()), default=0)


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
