"""The `fmltool` command. Each subcommand is a module of this package, imported when it is run."""

import gc
import io
import sys
import warnings
from importlib import import_module
from typing import Any, NoReturn

import click

from fmltool.common.text import printable
from fmltool.errors import FmlError, did_you_mean

COMMANDS = (
    "infer",
    "score",
    "validate",
    "learn",
    "convert",
    "features",
    "show",
    "plot",
    "diff",
    "explore",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            if not ctx.resilient_parsing and (hint := did_you_mean(cmd_name, COMMANDS)):
                ctx.fail(f"there is no command {cmd_name!r}; {hint}")
            return None
        command: click.Command = getattr(import_module(f"fmltool.cli.{cmd_name}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):  # a name may not fit the console's code page
                stream.reconfigure(errors="backslashreplace")
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            # NumPy's own remarks on overflow name nothing that the user could fix.
            warnings.filterwarnings("ignore", ".* encountered in ", RuntimeWarning)
            try:
                return super().invoke(ctx)
            except BrokenPipeError:
                raise  # click ends quietly
            except (FmlError, OSError) as error:
                _fail(str(error))
            except MemoryError:
                _fail("there is not enough memory for this; try a smaller system or table")


def _fail(message: str) -> NoReturn:
    lines = map(printable, message.split("\n"))
    click.echo("error: " + "\n".join(lines), err=True)
    raise click.exceptions.Exit(1)


def _show_warning(message: Warning | str, *_where: Any, **_more: Any) -> None:
    for line in str(message).split("\n"):
        click.echo(f"warning: {printable(line)}", err=True)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="fmltool")
def main() -> None:
    """Load, validate, run, tune and convert fuzzy systems written in FML (IEEE 1855).

    \b
    Example:
      fmltool infer tipper.fml food=8 service=3
    """


def run() -> None:
    """Run the command in a process of its own."""
    gc.set_threshold(500_000)  # importing polars or Numba makes many objects and no garbage
    try:
        main()
    finally:
        gc.freeze()  # or Python searches all of Numba for cycles before it exits
