"""The outputs over one or two inputs."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colorbar import Colorbar
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure, FigureBase
from matplotlib.patches import Patch

from fmltool.common.arrays import Floats
from fmltool.common.text import UNRECOGNISED, abridged, shortened
from fmltool.engine import Engine
from fmltool.engine.rows import encoded_rows
from fmltool.errors import InputError
from fmltool.model import FuzzySystem, Output, classes_of
from fmltool.model.encoding import spelled
from fmltool.views.curves import Surface, check_names, input_ranges, surface
from fmltool.views.formatting import categories_of, input_text, title_of, unused_names
from fmltool.views.plots import figures
from fmltool.views.plots.figures import INK, PANEL_WIDTH, axis_label, colour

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
    outputs = figures.first_few(chosen, _MOST_OUTPUTS, "output")
    ranges, held, points = input_ranges(system), _held(system, values), _POINTS[len(over)]
    swept, before = {name: ranges[name] for name in over}, None
    if original:
        check_names(over, original.encoded_names, "an input", "the original")
        check_names([o.name for o in outputs], original.output_names, "an output", "the original")
        before = surface(Engine(original), swept, _held(original, values) | held, points)
    plot = _SurfacePlot(system, surface(engine, swept, held, points), before)
    if ax is not None:
        if original and len(over) == 2:
            raise InputError("maps of an original and the change need a figure of their own")
        return figures.draw_on(ax, outputs, plot.draw)
    hidden = {*over, *unused_names(system)}
    others = [name for name in engine.needed if name not in hidden]
    texts = [f"{n} = {input_text(system.by_name.get(n), held[n], 4)}" for n in others]
    at = f", at {abridged(texts, 2 if plot.has_labels else 4)}" if texts else ""
    return plot.figure(outputs, title_of(system) + at)


def _held(system: FuzzySystem, values: Mapping[str, Any]) -> dict[str, float]:
    """Each input's given value; or else its median, its first label or the middle of its range."""
    held = {}
    for name, (left, right) in input_ranges(system).items():
        encoding, column = system.encodings.get(name), system.column_of(name)
        if not encoding:
            held[name] = values.get(name, (left + right) / 2)
        elif column in values:
            numbers = encoded_rows(values, system, [name]).numbers
            held[name] = numbers[:, system.encoded_names.index(name)].item()
        else:
            held[name] = 1 if spelled(encoding.fill, encoding) == "blank" else encoding.fill
    return held


