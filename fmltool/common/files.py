"""Writing a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from fmltool.errors import FmlError

PathLike = str | os.PathLike[str]

_OPEN_FILES = ("/dev/stdout", "/dev/stderr", "/dev/fd/")  # the shell may be appending to a file


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Open a draft that takes the place of `path` only if the block ends without a fault."""
    try:
        if is_stream(path):
            with Path(path).open("ab") as stream:
                yield stream
            return
        target = Path(path).resolve()  # so that a link stays a link
        if target.exists():
            target.open("ab").close()  # renaming would get past a write-protected file
        draft = target.with_name(f".{os.urandom(6).hex()}.part")
        stream = draft.open("xb")
        try:
            with stream:
                if target.exists():
                    shutil.copymode(target, draft)  # first, so that private data stays private
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise FmlError(f"cannot be written: {error.strerror or error}", file=path) from error


def check_writable(out: PathLike) -> None:
    """Fail before long work as writing would fail after it."""
    path = Path(out)
    special = is_stream(path)
    folder = path.resolve().parent
    faults = {
        "it is a folder": path.is_dir(),
        "its folder does not exist": not special and not folder.is_dir(),
        "its folder is read-only": not special and not os.access(folder, os.W_OK),
        "it is read-only": path.exists() and not os.access(path, os.W_OK),
    }
    for cause, holds in faults.items():
        if holds:
            raise FmlError(f"cannot be written: {cause}", file=out)


def is_stream(path: PathLike) -> bool:
    """Whether this is a pipe or a device such as standard output, which cannot be replaced."""
    opened = Path(path).as_posix().startswith(_OPEN_FILES)
    return opened or Path(path).is_char_device() or Path(path).is_fifo()
