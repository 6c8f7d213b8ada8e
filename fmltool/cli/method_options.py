"""Command-line options made from the fields of the learners' options."""

from collections import defaultdict
from dataclasses import Field, fields
from typing import Any, Literal, get_args, get_origin, get_type_hints

import click

from fmltool.cli.options import comma_separated
from fmltool.learning.methods import METHODS
from fmltool.learning.options import kind_in

_Use = tuple[str, Field[Any], Any]
"""A method's name, its field for an option, and the field's type."""


def method_options() -> list[click.Option]:
    """One option for each name. It is None unless it is given, so each method keeps its default."""
    uses: dict[str, list[_Use]] = defaultdict(list)
    for method in METHODS.values():
        hints = get_type_hints(method.options)
        for option in fields(method.options):
            if "help" in option.metadata:
                uses[option.name].append((method.name, option, kind_in(hints[option.name])))
    return [_option(name, found) for name, found in uses.items()]


def _option(name: str, uses: list[_Use]) -> click.Option:
    flag, kind = name.replace("_", "-"), uses[0][2]
    origin: object = get_origin(kind)
    settings: dict[str, Any] = {"type": kind}
    if origin is Literal:
        words = dict.fromkeys(word for _, _, literal in uses for word in get_args(literal))
        settings = {"type": click.Choice(list(words))}
    elif origin is tuple:
        settings = {"metavar": "A,B", "multiple": True, "callback": comma_separated}
    declaration = f"--{flag}/--no-{flag}" if kind is bool else f"--{flag}"
    return click.Option([declaration], default=None, help=_help(uses), **settings)


def _help(uses: list[_Use]) -> str:
    methods: dict[str, list[str]] = defaultdict(list)
    for method, option, _ in uses:
        default = "" if option.default in (None, ()) else f"={option.default}".lower()
        methods[option.metadata["help"]].append(method + default)
    return " ".join(f"{text} [{', '.join(names)}]" for text, names in methods.items())
