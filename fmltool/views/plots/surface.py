"""The outputs over one or two inputs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colorbar import Colorbar
from matplotlib.colors import Colormap, ListedColormap, Normalize
from matplotlib.figure import Figure, FigureBase
from matplotlib.patches import Patch
from mpl_toolkits.mplot3d import Axes3D  # type: ignore[import-untyped]

from fmltool.common.arrays import Floats
from fmltool.common.text import UNRECOGNISED, abridged, shortened
from fmltool.engine import Engine
from fmltool.errors import InputError
from fmltool.model import FuzzySystem, Output, classes_of
from fmltool.model.encoding import encode
from fmltool.views.curves import Surface, check_names, input_ranges, surface
from fmltool.views.formatting import (
    categories_of,
    has_base_rules,
    input_text,
    title_of,
    used_variables,
    with_unit,
)
from fmltool.views.plots.figures import (
    INK,
    PANEL_WIDTH,
    colour,
    draw_on,
    drawing,
    first_few,
    grid_shape,
    label_ticks,
    panels,
)

_POINTS = {1: 501, 2: 101}
_MOST_OUTPUTS = 6
_MAP_HEIGHT = 3.5  # inches
_TITLE_LETTERS_AN_INCH = 11
_HATCH = "////"
_3D_STYLE = {"lw": 0, "rstride": 2, "cstride": 2, "antialiased": False, "rasterized": True}


def plot_surface(
    system: FuzzySystem,
    over: Sequence[str],
    values: Mapping[str, Any],
    original: FuzzySystem | None,
    only: Sequence[str],
    ax: Any,
) -> Figure:
    if len(over) not in _POINTS:
        raise InputError(f"a surface is over one or two inputs, not {len(over)}")
    engine = Engine(system)
    check_names(over, engine.inputs, "an input")
    check_names([*values], system.input_names, "an input")
    check_names(only, engine.outputs, "an output")
    chosen = [output for output in system.outputs if not only or output.name in only]
    outputs = first_few(chosen, _MOST_OUTPUTS, "output")
    ranges = input_ranges(system)
    held, swept = _held(system, values), {name: ranges[name] for name in over}
    tuned, before = surface(engine, swept, held, _POINTS[len(over)], by_label=True), None
    if original:
        check_names(over, original.encoded_names, "an input", "the original")
        check_names([o.name for o in outputs], original.output_names, "an output", "the original")
        all_held = _held(original, values) | held
        before = surface(Engine(original), swept, all_held, _POINTS[len(over)], by_label=True)

    def draw(panel: Axes, output: Output) -> None:
        if len(over) == 1:
            _draw_line(panel, system, output, tuned, before)
            return
        if isinstance(panel, Axes3D):
            _draw_3d(panel, tuned, output.name, _label(system, output.name))
        else:
            _draw_output_map(panel, system, output, tuned, _scale([tuned.values[output.name]]))
        _label_axes(panel, system, tuned)

    if ax is not None:
        if original and len(over) == 2:
            raise InputError("maps of an original and the change need a figure of their own")
        return draw_on(ax, outputs, draw)
    read = (
        [each.name for each in used_variables(system)] if has_base_rules(system) else engine.needed
    )
    others = [
        f"{n} = {input_text(system.by_name.get(n), held[n], 4)}" for n in read if n not in over
    ]
    title = title_of(system) + (
        f", at {abridged(others, 2 if _has_labels(system, over) else 4)}" if others else ""
    )
    maps, only_classes = len(over) == 2, all(map(classes_of, outputs))
    hatched = [before, tuned] if before and maps else [tuned]
    columns = len(hatched) + (not only_classes and bool(before or not _has_labels(system, over)))
    rows, columns = (len(outputs), columns) if maps else grid_shape(len(outputs))
    with drawing(max(columns, 1.4) * PANEL_WIDTH, rows * _MAP_HEIGHT) as figure:
        if maps:
            strips = figure.subfigures(rows, squeeze=False).flat
            for row, output in zip(strips, outputs, strict=True):
                _draw_row(row, system, output, tuned, before)
        else:
            for panel, output in panels(figure, outputs):
                _draw_line(panel, system, output, tuned, before)
        figure.suptitle(shortened(title, int(_TITLE_LETTERS_AN_INCH * figure.get_figwidth())))
        if any(sweep.unfired[output.name].any() for sweep in hatched for output in outputs):
            key = Patch(facecolor="white", edgecolor="#999999", hatch=_HATCH)
            meaning = UNRECOGNISED if only_classes else "no rule fires"
            figure.legend([key], [meaning], loc="outside lower center")
    return figure


def _held(system: FuzzySystem, values: Mapping[str, Any]) -> dict[str, float]:
    """Each input's given value; or else its median, its first label or the middle of its range."""
    held = {}
    for name, (left, right) in input_ranges(system).items():
        encoding, column = system.encodings.get(name), system.column_of(name)
        if not encoding:
            held[name] = values.get(name, (left + right) / 2)
        elif column in values:
            held[name] = encode(values[column], encoding, repr(column)).values.item()
        else:
            held[name] = max(encoding.fill, 1) if encoding.labels else encoding.fill
    return held


def _has_labels(system: FuzzySystem, over: Sequence[str]) -> bool:
    return any(categories_of(system.by_name.get(name)) for name in over)


def _label_axes(panel: Axes, system: FuzzySystem, sweep: Surface) -> None:
    for letter, name, positions in zip("xy", sweep.over, sweep.axes, strict=False):
        labels = categories_of(system.by_name.get(name))
        ends = positions[[0, -1]] + np.array([-0.5, 0.5]) * bool(labels)
        panel.set(**{f"{letter}label": _label(system, name), f"{letter}lim": ends})
        if labels:
            label_ticks(getattr(panel, f"{letter}axis"), positions, labels)


