"""`fmltool diff`"""

from typing import Any

import click

from fmltool.cli.options import echo_json, json_option, system_options


@click.command()
@click.argument("a")
@click.argument("b")
@click.option("--all", "whole", is_flag=True, help="Do not shorten long lists.")
@json_option
@system_options
def diff(a: str, b: str, whole: bool, as_json: bool, **reading: Any) -> None:
    """Tell how system B differs in meaning from system A.

    It lists the terms that moved, the rules that changed, came or went, and the inputs at which
    the outputs differ most. The exit status is 1 if the systems differ.

    \b
    Example:
      fmltool diff tipper.fml tuned.fml
    """
    from fmltool import formats
    from fmltool.views.difference import compare

    difference = compare(formats.load(a, **reading), formats.load(b, **reading))
    if as_json:
        echo_json(difference.as_dict())
    else:
        click.echo(difference.as_text(None) if whole else difference)
    click.get_current_context().exit(0 if difference.same else 1)
