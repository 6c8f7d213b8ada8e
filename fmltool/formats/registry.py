"""The file formats, and what each one's `read` and `write` give back."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from inspect import signature
from pathlib import Path
from typing import Any, Literal

from fmltool.common.files import PathLike
from fmltool.common.garbage_collection import collection_paused
from fmltool.errors import FormatError, did_you_mean
from fmltool.model import FuzzySystem

Action = Literal["read", "write"]

EXACT = 1e-9
"""What rounding alone can do to an output, as a share of its range."""


@dataclass(frozen=True)
class Imported:
    """A system read from a file, and what the user should know about the reading."""

    system: FuzzySystem
    notes: tuple[str, ...] = ()
    """Loading gives these as a warning."""
    checks: tuple[str, ...] = ()
    """How the reader checked its result. Only a conversion reports these."""


@dataclass(frozen=True)
class Exported:
    """A system as the bytes of a file, and how that file differs from it."""

    data: bytes
    notes: tuple[str, ...] = ()
    tolerance: float = EXACT
    """How far the file's outputs may lie from the system's, as a share of their range."""
    renamed: Mapping[str, str] = field(default_factory=dict)
    """For each variable whose name changed, its name in the file."""
    read_options: Mapping[str, Any] = field(default_factory=dict)
    """What a reader must be told about the file, besides the options that it was written with."""


@dataclass(frozen=True)
class Format:
    """A module with `read(data, **options)` and `write(system, **options)`, imported on use."""

    title: str
    module: str
    holds_only_tsk: bool = False

    @collection_paused()
    def read(self, data: bytes, **options: Any) -> Imported:
        self.check_options("read", options)
        imported: Imported = import_module(self.module).read(data, **options)
        return imported

    @collection_paused()
    def write(self, system: FuzzySystem, *path: PathLike, **options: Any) -> Exported:
        self.check_options("write", options)
        exported: Exported = import_module(self.module).write(system, *path, **options)
        return exported

    def options(self, action: Action) -> list[str]:
        """The keywords that reading or writing this format takes."""
        _, *parameters = signature(getattr(import_module(self.module), action)).parameters.values()
        return [each.name for each in parameters if each.kind != each.POSITIONAL_ONLY]

    def check_options(self, action: Action, given: Iterable[str]) -> None:
        for name in given:
            if name not in (known := self.options(action)):
                message = f"the option {name!r} does not apply when you {action} {self.title}"
                raise FormatError(message, hint=did_you_mean(name, known) or "leave it out")


FML = Format("FML", "fmltool.formats.fml")
FML_SUFFIXES = (".fml", ".xml", ".flc", ".txt")
CODE = Format("generated code", "fmltool.formats.codegen")
BY_SUFFIX = {
    ".fis": Format("MATLAB .fis", "fmltool.formats.fis"),
    ".t2fis": Format("MATLAB .fis", "fmltool.formats.fis"),
    ".fcl": Format("FCL", "fmltool.formats.fcl"),
    ".fll": Format("fuzzylite .fll", "fmltool.formats.fll"),
    ".npz": Format(".npz arrays", "fmltool.formats.trained.npz", holds_only_tsk=True),
    ".mat": Format("MBGD_RDA .mat", "fmltool.formats.trained.mat", holds_only_tsk=True),
    ".pt": Format("PyTSK state_dict", "fmltool.formats.trained.pytsk", holds_only_tsk=True),
    ".pth": Format("PyTSK state_dict", "fmltool.formats.trained.pytsk", holds_only_tsk=True),
    **dict.fromkeys((".h", ".js", ".py", ".st"), CODE),
}


def format_of(path: PathLike) -> Format:
    """The format that a suffix names. FML comes under many suffixes, so it takes the rest."""
    return BY_SUFFIX.get(Path(path).suffix.lower(), FML)
