"""`fmltool plot`"""

from typing import Any

import click

from fmltool.cli.options import (
    comma_separated,
    parse_assignments,
    refuse_to_overwrite,
    system_options,
)
from fmltool.views import check_picture_path


@click.command()
@click.argument("system")
@click.argument("assignments", nargs=-1, metavar="[NAME=VALUE]...")
@click.option("-o", "--out", required=True, metavar="PICTURE", help="A .png, .svg or .pdf file.")
@click.option(
    "--surface",
    metavar="A[,B]",
    multiple=True,
    callback=comma_separated,
    help="Draw the outputs over one or two inputs.",
)
@click.option("--original", metavar="SYSTEM", help="Lay this system under the terms or surface.")
@click.option(
    "--only",
    metavar="A,B",
    multiple=True,
    callback=comma_separated,
    help="Draw these variables only.",
)
@system_options
def plot(
    system: str,
    assignments: tuple[str, ...],
    out: str,
    surface: tuple[str, ...] | None,
    original: str | None,
    only: tuple[str, ...] | None,
    **reading: Any,
) -> None:
    """Draw the terms of SYSTEM, one inference, or a surface.

    With NAME=VALUE for each input it draws that inference. With --surface, the values hold the
    other inputs, which otherwise stay in the middle of their ranges.

    \b
    Examples:
      fmltool plot tipper.fml -o terms.png
      fmltool plot tipper.fml food=8 service=3 -o inference.svg
      fmltool plot tipper.fml --surface food,service -o surface.pdf
      fmltool plot tuned.fml --original tipper.fml -o change.png
    """
    from fmltool import formats

    check_picture_path(out)
    refuse_to_overwrite(out, [system, original], "-o")
    loaded = formats.load(system, **reading)
    values = parse_assignments(assignments, loaded)
    before = formats.load(original, **reading) if original else None

    from fmltool.views import plots

    choices: dict[str, Any] = {"surface": surface or (), "only": only or ()}
    plots.save_figure(plots.plot(loaded, values, original=before, pyplot=False, **choices), out)
