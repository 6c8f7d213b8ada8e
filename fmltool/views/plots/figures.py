"""What all figures share: their style, their fonts, and how they are saved."""

import io
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import matplotlib.style
import numpy as np
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure, FigureBase
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from fmltool.common.arrays import Floats
from fmltool.common.files import PathLike, replacing
from fmltool.common.text import counted, printable, quoted, shortened
from fmltool.errors import InputError, warn
from fmltool.model import FuzzySystem
from fmltool.views import check_picture_path
from fmltool.views.curves import PALETTE
from fmltool.views.formatting import unit_of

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
_SLANT: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
_OWN_FAMILY = "DejaVu Sans"
# Parts of the file names of the usual Chinese, Japanese and Korean fonts, the best first.
_LIKELY = ("notosanscjk-regular", "msjh", "msyh", "pingfang", "hiragino", "wqy", "heiti", "cjk")
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}  # one plot, the same bytes
_MOST_OPEN = 16  # pyplot warns at 20 open figures
_open_figures: deque[Figure] = deque()


class _Figure(Figure):
    """A figure that a notebook displays. Without windows, pyplot lets go of it once it is seen."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        super().savefig(*arguments, **options)
        self._repr_html_()

    def _repr_png_(self) -> bytes:
        stream = io.BytesIO()
        self.savefig(stream, format="png")
        return stream.getvalue()

    def _repr_html_(self) -> None:
        """A notebook asks this of what it displays, which pyplot must then not show again."""
        if self.canvas.manager and not self.canvas.required_interactive_framework:
            from matplotlib import pyplot

            pyplot.close(self)


def showable(figure: Figure) -> Figure:
    """Hand a new figure to pyplot, for `plt.show()`. Only the last few stay open."""
    if threading.current_thread() is threading.main_thread():  # windows need it
        from matplotlib import pyplot

        if len(_open_figures) == _MOST_OPEN:
            pyplot.close(_open_figures.popleft())
        maker: Any = lambda *_, **__: figure  # noqa: E731
        _open_figures.append(pyplot.figure(FigureClass=maker))
    return figure


@contextmanager
def drawing(width: float, height: float) -> Iterator[Figure]:
    """A figure to draw on. Afterwards its text is given fonts that have its characters."""
    with matplotlib.style.context(["default", _STYLE]):
        figure = _Figure(figsize=(width, height), layout="constrained")
        yield figure
        _set_fonts(figure)


def draw_on(ax: Any, items: Sequence[Any], draw: Callable[[Axes, Any], None]) -> Figure:
    """Draw each variable on one of the user's own axes, in the user's own style."""
    given = list(np.ravel(ax))
    if len(given) < len(items) or not all(isinstance(each, Axes) for each in given):
        message = f"ax must hold Matplotlib axes for each of {quoted((x.name for x in items), 6)}"
        raise InputError(message, hint="give a list of axes, or choose fewer variables with only=")
    with matplotlib.rc_context({"text.parse_math": False}):
        for panel, item in zip(given, items, strict=False):
            draw(panel, item)
            _set_fonts(panel)
    figure: Figure = given[0].figure.figure  # the axes may lie in a subfigure
    return figure


def label_ticks(axis: Axis, positions: Floats, labels: Sequence[str]) -> None:
    """Name the labels of a category; slanted, where they would not fit side by side."""
    names = [shortened(label, 16) for label in labels]
    crowded = axis.axis_name == "x" and max(map(len, names)) * len(names) > 45  # type: ignore[attr-defined]
    size = 6 if len(names) > 15 else 8
    axis.set_ticks(positions, names, size=size, **(_SLANT if crowded else {}))
    axis.set_tick_params(length=0)


def save_figure(figure: Figure, path: PathLike) -> None:
    kind = check_picture_path(path)
    with replacing(path) as stream, matplotlib.rc_context({"svg.hashsalt": "fmltool"}):
        figure.savefig(stream, format=kind, dpi=_DOTS_AN_INCH, metadata=_UNDATED.get(kind))


def colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


def grid_shape(count: int) -> tuple[int, int]:
    """Rows and columns for so many panels."""
    columns = 2 if count == 4 else 4 if count > 12 else max(1, min(count, 3))
    return -(-count // columns), columns


def draw_grid(figure: FigureBase, items: Sequence[Any], draw: Callable[[Axes, Any], None]) -> None:
    for place, item in enumerate(items, 1):
        draw(figure.add_subplot(*grid_shape(len(items)), place), item)


def axis_label(system: FuzzySystem, name: str) -> str:
    unit = unit_of(system.by_name.get(name))
    return shortened(f"{name} ({unit})" if unit else name, 36)


def first_few(items: Sequence[Item], most: int, noun: str) -> Sequence[Item]:
    """As many as fit one picture, with a warning if there are more."""
    if len(items) > most:
        warn(f"the picture shows {most} of {counted(len(items), noun)}; choose with --only")
    return items[:most]


def _set_fonts(figure: Artist) -> None:
    texts = figure.findobj(Text)
    lines = [[printable(line) for line in text.get_text().split("\n")] for text in texts]
    families, missing = fonts_for({char for text in lines for line in text for char in line})
    boxes = dict.fromkeys(map(ord, missing), "□")
    for text, its_lines in zip(texts, lines, strict=True):
        text.set(text="\n".join(its_lines).translate(boxes))
        if isinstance(figure, Figure) or families[1:]:
            text.set_fontfamily(families)
    if missing:
        warn(
            f"no installed font has {''.join(sorted(missing)[:8])}, so boxes are drawn; install"
            " one, such as Noto Sans CJK (on Debian and Ubuntu: apt install fonts-noto-cjk)"
        )


def fonts_for(characters: set[str]) -> tuple[list[str], set[str]]:
    """Font families that together have the characters, and the characters that none has."""
    families = [_OWN_FAMILY]
    missing = characters - _covered(font_manager.findfont(_OWN_FAMILY), characters)
    # Matplotlib's own list is a cache, which lacks the fonts that were installed since.
    for path in sorted(font_manager.findSystemFonts(), key=_preference) if missing else ():
        if missing and (found := _covered(path, missing)):
            families.append(_register(path))
            missing -= found
    return families, missing


def _register(path: str) -> str:
    """A family of this one file. It counts as regular, or Matplotlib complains of its weight."""
    entry = font_manager.FontEntry(path, name=Path(path).stem, weight=400, size="scalable")
    if entry not in font_manager.fontManager.ttflist:
        font_manager.fontManager.ttflist.append(entry)
    return entry.name


def _preference(path: str) -> tuple[int, str]:
    name = Path(path).name.lower()
    return next((rank for rank, part in enumerate(_LIKELY) if part in name), len(_LIKELY)), name


def _covered(path: str, characters: set[str]) -> set[str]:
    try:
        font = FT2Font(path)
        font_manager.ttfFontProperty(font)  # refuses bitmap fonts, such as those of emoji
    except (OSError, RuntimeError):
        return set()
    return {char for char in characters if font.get_char_index(ord(char))}
