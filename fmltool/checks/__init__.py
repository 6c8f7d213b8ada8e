"""Diagnostics of FML documents and of the systems in them."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fmltool.checks.validation import validate

__all__ = ["validate"]


def __getattr__(name: str) -> Any:
    # The learners import `checks.coverage`, and need none of the rest.
    if name != "validate":
        raise AttributeError(name)
    from fmltool.checks.validation import validate

    return validate
