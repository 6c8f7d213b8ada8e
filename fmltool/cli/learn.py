"""`fmltool learn`: tune a system on a table, or build one from it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import Field, astuple, fields
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

import click

from fmltool import formats
from fmltool.cli import options
from fmltool.common.files import check_writable
from fmltool.common.text import printable
from fmltool.errors import ConversionError
from fmltool.formats.registry import BY_SUFFIX, FML, format_of
from fmltool.learning.methods import METHODS, OptionError, kind_in
from fmltool.learning.plan import Plan, Result, make_plan
from fmltool.learning.task import Generation, progress_bar, stopping_on_interrupt
from fmltool.views import check_picture_path

_Use = tuple[str, Field[Any], Any]
"""A method's name, its field for an option, and the field's type."""


class _Learn(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """The shell expands `--test test/*.csv`, and all but the first would be learned from."""
        words = list(args)  # parsing consumes them
        rest = super().parse_args(ctx, args)
        tables = [word for word in ctx.params.get("files") or () if not _is_system(word)]
        for flag, test, after in zip(words, words[1:], words[2:], strict=False):
            if flag == "--test" and after in tables and len(tables) > 1:
                raise click.UsageError(
                    f"--test takes one TABLE, {test}, so {after} would be learned from; "
                    "name a folder or repeat --test, and give the tables to learn from first",
                    ctx,
                )
        return rest


@click.command(cls=_Learn)
@click.argument("files", metavar="[SYSTEM] TABLE...", nargs=-1, required=True)
@click.option("-o", "--out", metavar="SYSTEM", required=True, help="The system to write.")
@options.columns_option(
    "--target",
    "The columns to predict. Default: the system's outputs, else the last column.",
)
@options.columns_option(
    "--inputs",
    "The columns to learn from. Default: the system's inputs, else all others but ids.",
)
@click.option(
    "--test", metavar="TABLE", multiple=True, help="Rows to report on, not to learn from."
)
@click.option(
    "--method",
    type=click.Choice(list(METHODS)),
    help="Default: ga; nefclass-m for over 30 classes, or classes from 200 inputs or more.",
)
@click.option(
    "--task",
    type=click.Choice(["classification", "regression"]),
    help="Default: classification for a target of text or of two values.",
)
@click.option("--weights", metavar="COLUMN", help="How much each row counts. [ga]")
@click.option("--balanced", is_flag=True, help="Let all classes count alike. [ga]")
@click.option("--cv", metavar="N", type=click.IntRange(min=2), help="Cross-validate in N folds.")
@click.option("--path", metavar="FOLDER", help="Save the best system of each size. [ga]")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Default: 0.")
@click.option("--history", metavar="TABLE", help="Write the errors of each generation.")
@click.option("--plot", metavar="PICTURE", help="Draw those errors: .png, .svg or .pdf.")
@options.json_option
@options.threads_option
@options.decimal_option
@options.system_options
def learn(
    files: Sequence[str],
    out: str,
    test: Sequence[str],
    history: str | None,
    plot: str | None,
    as_json: bool,
    **request: Any,
) -> None:
    """Tune a system on a table, or build one from the table alone.

    A TABLE is a CSV, TSV, xlsx or Parquet file, a folder of them, or - for standard input.
    Ctrl-C saves the best system so far. The last options belong to the methods in brackets.

    \b
    Examples:
      fmltool learn tipper.fml tipper.csv -o tuned.fml
      fmltool learn fan.csv --method tsk -o fan-learned.fml
    """
    from fmltool.views.summary import describe_plan, describe_result

    start, tables = (files[0], files[1:]) if _is_system(files[0]) else (None, files)
    if not tables:
        raise click.UsageError(f"give a TABLE to tune {start} on")
    _check_outputs(out, history, plot, start, [*tables, *test])
    reading = {name: request.pop(name) for name in ("shapes", "tsk_constant", "dialect")}
    system = formats.load(start, encoding=request["encoding"], **reading) if start else None
    try:
        plan = make_plan(tables, system=system, test=test or None, **request)
    except OptionError as error:
        raise click.UsageError(str(error)) from None
    assert plan.data
    _check_format(out, plan)
    click.echo(describe_plan(plan), err=as_json)
    _print_notes(plan.data.notes)
    with stopping_on_interrupt(plan.task.progress):
        with progress_bar(plan.task.progress, plan.method.name):
            fit = plan.fit()
        _print_notes([*fit.notes, *formats.save(fit.system, out)])
        with progress_bar(plan.task.progress, "cross-validation" if plan.folds else "scores"):
            result = plan.measure(fit)
    _print_notes(result.notes[len(plan.data.notes) + len(fit.notes) :])
    if as_json:
        options.echo_json(result.as_dict() | {"file": out})
    else:
        click.echo(f"\n{describe_result(result, out)}")
    _write_history(result, history, plot)


def _is_system(word: str) -> bool:
    """FML comes under many suffixes, so a file of another is known by its first tag."""
    from fmltool.tables.reading import SUFFIXES

    path = Path(word)
    if path.suffix.lower() in (".fml", ".xml", *BY_SUFFIX):
        return not path.is_dir()
    try:
        if path.suffix.lower() in SUFFIXES or not path.is_file():
            return False
        with path.open("rb") as stream:
            return stream.read(1024).lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"<")
    except OSError:
        return False  # the table reader will say why


def _check_outputs(
    out: str, history: str | None, plot: str | None, start: str | None, tables: Sequence[str]
) -> None:
    """A name that cannot be written must not come to light after the work is done."""
    from fmltool.tables.reading import SUFFIXES
    from fmltool.tables.writing import check_table_path

    if Path(out).suffix.lower() in SUFFIXES:
        raise click.UsageError(
            f"-o names the learned system, such as tuned.fml, not a table: {out}"
        )
    options.refuse_to_overwrite(out, tables, "-o")
    options.refuse_to_overwrite(history, [out, start, *tables], "--history")
    options.refuse_to_overwrite(plot, [out, history, start, *tables], "--plot")
    if history:
        check_table_path(history)
    if plot:
        check_picture_path(plot)
    for path in filter(None, (out, history, plot)):
        check_writable(path)


def _check_format(out: str, plan: Plan) -> None:
    """Tuning keeps a system's kind, so a format that cannot hold the start cannot hold the end."""
    form, hint = format_of(out), "write FML, and convert that afterwards"
    if form is not FML and plan.system and plan.system.rules:
        try:
            form.write(plan.system)
        except ConversionError as error:
            raise ConversionError(error.message, file=out, hint=hint) from None
    elif form.holds_only_tsk and not plan.method.makes_tsk:
        message = f"{form.title} can hold only TSK systems, and {plan.method.name} makes none"
        raise ConversionError(message, file=out, hint=hint)


