"""Pieces of the sentences in diagnostics."""

from collections.abc import Sequence

from fmltool.model import Rule


def listed(items: Sequence[str], joint: str = "and", most: int = 6) -> str:
    """`a, b and c`, or the first few and a count of the rest."""
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} others"]
    return f"{', '.join(items[:-1])} {joint} {items[-1]}" if len(items) > 1 else "".join(items)


def exactly(value: float) -> str:
    """The shortest text that reads back as the same number."""
    return repr(float(value) + 0.0).removesuffix(".0")


def named(rule: Rule) -> str:
    return f"rule {rule.name!r}" if rule.name else f"the rule {str(rule)!r}"


def located(rule: Rule) -> str:
    """A rule other than the one that the message is about."""
    return f"{named(rule)} (line {rule.line})" if rule.line else named(rule)
