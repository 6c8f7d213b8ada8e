"""What the options of all learning methods share: their help, their kinds and their ranges."""

import math
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from fmltool.errors import LearningError


class OptionError(LearningError):
    """An option is unknown, out of range, or not one of the chosen method's."""


def option(default: Any, help_text: str, least: float | None = None, most: float = math.inf) -> Any:
    """A field that the command line offers too."""
    return field(default=default, metadata={"help": help_text, "range": (least, most)})


@dataclass(frozen=True, kw_only=True)
class MethodOptions:
    """An option left at None is chosen by the learner."""

    def __post_init__(self) -> None:
        hints = get_type_hints(type(self))
        for each in fields(self):
            value = getattr(self, each.name)
            if each.metadata and not (value is None and each.default is None):
                check_value(each.name, value, kind_in(hints[each.name]), *each.metadata["range"])


def kind_in(hint: Any) -> Any:
    """The type that an annotation allows, apart from None."""
    parts = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    return next(part for part in parts if part is not NoneType)


def check_value(
    name: str, value: Any, kind: Any, least: float | None = None, most: float = math.inf
) -> None:
    """Refuse a value of the wrong kind, or outside its range."""
    if get_origin(kind) is Literal and value not in get_args(kind):
        wanted = f"one of {', '.join(get_args(kind))}"
    elif kind in (int, float) and not isinstance(value, Integral if kind is int else Real):
        wanted = "a whole number" if kind is int else "a number"
    elif least is not None and not (least <= value <= most and value < math.inf):
        wanted = f"from {least} to {most:,}" if most < math.inf else f"at least {least}"
    else:
        return
    raise OptionError(f"{name} must be {wanted}, not {value!r}")
