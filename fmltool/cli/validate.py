"""`fmltool validate`"""

from typing import Any

import click

from fmltool.cli.options import echo_json, json_option, system_options
from fmltool.errors import Diagnostic, Severity


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--strict", is_flag=True, help="Make every departure from IEEE 1855 an error.")
@click.option("--portability", is_flag=True, help="Also report what JFML computes differently.")
@click.option("--all", "whole", is_flag=True, help="Do not fold repeats of one kind.")
@json_option
@system_options
def validate(files: tuple[str, ...], whole: bool, as_json: bool, **options: Any) -> None:
    """Check the syntax, meaning and logic of each FILE.

    The exit status is 1 if there is an error. Warnings leave it at 0.

    \b
    Example:
      fmltool validate tipper.fml --strict
    """
    from fmltool.checks import validation
    from fmltool.views.diagnostics import report

    everything: list[Diagnostic] = []
    for file in files:
        diagnostics = validation.validate(file, **options)
        if not as_json:
            gap = "\n" if everything else ""
            click.echo(gap + report(file, diagnostics, fold=not whole))
        everything += diagnostics
    if as_json:
        echo_json([vars(each) | {"mend": each.hint} for each in everything])
    if any(diagnostic.severity == Severity.ERROR for diagnostic in everything):
        raise click.exceptions.Exit(1)
