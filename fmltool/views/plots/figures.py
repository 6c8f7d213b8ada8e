"""What all figures share: their style, their fonts, and how they are saved."""

import io
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, TypeVar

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
from fmltool.views.curves import PALETTE
from fmltool.views.pictures import PICTURE_FORMATS, check_picture_path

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
_OWN_FAMILY = "DejaVu Sans"
# Parts of the file names of the usual Chinese, Japanese and Korean fonts, the best first.
_LIKELY = ("notosanscjk-regular", "msjh", "msyh", "pingfang", "hiragino", "wqy", "heiti", "cjk")
_MOST_SAVED = 8  # pyplot warns at 20 open figures


class _Figure(Figure):
    """A figure that a notebook displays, and that pyplot lets go of once it has been saved."""

    saved: ClassVar[list[Figure]] = []

    def savefig(self, *arguments: Any, **options: Any) -> None:
        super().savefig(*arguments, **options)
        if self.canvas.manager and self not in self.saved:
            self.saved.append(self)
            # Where there are windows, the last few stay for a `plt.show()` that may follow.
            while len(self.saved) > _MOST_SAVED * bool(self.canvas.required_interactive_framework):
                sys.modules["matplotlib.pyplot"].close(self.saved.pop(0))

    def _repr_png_(self) -> bytes:
        stream = io.BytesIO()
        self.savefig(stream, format="png")
        return stream.getvalue()

    def _repr_html_(self) -> None:
        """A notebook asks this of what it displays, which pyplot must then not show again."""
        if self.canvas.manager and not self.canvas.required_interactive_framework:
            sys.modules["matplotlib.pyplot"].close(self)


@contextmanager
def drawing(width: float, height: float) -> Iterator[Figure]:
    """A figure to draw on. Afterwards its text is given fonts that have its characters.

    If the program has imported pyplot, `plt.show()` shows the figure.
    """
    in_main_thread = threading.current_thread() is threading.main_thread()
    pyplot = sys.modules.get("matplotlib.pyplot") if in_main_thread else None
    make = partial(pyplot.figure, FigureClass=_Figure) if pyplot else _Figure
    with matplotlib.style.context(["default", _STYLE]):
        figure = make(figsize=(width, height), layout="constrained")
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
    slant: dict[str, Any] = (
        {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    )
    axis.set_ticks(positions, names, **slant, size=6 if len(names) > 15 else 8)
    axis.set_tick_params(length=0)


def save_figure(figure: Figure, path: PathLike) -> None:
    kind = check_picture_path(path)
    with replacing(path) as stream, matplotlib.rc_context({"svg.hashsalt": "fmltool"}):
        figure.savefig(stream, format=kind, dpi=_DOTS_AN_INCH, metadata=PICTURE_FORMATS[kind])


def colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


def grid_shape(count: int) -> tuple[int, int]:
    """Rows and columns for so many panels."""
    columns = 2 if count == 4 else 4 if count > 12 else max(1, min(count, 3))
    return -(-count // columns), columns


def panels(figure: FigureBase, items: Sequence[Item]) -> list[tuple[Axes, Item]]:
    shape = grid_shape(len(items))
    return [(figure.add_subplot(*shape, place), item) for place, item in enumerate(items, 1)]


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
        if found := _covered(path, missing):
            families.append(_register(path))
            missing -= found
        if not missing:
            break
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