def _print_notes(notes: Sequence[str]) -> None:
    for note in notes:
        click.echo(f"note: {printable(note)}", err=True)


def _write_history(result: Result, history: str | None, plot: str | None) -> None:
    if history:
        import polars as pl

        from fmltool.tables import write

        schema: dict[str, Any] = {column.name: column.type for column in fields(Generation)}
        write(pl.DataFrame(list(map(astuple, result.history)), schema, orient="row"), history)
    if plot:
        from fmltool.views.plots import save_history

        save_history(result.history, plot, measure="error")


def _method_options() -> list[click.Option]:
    """One option for each name. It is None unless it is given, so each method keeps its default."""
    uses: dict[str, list[_Use]] = defaultdict(list)
    for method in METHODS.values():
        hints = get_type_hints(method.options)
        for option in fields(method.options):
            if "help" in option.metadata:
                uses[option.name].append((method.name, option, kind_in(hints[option.name])))
    return [_option(name, found) for name, found in uses.items()]


def _option(name: str, uses: list[_Use]) -> click.Option:
    flag, kind = name.replace("_", "-"), uses[0][2]
    origin: object = get_origin(kind)
    settings: dict[str, Any] = {"type": kind}
    if origin is Literal:
        words = dict.fromkeys(word for _, _, literal in uses for word in get_args(literal))
        settings = {"type": click.Choice(list(words))}
    elif origin is tuple:
        settings = {"metavar": "A,B", "multiple": True, "callback": options.comma_separated}
    declaration = f"--{flag}/--no-{flag}" if kind is bool else f"--{flag}"
    return click.Option([declaration], default=None, help=_help(uses), **settings)


def _help(uses: list[_Use]) -> str:
    methods: dict[str, list[str]] = defaultdict(list)
    for method, option, _ in uses:
        default = "" if option.default in (None, ()) else f"={option.default}".lower()
        methods[option.metadata["help"]].append(method + default)
    return " ".join(f"{text} [{', '.join(names)}]" for text, names in methods.items())


learn.params.extend(_method_options())