@dataclass(frozen=True)
class _SurfacePlot:
    system: FuzzySystem
    tuned: Surface
    before: Surface | None

    @property
    def has_labels(self) -> bool:
        return any(categories_of(self.system.by_name.get(name)) for name in self.tuned.over)

    def figure(self, outputs: Sequence[Output], title: str) -> Figure:
        maps, only_classes = len(self.tuned.over) == 2, all(map(classes_of, outputs))
        rows, columns = figures.grid_shape(len(outputs))
        if maps:
            rows, columns = len(outputs), max(len(self._views(output)) for output in outputs)
        with figures.drawing(max(columns, 1.4) * PANEL_WIDTH, rows * _MAP_HEIGHT) as figure:
            if maps:
                strips = figure.subfigures(rows, squeeze=False).flat
                for row, output in zip(strips, outputs, strict=True):
                    self._draw_row(row, output)
            else:
                figures.draw_grid(figure, outputs, self.draw)
            letters = int(_TITLE_LETTERS_AN_INCH * figure.get_figwidth())
            figure.suptitle(textwrap.fill(title, letters, max_lines=2, placeholder="…"))
            hatched = [self.tuned, self.before] if self.before and maps else [self.tuned]
            if any(sweep.unfired[output.name].any() for sweep in hatched for output in outputs):
                key = Patch(facecolor="white", edgecolor="#999999", hatch=_HATCH)
                meaning = UNRECOGNISED if only_classes else "no rule fires"
                figure.legend([key], [meaning], loc="outside lower center")
        return figure

    def _views(self, output: Output) -> list[str]:
        """The panels of an output over two inputs."""
        if self.before:
            return ["original", "tuned"] if classes_of(output) else ["original", "tuned", "change"]
        return ["map"] if classes_of(output) or self.has_labels else ["3d", "map"]

    def _draw_row(self, row: FigureBase, output: Output) -> None:
        views = self._views(output)
        for place, view in enumerate(views, 1):
            panel = row.add_subplot(1, len(views), place, projection="3d" if view == "3d" else None)
            panel.set_title(view if self.before else "")
            self.draw(panel, output, view)

    def draw(self, panel: Axes, output: Output, view: str = "") -> None:
        tuned, before, name = self.tuned, self.before or self.tuned, output.name
        scale = _scale([before.values[name], tuned.values[name]])
        if len(tuned.over) == 1:
            self._draw_line(panel, output)
        elif panel.name == "3d":
            _draw_3d(panel, tuned, name, scale, axis_label(self.system, name))
        elif view == "change":
            change = tuned.values[name] - before.values[name]
            _draw_map(panel, tuned, change, _scale([change, -change]), "tuned − original", "PuOr_r")
        else:
            self._draw_output_map(panel, output, before if view == "original" else tuned, scale)
        for letter, over, positions in zip("xy", tuned.over, tuned.axes, strict=False):
            labels = categories_of(self.system.by_name.get(over))
            ends = positions[[0, -1]] + np.array([-0.5, 0.5]) * bool(labels)
            panel.set(**{f"{letter}label": axis_label(self.system, over), f"{letter}lim": ends})
            if labels:
                figures.label_ticks(getattr(panel, f"{letter}axis"), positions, labels)

    def _draw_line(self, panel: Axes, output: Output) -> None:
        (xs,), name, before = self.tuned.axes, output.name, self.before
        probabilities = self.tuned.probabilities.get(name)
        curves = probabilities or {"tuned": self.tuned.values[name]}
        if before:
            olds = (before.probabilities.get(name) or {"": before.values[name]}).values()
            panel.plot(xs, np.transpose([*olds]), color=INK, lw=1, ls="--")[0].set_label("original")
        for index, (label, ys) in enumerate(curves.items()):
            width, shade = 0.8 / len(curves), colour(index)
            if self.has_labels:
                panel.bar(xs - 0.4 + (index + 0.5) * width, ys, width, color=shade, label=label)
            else:
                panel.plot(xs, ys, color=shade, label=label)
        if before or probabilities:
            panel.legend()
        unfired, whole_height = self.tuned.unfired[name], panel.get_xaxis_transform()
        panel.fill_between(xs, 0, 1, unfired, fc="none", lw=0, hatch=_HATCH, transform=whole_height)
        panel.set_ylabel(axis_label(self.system, name))
        if probabilities:
            panel.set(ylim=(0, 1), ylabel=f"probability of {panel.get_ylabel()}")
        elif classes := classes_of(output):
            panel.set_yticks(range(len(classes.labels)), [shortened(c, 20) for c in classes.labels])

    def _draw_output_map(
        self, panel: Axes, output: Output, sweep: Surface, scale: Normalize
    ) -> None:
        """The output's values or classes; of two classes with probabilities, that of the second."""
        name = output.name
        grid, title = sweep.values[name], axis_label(self.system, name)
        if len(probabilities := sweep.probabilities.get(name, {})) == 2:
            label, grid = list(probabilities.items())[1]
            title = shortened(f"probability that {name} is {label}", 44)
            _draw_map(panel, sweep, grid, Normalize(0, 1), title)
        elif classes := classes_of(output):
            count = len(classes.labels)
            colours = ListedColormap([colour(index) for index in range(count)])
            key = _draw_map(panel, sweep, grid, Normalize(-0.5, count - 0.5), title, colours)
            key.set_ticks(range(count), labels=[shortened(c, 20) for c in classes.labels])
        else:
            _draw_map(panel, sweep, grid, scale, title)
        if (unfired := sweep.unfired[name]).any():
            panel.contourf(*sweep.axes, unfired, [0.5, 2], colors="white", hatches=[_HATCH])


def _scale(grids: Sequence[Floats]) -> Normalize:
    values = np.concatenate(grids, axis=None)
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 0.0)
    # Rounding noise on a flat surface must not be magnified.
    margin = (abs(low) / 10 or 1.0) if np.isclose(low, high, rtol=1e-9, atol=0) else 0.0
    return Normalize(low - margin, high + margin)


def _draw_map(
    panel: Axes, sweep: Surface, grid: Floats, scale: Normalize, label: str, cmap: Any = "viridis"
) -> Colorbar:
    mesh = panel.pcolormesh(*sweep.axes, grid, norm=scale, cmap=cmap, rasterized=True)
    return panel.figure.colorbar(mesh, ax=panel, label=label)


def _draw_3d(panel: Any, sweep: Surface, name: str, scale: Normalize, label: str) -> None:
    grid = sweep.values[name]
    panel.plot_surface(*np.meshgrid(*sweep.axes), grid, norm=scale, cmap="viridis", **_3D_STYLE)
    panel.set_zlim(scale.vmin, scale.vmax)
    panel.zaxis.set_rotate_label(False)
    panel.set_zlabel(label, rotation=90)
    panel.view_init(elev=28, azim=-125)
    panel.set_box_aspect(None, zoom=0.9)
    panel.locator_params(nbins=4, steps=[1, 2, 5, 10])
    panel.tick_params(labelsize=8, pad=2)
