"""The arrays of a file that may be damaged or hostile, checked for size, shape and values."""

import io
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from math import prod
from typing import Any

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.common.text import quoted
from fmltool.errors import FmlError, FormatError, did_you_mean

MOST_BYTES = 64 * 2**20
_MOST_NUMBERS = 1_000_000  # in one array


@contextmanager
def unpacking(what: str, hint: str = "save the model again") -> Iterator[None]:
    """Other projects' readers raise errors of every type for a damaged file."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except FmlError:
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0][:100] or type(error).__name__
        raise FormatError(f"is damaged, or is not {what} ({cause!r})", hint=hint) from error


def check_archive(data: bytes) -> None:
    """Refuse a zip archive that expands too far, or fails the checksums that PyTorch ignores."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_bytes(sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            if member.CRC:  # PyTorch can be told to write none
                archive.read(member)


def check_bytes(size: int) -> None:
    if size > MOST_BYTES:
        raise FormatError(
            f"unpacks to more than the limit of {MOST_BYTES >> 20} MB",
            hint="save the model's arrays alone",
        )


def check_size(name: str, shape: tuple[int, ...]) -> None:
    if prod(shape) > _MOST_NUMBERS:
        raise FormatError(
            f"{name!r} is {shape_text(shape)}; the limit is {_MOST_NUMBERS:,} numbers"
        )


def finite_array(arrays: Mapping[str, Any], name: str, *dimensions: int) -> Floats:
    """A finite array that is not empty, with one of these numbers of dimensions."""
    if name not in arrays:
        found = quoted(arrays, 10) or "none"
        hint = did_you_mean(name, map(str, arrays))
        raise FormatError(
            f"there is no array {name!r}; those found are {found}",
            hint=hint and f"rename it ({hint})",
        )
    array = _as_floats(name, arrays[name])
    if array.ndim not in dimensions or not array.size:
        wanted = " or ".join(map(str, dimensions))
        raise FormatError(
            f"{name!r} must have {wanted} dimensions, none of them empty, "
            f"but is {shape_text(array.shape)}"
        )
    _refuse_any(~np.isfinite(array), name, "is not a finite number", "train the model again")
    return array


def sigma_array(arrays: Mapping[str, Any], name: str, shape: tuple[int, ...]) -> Floats:
    """Widths that go with centres of this shape. Only their squares count, so signs are dropped."""
    array = shaped_array(arrays, name, shape, "like the centres")
    _refuse_any(array == 0, name, "is a width of zero", "give that Gaussian a positive width")
    return np.abs(array)


def shaped_array(arrays: Mapping[str, Any], name: str, shape: tuple[int, ...], why: str) -> Floats:
    array = finite_array(arrays, name, len(shape))
    if array.shape != shape:
        raise FormatError(
            f"{name!r} must be {shape_text(shape)} ({why}), but is {shape_text(array.shape)}"
        )
    return array


def shape_text(shape: tuple[int, ...]) -> str:
    if len(shape) == 1:
        return f"a list of {shape[0]}"
    return " x ".join(map(str, shape)) or "a single value"


def _as_floats(name: str, value: Any) -> Floats:
    try:
        check_size(name, tuple(getattr(value, "shape", ())))
        if hasattr(value, "detach"):  # a PyTorch tensor, which may be on a GPU or have 16 bits
            value = value.detach().cpu()
            value = (value.double() if value.is_floating_point() else value).numpy()
        with np.errstate(all="ignore"):
            return np.asarray(value).astype(np.float64, casting="same_kind")
    except (TypeError, ValueError, RuntimeError) as error:
        raise FormatError(f"{name!r} is not an array of real numbers") from error


def _refuse_any(faulty: Any, name: str, cause: str, hint: str) -> None:
    if faulty.any():
        place = ", ".join(map(str, np.argwhere(faulty)[0]))
        raise FormatError(f"{name}[{place}] (counting from 0) {cause}", hint=hint)
