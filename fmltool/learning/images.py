"""Turning a folder of images into a table of Fourier magnitudes."""

import warnings
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image, ImageOps, UnidentifiedImageError

from fmltool.common.arrays import Floats, Ints
from fmltool.common.files import PathLike
from fmltool.common.text import listed, natural_order
from fmltool.errors import TableError, warn

MOST_PIXELS = 50_000_000
FORMATS = {
    "PPM": (".pgm", ".pbm", ".ppm", ".pnm"),
    "PNG": (".png",),
    "JPEG": (".jpg", ".jpeg"),
    "BMP": (".bmp",),
}
_SUFFIXES = {suffix for suffixes in FORMATS.values() for suffix in suffixes}
_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx"}


def fourier_table(folder: PathLike, count: int) -> pl.DataFrame:
    """A row an image: `file`, the `count` lowest frequencies, and its subfolder as `class`."""
    root = Path(folder)
    files = _image_files(root)
    shapes, rows = [], []
    for file in files:
        pixels = read_grey(root / file)
        shapes.append(pixels.shape)
        rows.append(fourier_magnitudes(pixels, count))
    height, width = _common_shape(root, files, shapes)
    frequencies = lowest_frequencies(height, width, count)
    if len(frequencies) < count:
        raise TableError(
            f"images of {width} x {height} pixels have {len(frequencies)} frequencies, not {count}",
            file=root,
            hint="ask for fewer",
        )
    names = [f"f_{down}_{across}".replace("-", "m") for down, across in frequencies]
    classes = [file.parts[0] if len(file.parts) > 1 else None for file in files]
    return pl.DataFrame(
        {
            "file": [file.as_posix() for file in files],
            **dict(zip(names, np.transpose(rows), strict=True)),
            "class": pl.Series(classes, dtype=pl.String),
        }
    )


def fourier_magnitudes(pixels: Floats, count: int) -> Floats:
    """The magnitudes at `lowest_frequencies`, scaled so that the first is the mean grey level."""
    down, across = lowest_frequencies(*pixels.shape, count).T
    along_rows = np.fft.rfft(pixels, axis=1, norm="forward")[:, : across.max() + 1]
    magnitudes: Floats = np.abs(np.fft.fft(along_rows, axis=0, norm="forward")[down, across])
    return magnitudes


@lru_cache(maxsize=4)
def lowest_frequencies(height: int, width: int, count: int) -> Ints:
    """Up to `count` pairs (u down, v across) by rising u² + v², one of each conjugate pair."""
    downs = np.arange(-min((height - 1) // 2, count), min(height // 2, count) + 1)
    u, v = (grid.ravel() for grid in np.meshgrid(downs, np.arange(min(width // 2, count) + 1)))
    distinct = (u >= 0) | (2 * v % width != 0)
    u, v = u[distinct], v[distinct]
    return np.column_stack([u, v])[np.lexsort((v, u, u**2 + v**2))[:count]]


def read_grey(path: Path) -> Floats:
    """The grey levels from 0 to 255, as a viewer shows them: upright, and on white if clear."""
    try:
        with (
            warnings.catch_warnings(action="ignore"),  # of size, which is checked here
            Image.open(path, formats=list(FORMATS)) as image,
        ):
            if image.width * image.height > MOST_PIXELS:
                raise Image.DecompressionBombError
            image.getexif()
            image.info.pop("exif", None)  # or Pillow would write it anew, and fail on odd tags
            ImageOps.exif_transpose(image, in_place=True)
            return _grey_levels(image)
    except Image.DecompressionBombError:
        raise TableError(
            f"has more than {MOST_PIXELS:,} pixels", file=path, hint="scale the images down"
        ) from None
    except Exception as error:  # on damaged files, Pillow raises errors of many kinds
        unknown = isinstance(error, UnidentifiedImageError)
        cause = "it is no PGM, PNG, JPEG or BMP" if unknown else getattr(error, "strerror", None)
        raise TableError(
            f"cannot be read as an image: {cause or error}", file=path, hint="replace or remove it"
        ) from error


def _grey_levels(image: Image.Image) -> Floats:
    if image.mode.startswith("I"):  # 16 bits, which `convert` would clip
        return np.asarray(image, dtype=np.float64) * (255 / 65535)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image.convert("L"), dtype=np.float64)


def _image_files(root: Path) -> list[Path]:
    """The images' paths within the folder, with 2 before 10."""
    try:
        entries = [e for top in root.iterdir() for e in (top, *top.rglob("*")) if not e.is_dir()]
    except OSError as error:
        raise TableError(f"cannot be read as a folder: {error.strerror}", file=root) from error
    found = [entry.relative_to(root) for entry in entries]
    visible = [file for file in found if not _is_hidden(file)]
    files = sorted(visible, key=lambda file: [natural_order(part) for part in file.parts])
    images = [file for file in files if file.suffix.lower() in _SUFFIXES]
    if not images:
        hint = "put PGM, PNG or JPEG files in one subfolder for each class"
        raise TableError("holds no images", file=root, hint=hint)
    for image in images:
        if any("\ud800" <= character <= "\udfff" for character in str(image)):
            raise TableError(f"the name {str(image)!a} is not UTF-8", file=root, hint="rename it")
    others = [f for f in files if len(f.parts) > 1 and f.suffix.lower() not in _SUFFIXES]
    _warn_of(root, others, "left out, as no PGM, PNG, JPEG or BMP")
    _warn_of(root, [f for f in images if len(f.parts) == 1], "in no subfolder, so of no class")
    return images


def _is_hidden(file: Path) -> bool:
    return any(part.startswith(".") or part.lower() in _SYSTEM_FILES for part in file.parts)


def _warn_of(root: Path, files: Sequence[Path], finding: str) -> None:
    if files:
        warn(f"{root}: {finding}: {listed(map(Path.as_posix, files), 3)}")


def _common_shape(
    root: Path, files: Sequence[Path], shapes: Sequence[tuple[int, ...]]
) -> tuple[int, ...]:
    """The shape of all images. An error names those that differ from the majority."""
    height, width = usual = Counter(shapes).most_common(1)[0][0]
    odd = {file: shape for file, shape in zip(files, shapes, strict=True) if shape != usual}
    if odd:
        first, *others = odd
        size = f"{odd[first][1]} x {odd[first][0]} pixels"
        message = f"is {size}, where the usual size is {width} x {height}"
        if others:
            message += f" (also of another size: {listed(map(Path.as_posix, others), 3)})"
        raise TableError(message, file=root / first, hint="give all images one size")
    return usual
