"""`fmltool show`"""

from typing import Any

import click

from fmltool.cli.options import columns_option, decimal_option, system_options


@click.command()
@click.argument("system")
@click.option("--on", metavar="TABLE", multiple=True, help="Measure the rules and inputs on it.")
@columns_option("--target", "With --on: the columns of right values. Default: the outputs.")
@click.option("--format", type=click.Choice(["text", "markdown", "latex"]), default="text")
@click.option("--all", "whole", is_flag=True, help="Do not shorten long lists.")
@decimal_option
@system_options
def show(
    system: str,
    on: tuple[str, ...],
    target: str | None,
    format: str,
    whole: bool,
    decimal: str | None,
    **reading: Any,
) -> None:
    """Print the variables, terms and rules of SYSTEM.

    With --on it adds each rule's support and its confidence or mean, and each input's importance.

    \b
    Examples:
      fmltool show tipper.fml
      fmltool show tipper.fml --on tipper.csv --format markdown
    """
    from fmltool import formats
    from fmltool.views.description import BRIEF, UNCUT, WHOLE, describe

    if target and not on:
        raise click.UsageError("--target names columns of a table; give that with --on")
    most = WHOLE if whole else BRIEF if format == "text" else UNCUT
    model = formats.load(system, **reading)
    marks = {"encoding": reading["encoding"], "decimal": decimal}
    click.echo(describe(model, on or None, target=target, format=format, most=most, **marks))
