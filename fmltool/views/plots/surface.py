"""The outputs over one or two inputs."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure, FigureBase
from matplotlib.patches import Patch
from mpl_toolkits.mplot3d import Axes3D  # type: ignore[import-untyped]

from fmltool.common.arrays import Floats
from fmltool.common.text import UNRECOGNISED, abridged, number, shortened
from fmltool.engine import Engine
from fmltool.errors import InputError
from fmltool.model import FuzzySystem, Interval, Output, classes_of
from fmltool.views import phrases
from fmltool.views.curves import Surface, check_names, input_ranges, middle_values, surface
from fmltool.views.plots.figures import (
    INK,
    PANEL_WIDTH,
    add_panels,
    colour,
    drawing,
    first_few,
    grid_shape,
)

_POINTS = {1: 501, 2: 101}
_MOST_OUTPUTS = 6
_MAP_HEIGHT = 3.5  # inches
_TITLE_LETTERS_AN_INCH = 11
_SILENT_HATCH = "////"


def plot_surface(
    system: FuzzySystem,
    over: Sequence[str],
    values: Mapping[str, float],
    original: FuzzySystem | None,
    only: Sequence[str],
) -> Figure:
    if len(over) not in _POINTS:
        raise InputError(f"a surface is over one or two inputs, not {len(over)}")
    engine = Engine(system)
    check_names([*over, *values], engine.inputs, "an input")
    check_names(only, engine.outputs, "an output")
    chosen = [output for output in system.outputs if not only or output.name in only]
    outputs = first_few(chosen, _MOST_OUTPUTS, "output")
    all_ranges, held = input_ranges(system), middle_values(system) | dict(values)
    ranges = {name: all_ranges[name] for name in over}
    tuned = surface(engine, ranges, held, _POINTS[len(over)])
    before = _sweep_original(original, outputs, ranges, held) if original else None

    others = [f"{name} = {number(held[name], 4)}" for name in engine.needed if name not in over]
    title = phrases.title_of(system) + (f", at {abridged(others, 4)}" if others else "")
    draw = _line_figure if len(over) == 1 else _map_figure
    return draw(system, title, outputs, tuned, before)


def _sweep_original(
    original: FuzzySystem,
    outputs: Sequence[Output],
    ranges: Mapping[str, Interval],
    held: Mapping[str, float],
) -> Surface:
    check_names(list(ranges), original.input_names, "an input", "the original")
    check_names([each.name for each in outputs], original.output_names, "an output", "the original")
    return surface(
        Engine(original), ranges, {**middle_values(original), **held}, _POINTS[len(ranges)]
    )


def _line_figure(
    system: FuzzySystem,
    title: str,
    outputs: Sequence[Output],
    tuned: Surface,
    before: Surface | None,
) -> Figure:
    rows, columns = grid_shape(len(outputs))
    with drawing(max(columns, 1.4) * PANEL_WIDTH, rows * _MAP_HEIGHT) as figure:
        for panel, output in zip(add_panels(figure, len(outputs)), outputs, strict=True):
            _draw_line(panel, system, output, tuned, before)
        _caption(figure, title, outputs, [tuned])
    return figure


def _map_figure(
    system: FuzzySystem,
    title: str,
    outputs: Sequence[Output],
    tuned: Surface,
    before: Surface | None,
) -> Figure:
    sweeps = [before, tuned] if before else [tuned]
    columns = len(sweeps) + (not all(map(classes_of, outputs)))
    with drawing(max(columns, 1.4) * PANEL_WIDTH, len(outputs) * _MAP_HEIGHT) as figure:
        rows = figure.subfigures(len(outputs), squeeze=False).flat
        for row, output in zip(rows, outputs, strict=True):
            _draw_row(row, system, output, tuned, before)
        _caption(figure, title, outputs, sweeps)
    return figure


def _caption(figure: Figure, title: str, outputs: Sequence[Output], sweeps: list[Surface]) -> None:
    figure.suptitle(shortened(title, int(_TITLE_LETTERS_AN_INCH * figure.get_figwidth())))
    if any(sweep.silent[output.name].any() for sweep in sweeps for output in outputs):
        key = Patch(facecolor="white", edgecolor="#999999", hatch=_SILENT_HATCH)
        meaning = UNRECOGNISED if all(map(classes_of, outputs)) else "no rule fires"
        figure.legend([key], [meaning], loc="outside lower center")


def _label(system: FuzzySystem, name: str) -> str:
    return shortened(phrases.with_unit(system, name), 36)


def _draw_line(
    panel: Axes, system: FuzzySystem, output: Output, tuned: Surface, before: Surface | None
) -> None:
    (xs,) = tuned.axes
    if before:
        panel.plot(xs, before.values[output.name], color=INK, lw=1, ls="--", label="original")
    panel.plot(xs, tuned.values[output.name], color=colour(0), label="tuned")
    if before:
        panel.legend()
    whole_height = panel.get_xaxis_transform()
    silent = tuned.silent[output.name]
    panel.fill_between(
        xs, 0, 1, silent, fc="none", lw=0, hatch=_SILENT_HATCH, transform=whole_height
    )
    panel.set(
        xlim=(xs[0], xs[-1]),
        xlabel=_label(system, tuned.over[0]),
        ylabel=_label(system, output.name),
    )
    if classes := classes_of(output):
        panel.set_yticks(
            range(len(classes.labels)), [shortened(each, 20) for each in classes.labels]
        )


def _draw_row(
    row: FigureBase, system: FuzzySystem, output: Output, tuned: Surface, before: Surface | None
) -> None:
    """A relief and a map; or, with an original, the two maps and the change."""
    sweeps = {"original": before, "tuned": tuned} if before else {"": tuned}
    classes = classes_of(output)
    titles = [*sweeps] if classes else [*sweeps, "change"] if before else ["relief", ""]
    panels = {
        title: row.add_subplot(
            1, len(titles), place, projection="3d" if title == "relief" else None
        )
        for place, title in enumerate(titles, 1)
    }
    scale = _scale([sweep.values[output.name] for sweep in sweeps.values()])
    for title, sweep in sweeps.items():
        if classes:
            _draw_classes(panels[title], sweep, output.name, classes.labels)
        else:
            _draw_map(
                panels[title],
                sweep,
                sweep.values[output.name],
                scale,
                "viridis",
                _label(system, output.name),
            )
        if (silent := sweep.silent[output.name]).any():
            panels[title].contourf(
                *sweep.axes, silent, [0.5, 2], colors="white", hatches=[_SILENT_HATCH]
            )
        panels[title].set_title(title)
    if "relief" in panels:
        _draw_relief(panels["relief"], tuned, output.name, _label(system, output.name))
    if before and "change" in panels:
        change = tuned.values[output.name] - before.values[output.name]
        _draw_map(
            panels["change"], tuned, change, _scale([change, -change]), "PuOr_r", "tuned − original"
        )
        panels["change"].set_title("change")
    for panel in panels.values():
        panel.set(xlabel=_label(system, tuned.over[0]), xlim=tuned.axes[0][[0, -1]])
        panel.set(ylabel=_label(system, tuned.over[1]), ylim=tuned.axes[1][[0, -1]])


def _scale(grids: Sequence[Floats]) -> Normalize:
    values = np.ravel(grids)
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 0.0)
    # Rounding noise on a flat surface must not be drawn as a landscape.
    flat = np.isclose(low, high, rtol=1e-9, atol=0)
    margin = (abs(low) / 10 or 1.0) if flat else 0.0
    return Normalize(low - margin, high + margin)


def _draw_map(
    panel: Axes, sweep: Surface, grid: Floats, scale: Normalize, colours: str, label: str
) -> None:
    mesh = panel.pcolormesh(*sweep.axes, grid, norm=scale, cmap=colours, rasterized=True)
    panel.figure.colorbar(mesh, ax=panel, label=label)


def _draw_classes(panel: Axes, sweep: Surface, name: str, labels: Sequence[str]) -> None:
    colours = ListedColormap([colour(index) for index in range(len(labels))])
    scale = Normalize(-0.5, len(labels) - 0.5)
    mesh = panel.pcolormesh(
        *sweep.axes, sweep.values[name], norm=scale, cmap=colours, rasterized=True
    )
    key = panel.figure.colorbar(mesh, ax=panel, label=shortened(name, 36))
    key.set_ticks(range(len(labels)), labels=[shortened(label, 20) for label in labels])


def _draw_relief(panel: Axes3D, sweep: Surface, name: str, label: str) -> None:
    grid = sweep.values[name]
    scale = _scale([grid])
    panel.plot_surface(
        *np.meshgrid(*sweep.axes),
        grid,
        norm=scale,
        cmap="viridis",
        lw=0,
        rstride=2,
        cstride=2,
        antialiased=False,
        rasterized=True,
    )
    panel.set_zlim(scale.vmin, scale.vmax)
    panel.zaxis.set_rotate_label(False)
    panel.set_zlabel(label, rotation=90)
    panel.view_init(elev=28, azim=-125)
    panel.set_box_aspect(None, zoom=0.9)
    panel.locator_params(nbins=4, steps=[1, 2, 5, 10])
    panel.tick_params(labelsize=8, pad=2)
