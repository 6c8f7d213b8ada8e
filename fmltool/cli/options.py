"""Options that several commands share."""

import json
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from fmltool.common.files import is_stream
from fmltool.errors import InputError

if TYPE_CHECKING:
    from fmltool.model import FuzzySystem

Command = TypeVar("Command", bound=Callable[..., Any])

_COMMA_BETWEEN = re.compile(r"=[-+.\deE]+,(.*=|$)")  # a=1,b=2 or a=1, b=2

encoding_option = click.option(
    "--encoding",
    help="The code page of files that are not Unicode, such as cp1252 or big5. Default: guessed.",
)
decimal_option = click.option(
    "--decimal",
    type=click.Choice(["point", "comma", ".", ","]),
    metavar="[point|comma]",
    help="The decimal mark of tables, for numbers such as 8.500. Default: told from the cells.",
)
outside_option = click.option(
    "--outside",
    type=click.Choice(["hold", "clip", "extend", "refuse"]),
    help="An input outside its domain: hold the degrees of the nearer end, clip it, extend the "
    "formulas, or refuse it. Default: as the system says, or else hold with a warning.",
)
threshold_option = click.option(
    "--threshold",
    type=click.FloatRange(0, 1),
    help="For a classifier: the score below which a row is unrecognised.",
)
threads_option = click.option(
    "--threads", type=click.IntRange(min=1), help="The most threads to use. Default: all cores."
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


def system_options(command: Command) -> Command:
    """Add all keywords of `fmltool.load` that settle how a system's file is read."""
    dialect = click.option(
        "--dialect",
        type=click.Choice(["iec", "fuzzylite", "jfuzzylogic", "octave"]),
        help="The tool that an FCL or .fis file was written for. Default: told from the file.",
    )
    return encoding_option(dialect(reading_options(command)))


def parse_assignments(
    assignments: Iterable[str], system: "FuzzySystem | None" = None
) -> dict[str, Any]:
    """Read `NAME=VALUE` words. A name or a label may itself hold blanks or an equals sign.

    The value stays text for a column that `system` encodes.
    """
    values: dict[str, Any] = {}
    encoded = sorted({*map(system.column_of, system.encodings)}, key=len) if system else []
    for assignment in assignments:
        name, _, text = (part.strip() for part in assignment.rpartition("="))
        for column in encoded:
            if assignment.startswith(f"{column}="):
                name, text = column, assignment[len(column) + 1 :]
        if not name:
            raise click.UsageError(f"{assignment!r} is not of the form NAME=VALUE")
        if _COMMA_BETWEEN.search(assignment):
            raise click.UsageError(f"separate the values by blanks, not commas: {assignment!r}")
        if name in values:
            raise click.UsageError(f"{name!r} is given twice")
        try:
            values[name] = text if name in encoded else float(text or "nan")
        except ValueError:
            hint = "write it with a decimal point, as in 2.5" if "," in text else None
            raise InputError(f"{name} is {text!r}, which is not a number", hint=hint) from None
    return values


def comma_separated(
    _context: click.Context, _option: click.Parameter, given: tuple[str, ...]
) -> tuple[str, ...] | None:
    """The callback of an option that takes A,B and may be repeated."""
    return tuple(word.strip() for words in given for word in words.split(",")) or None


def columns_option(flag: str, text: str) -> Callable[[Command], Command]:
    """An option for A,B that may be repeated. It is split later, as a name may hold a comma."""

    def join(_context: click.Context, _option: click.Parameter, given: Iterable[str]) -> str | None:
        return ",".join(given) or None

    return click.option(flag, metavar="A,B", multiple=True, callback=join, help=text)


def refuse_to_overwrite(out: str | None, sources: Iterable[str | None], option: str) -> None:
    """Stop before a result takes the place of a file that the command reads or also writes.

    A source is a file, a folder (for the tables in it), or `-` for standard input.
    """
    if not out or is_stream(out):
        return
    for source in filter(None, sources):
        if source == "-":
            clashes = ["the file on standard input"] if _is_standard_input(out) else []
        elif Path(source).is_dir():
            from fmltool.tables.reading import files_among

            clashes = [str(file) for file in files_among(source) if same_file(file, Path(out))]
        else:
            clashes = [source] if same_file(Path(source), Path(out)) else []
        if clashes:
            raise click.UsageError(f"{option} would overwrite {clashes[0]}; choose another name")


def _is_standard_input(path: str) -> bool:
    try:
        return os.path.samestat(os.fstat(0), Path(path).stat())
    except OSError:
        return False


def same_file(one: Path, other: Path) -> bool:
    """Names that differ in case are one file on Windows and macOS."""
    if one.exists() and other.exists():
        return one.samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)


def echo_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2))
