"""`fmltool explore`"""

from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from fmltool.cli.options import system_options


@click.command()
@click.argument("system")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Default: any free one.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@system_options
def explore(system: str, port: int, no_browser: bool, **reading: Any) -> None:
    """Open SYSTEM in the designer, in the browser. A new name starts a new system.

    Try inputs, drag terms, edit rules, and tune on a table. Nothing is written until you save.
    The page needs the secret in the printed address, and only this machine can reach it. Ctrl-C
    stops it.

    \b
    Examples:
      fmltool explore tipper.fml
      fmltool explore new.fml
    """
    import webbrowser
    from tempfile import TemporaryDirectory
    from threading import Thread

    from fmltool.designer import Server
    from fmltool.designer.session import Session

    server = Server(Session(system, **reading), port)
    click.echo(server.url)
    click.echo("Press Ctrl-C to stop.", err=True)
    with TemporaryDirectory() as private, suppress(KeyboardInterrupt):
        if not no_browser:
            # Other users can read a browser's arguments, so the secret goes through a file.
            start = Path(private, "designer.html")
            start.write_text(f'<meta http-equiv="refresh" content="0; url={server.url}">')
            # Some browsers do not return until they have the page.
            Thread(target=webbrowser.open, args=[start.as_uri()], daemon=True).start()
        server.run()
