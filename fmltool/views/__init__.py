"""Ways to see a system: text, explanations, differences, plots and the designer's pages."""

from pathlib import Path

from fmltool.common.files import PathLike
from fmltool.errors import FmlError


def check_picture_path(path: PathLike) -> str:
    """The format that the suffix names. Without Matplotlib, it is checked before any work."""
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in ("png", "svg", "pdf"):
        raise FmlError("is not a picture's name", file=path, hint="end it in .png, .svg or .pdf")
    return suffix
