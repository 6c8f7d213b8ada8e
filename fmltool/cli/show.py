"""`fmltool show`"""

from typing import Any

import click

from fmltool.cli.options import system_options


@click.command()
@click.argument("system")
@click.option("--all", "whole", is_flag=True, help="Do not shorten long lists.")
@system_options
def show(system: str, whole: bool, **reading: Any) -> None:
    """Print the variables, terms and rules of SYSTEM.

    \b
    Example:
      fmltool show tipper.fml
    """
    from fmltool import formats
    from fmltool.views.description import BRIEF, WHOLE, as_text

    click.echo(as_text(formats.load(system, **reading), WHOLE if whole else BRIEF))
