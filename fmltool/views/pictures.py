"""The kinds of picture file. This module is light, so a path can be checked before any work."""

from pathlib import Path

from fmltool.common.files import PathLike
from fmltool.errors import FmlError

# Each format with the metadata to leave out, so that the same plot gives the same bytes.
PICTURE_FORMATS: dict[str, dict[str, None]] = {
    "png": {},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}


def check_picture_path(path: PathLike) -> str:
    """The picture format that the path's suffix names."""
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in PICTURE_FORMATS:
        raise FmlError("is not a picture's name", file=path, hint="end it in .png, .svg or .pdf")
    return suffix
