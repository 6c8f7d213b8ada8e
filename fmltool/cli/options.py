"""Options that several commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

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
