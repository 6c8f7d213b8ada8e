"""A system's file, read again whenever it changes."""

import threading
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fmltool import formats
from fmltool.common.files import PathLike
from fmltool.engine import Engine
from fmltool.errors import FmlError, FmlWarning
from fmltool.model import FuzzySystem


@dataclass(frozen=True)
class Snapshot:
    """The file at one moment. While it is broken, the system is the last one that could be read."""

    version: str = ""
    system: FuzzySystem | None = None
    engine: Engine | None = None
    errors: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    stale: bool = False


class FollowedFile:
    def __init__(self, path: PathLike, **reading: Any) -> None:
        self.path = Path(path)
        self._reading = reading
        self._snapshot = Snapshot()
        self._lock = threading.Lock()

    def current(self) -> Snapshot:
        with self._lock:
            version = self._version()
            if version != self._snapshot.version:
                self._snapshot = self._read(version)
            return self._snapshot

    def _version(self) -> str:
        try:
            status = self.path.stat()
        except OSError:
            return "missing"
        return f"{status.st_ino}-{status.st_mtime_ns}-{status.st_ctime_ns}-{status.st_size}"

    def _read(self, version: str) -> Snapshot:
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", FmlWarning)
                system = formats.load(self.path, **self._reading)
        except FmlError as error:
            last = self._snapshot
            stale = last.system is not None
            return replace(last, version=version, errors=_lines(error), warnings=(), stale=stale)
        remarks = [each.message for each in caught if each.category is FmlWarning]
        try:
            return Snapshot(version, system, Engine(system), (), _lines(*remarks))
        except FmlError as error:  # without rules, say, there are still terms to look at
            return Snapshot(version, system, None, _lines(error), _lines(*remarks))


def _lines(*messages: object) -> tuple[str, ...]:
    """One line for each finding, without the heading that a list of them has."""
    lines = (line for message in messages for line in str(message).splitlines())
    return tuple(line for line in lines if not line.endswith(" errors:"))
