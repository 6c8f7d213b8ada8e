"""Writing a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from fmltool.errors import FmlError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Open a draft that takes the place of `path` only if the block ends without a fault."""
    try:
        if Path(path).is_char_device() or Path(path).is_fifo():
            with Path(path).open("wb") as stream:
                yield stream
            return
        target = Path(path).resolve()  # so that a link stays a link
        if target.exists():
            target.open("ab").close()  # renaming would get past a write-protected file
        draft = target.with_name(f".{os.urandom(6).hex()}.part")
        stream = draft.open("xb")
        try:
            with stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise FmlError(f"cannot be written: {error.strerror or error}", file=path) from error
