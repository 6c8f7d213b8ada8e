"""Options that several commands share."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import click

from fmltool.errors import InputError

Command = TypeVar("Command", bound=Callable[..., Any])

encoding_option = click.option(
    "--encoding", help="The text encoding of tables, such as cp1252 or big5. Default: detected."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def reading_options(command: Command) -> Command:
    """Add `shapes` and `tsk_constant`, the keywords of `fmltool.load`."""
    shapes = click.option(
        "--shapes",
        type=click.Choice(["jfml", "classic"]),
        help="How left, right and pi shapes are meant. Default: told from the file.",
    )
    tsk_constant = click.option(
        "--tsk-constant",
        type=click.Choice(["first", "last"]),
        help="Where the constant of a TSK term stands. Default: told from the file.",
    )
    return shapes(tsk_constant(command))


def parse_assignments(assignments: Iterable[str]) -> dict[str, float]:
    """Read `NAME=VALUE` words. A name may itself hold blanks or an equals sign."""
    values: dict[str, float] = {}
    for assignment in assignments:
        name, _, text = (part.strip() for part in assignment.rpartition("="))
        if not name:
            raise click.UsageError(f"{assignment!r} is not of the form NAME=VALUE")
        if name in values:
            raise click.UsageError(f"{name!r} is given twice")
        try:
            values[name] = float(text)
        except ValueError:
            mend = "write it with a decimal point, as in 2.5" if "," in text else None
            raise InputError(f"{name} is {text!r}, which is not a number", mend=mend) from None
    return values
