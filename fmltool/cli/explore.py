"""`fmltool explore`"""

from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from fmltool.cli.options import system_options
from fmltool.errors import FmlError


@click.command()
@click.argument("system")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Default: any free one.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@system_options
def explore(system: str, port: int, no_browser: bool, **reading: Any) -> None:
    """Open a rule viewer for SYSTEM in the browser.

    The page has a slider for each input, and follows the file as you edit it. Only this machine
    can reach it. Ctrl-C stops it.

    \b
    Example:
      fmltool explore tipper.fml
    """
    import webbrowser
    from threading import Thread

    from fmltool.views.explorer import Explorer, FollowedFile

    if not Path(system).is_file():
        raise FmlError("is not a file", file=system)
    explorer = Explorer(FollowedFile(system, **reading), port)
    click.echo(explorer.url)
    click.echo("Press Ctrl-C to stop.", err=True)
    if not no_browser:
        # Some browsers do not return until they have the page.
        Thread(target=webbrowser.open, args=[explorer.url], daemon=True).start()
    with suppress(KeyboardInterrupt):
        explorer.run()