def _label(system: FuzzySystem, name: str) -> str:
    return shortened(with_unit(system, name), 36)


def _draw_line(
    panel: Axes, system: FuzzySystem, output: Output, tuned: Surface, before: Surface | None
) -> None:
    (xs,) = tuned.axes
    probabilities = tuned.probabilities.get(output.name)
    curves = probabilities or {"tuned": tuned.values[output.name]}
    if before:
        olds = before.probabilities.get(output.name) or {"": before.values[output.name]}
        for old, label in zip(olds.values(), ["original", *[None] * len(olds)], strict=False):
            panel.plot(xs, old, color=INK, lw=1, ls="--", label=label)
    for index, (label, ys) in enumerate(curves.items()):
        if _has_labels(system, tuned.over):
            width = 0.8 / len(curves)
            panel.bar(xs - 0.4 + (index + 0.5) * width, ys, width, color=colour(index), label=label)
        else:
            panel.plot(xs, ys, color=colour(index), label=label)
    if before or probabilities:
        panel.legend()
    unfired, whole_height = tuned.unfired[output.name], panel.get_xaxis_transform()
    panel.fill_between(xs, 0, 1, unfired, fc="none", lw=0, hatch=_HATCH, transform=whole_height)
    _label_axes(panel, system, tuned)
    panel.set_ylabel(_label(system, output.name))
    if probabilities:
        panel.set(ylim=(0, 1), ylabel=f"probability of {panel.get_ylabel()}")
    elif classes := classes_of(output):
        panel.set_yticks(range(len(classes.labels)), [shortened(c, 20) for c in classes.labels])


def _draw_row(
    row: FigureBase, system: FuzzySystem, output: Output, tuned: Surface, before: Surface | None
) -> None:
    """A 3-D surface and a map; or, with an original, the two maps and the change."""
    sweeps = {"original": before, "tuned": tuned} if before else {"": tuned}
    name, label, classes = output.name, _label(system, output.name), classes_of(output)
    solid = not (classes or before or _has_labels(system, tuned.over))
    grid = row.add_gridspec(1, len(sweeps) + (solid or bool(before and not classes)))
    drawn: list[Axes] = []
    if solid:
        drawn.append(row.add_subplot(grid[len(drawn)], projection="3d"))
        _draw_3d(drawn[0], tuned, name, label)
    scale = _scale([sweep.values[name] for sweep in sweeps.values()])
    for title, sweep in sweeps.items():
        drawn.append(panel := row.add_subplot(grid[len(drawn)], title=title))
        _draw_output_map(panel, system, output, sweep, scale)
    if before and not classes:
        change = tuned.values[name] - before.values[name]
        drawn.append(panel := row.add_subplot(grid[len(drawn)], title="change"))
        _draw_map(panel, tuned, change, _scale([change, -change]), "PuOr_r", "tuned − original")
    for panel in drawn:
        _label_axes(panel, system, tuned)


def _draw_output_map(
    panel: Axes, system: FuzzySystem, output: Output, sweep: Surface, scale: Normalize
) -> None:
    """The output's values or classes; of two classes with probabilities, that of the second."""
    name, classes = output.name, classes_of(output)
    if len(probabilities := sweep.probabilities.get(name, {})) == 2:
        label, grid = list(probabilities.items())[1]
        title = shortened(f"probability that {name} is {label}", 44)
        _draw_map(panel, sweep, grid, Normalize(0, 1), "viridis", title)
    elif classes:
        count = len(classes.labels)
        colours = ListedColormap([colour(index) for index in range(count)])
        scale = Normalize(-0.5, count - 0.5)
        key = _draw_map(panel, sweep, sweep.values[name], scale, colours, shortened(name, 36))
        key.set_ticks(range(count), labels=[shortened(c, 20) for c in classes.labels])
    else:
        _draw_map(panel, sweep, sweep.values[name], scale, "viridis", _label(system, name))
    if (unfired := sweep.unfired[name]).any():
        panel.contourf(*sweep.axes, unfired, [0.5, 2], colors="white", hatches=[_HATCH])


def _scale(grids: Sequence[Floats]) -> Normalize:
    values = np.ravel(grids)
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 0.0)
    # Rounding noise on a flat surface must not be magnified.
    flat = np.isclose(low, high, rtol=1e-9, atol=0)
    margin = (abs(low) / 10 or 1.0) if flat else 0.0
    return Normalize(low - margin, high + margin)


def _draw_map(
    panel: Axes, sweep: Surface, grid: Floats, scale: Normalize, colours: Colormap | str, label: str
) -> Colorbar:
    mesh = panel.pcolormesh(*sweep.axes, grid, norm=scale, cmap=colours, rasterized=True)
    return panel.figure.colorbar(mesh, ax=panel, label=label)


def _draw_3d(panel: Axes3D, sweep: Surface, name: str, label: str) -> None:
    grid, scale = sweep.values[name], _scale([sweep.values[name]])
    panel.plot_surface(*np.meshgrid(*sweep.axes), grid, norm=scale, cmap="viridis", **_3D_STYLE)
    panel.set_zlim(scale.vmin, scale.vmax)
    panel.zaxis.set_rotate_label(False)
    panel.set_zlabel(label, rotation=90)
    panel.view_init(elev=28, azim=-125)
    panel.set_box_aspect(None, zoom=0.9)
    panel.locator_params(nbins=4, steps=[1, 2, 5, 10])
    panel.tick_params(labelsize=8, pad=2)
