"""What all figures share: their style, how their text is set, and how they are saved."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase
from matplotlib.text import Text

from fmltool.common.files import PathLike, replacing
from fmltool.common.text import counted, printable
from fmltool.errors import warn
from fmltool.views.curves import PALETTE
from fmltool.views.pictures import PICTURE_FORMATS, check_picture_path
from fmltool.views.plots.fonts import fonts_for

Item = TypeVar("Item")

INK = "#222222"
PANEL_WIDTH, PANEL_HEIGHT = 4.2, 2.3  # inches
_DOTS_AN_INCH = 150
_STYLE = {
    "font.size": 9,
    "axes.titlesize": 10,
    "figure.titlesize": 11,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "lines.linewidth": 1.6,
    "hatch.color": "#999999",
    "hatch.linewidth": 0.5,
    "text.parse_math": False,  # a dollar sign in a name is a dollar sign
}


class _Picture(Figure):
    """A figure that a notebook displays, although pyplot does not know of it."""

    def _repr_png_(self) -> bytes:
        stream = io.BytesIO()
        self.savefig(stream, format="png")
        return stream.getvalue()


@contextmanager
def drawing(width: float, height: float) -> Iterator[Figure]:
    """A figure to draw on. Afterwards its text is given fonts that have its characters."""
    with matplotlib.style.context(["default", _STYLE]):
        figure = _Picture(figsize=(width, height), layout="constrained")
        yield figure
        _set_text(figure)


def save_figure(figure: Figure, path: PathLike) -> None:
    kind = check_picture_path(path)
    with replacing(path) as stream, matplotlib.rc_context({"svg.hashsalt": "fmltool"}):
        figure.savefig(stream, format=kind, dpi=_DOTS_AN_INCH, metadata=PICTURE_FORMATS[kind])


def colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


def grid_shape(panels: int) -> tuple[int, int]:
    """Rows and columns for so many panels."""
    columns = 2 if panels == 4 else 4 if panels > 12 else max(1, min(panels, 3))
    return -(-panels // columns), columns


def add_panels(figure: FigureBase, count: int) -> list[Axes]:
    grid = figure.add_gridspec(*grid_shape(count))
    return [figure.add_subplot(grid[index]) for index in range(count)]


def first_few(items: Sequence[Item], most: int, noun: str) -> Sequence[Item]:
    """As many as fit one picture, with a warning if there are more."""
    if len(items) > most:
        message = f"the picture shows {most} of {counted(len(items), noun)}; choose with --only"
        warn(message)
    return items[:most]


def _set_text(figure: Figure) -> None:
    texts = figure.findobj(Text)
    lines = [[printable(line) for line in text.get_text().split("\n")] for text in texts]
    families, missing = fonts_for({char for text in lines for line in text for char in line})
    boxes = dict.fromkeys(map(ord, missing), "□")
    for text, its_lines in zip(texts, lines, strict=True):
        text.set(text="\n".join(its_lines).translate(boxes), fontfamily=families)
    if missing:
        warn(
            f"no installed font has {''.join(sorted(missing)[:8])}, so boxes are drawn; install"
            " one, such as Noto Sans CJK (on Debian and Ubuntu: apt install fonts-noto-cjk)"
        )
