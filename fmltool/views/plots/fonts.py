"""Finding installed fonts for the characters that Matplotlib's own font lacks."""

from pathlib import Path

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

_OWN_FAMILY = "DejaVu Sans"
# Parts of the file names of the usual Chinese, Japanese and Korean fonts, the best first.
_LIKELY = ("notosanscjk-regular", "msjh", "msyh", "pingfang", "hiragino", "wqy", "heiti", "cjk")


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
    """A family of this one file. It passes for regular, or Matplotlib complains of its weight."""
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
