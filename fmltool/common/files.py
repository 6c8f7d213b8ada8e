"""Writing a file whole or not at all."""

import os
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from fmltool.errors import FmlError

PathLike = str | os.PathLike[str]

_OPEN_FILES = ("/dev/stdout", "/dev/stderr", "/dev/fd/")  # the shell may be appending to a file


class _Terminated(BaseException):
    pass


@contextmanager
def _unwinding_on_termination() -> Iterator[None]:
    """Let SIGTERM and SIGHUP remove drafts and temporary files before they end the process."""

    def unwind(number: int, _frame: object) -> None:
        raise _Terminated(number)

    numbers = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
    in_main = threading.current_thread() is threading.main_thread()
    unhandled = [n for n in numbers if in_main and signal.getsignal(n) == signal.SIG_DFL]
    for number in unhandled:
        signal.signal(number, unwind)
    try:
        yield
    except _Terminated as terminated:
        signal.signal(terminated.args[0], signal.SIG_DFL)
        signal.raise_signal(terminated.args[0])
        raise SystemExit(128 + terminated.args[0]) from None  # process 1 ignores the signal
    finally:
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Open a draft that takes the place of `path` only if the block ends without a fault."""
    try:
        with _unwinding_on_termination(), _draft_of(path) as stream:
            yield stream
    except OSError as error:
        raise FmlError(f"cannot be written: {error.strerror or error}", file=path) from error


@contextmanager
def _draft_of(path: PathLike) -> Iterator[BinaryIO]:
    if is_stream(path):
        with Path(path).open("ab") as stream:
            yield stream
        return
    target = Path(path).resolve()  # so that a link stays a link
    if target.exists():
        target.open("ab").close()  # renaming would get past a write-protected file
    draft = target.with_name(f".{os.urandom(6).hex()}.part")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                _copy_access(target, draft)  # first, so that private data stays private
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _copy_access(target: Path, draft: Path) -> None:
    old, new = target.stat(), draft.stat()
    if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
        try:
            os.chown(draft, old.st_uid, old.st_gid)
        except PermissionError:
            raise OSError("its owner and group cannot be kept; choose another name") from None
    shutil.copystat(target, draft)  # with access lists and other attributes
    os.utime(draft)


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
