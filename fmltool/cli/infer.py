"""`fmltool infer`: the outputs for one set of inputs, or for every row of a table."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from fmltool import formats
from fmltool.cli import options
from fmltool.common.text import UNRECOGNISED, finite_or_none, number, percent, printable
from fmltool.engine import Engine, Outside
from fmltool.errors import InputError
from fmltool.learning.variables import with_threshold
from fmltool.model import classes_of


@click.command()
@click.argument("system")
@click.argument("arguments", metavar="NAME=VALUE... | TABLE...", nargs=-1)
@click.option(
    "-o", "--out", metavar="TABLE", help="The table to write: .csv, .tsv, .xlsx or .parquet."
)
@click.option("--explain", is_flag=True, help="Show which rules fire, and how they add up.")
@click.option("--scores", is_flag=True, help="For a classifier: also each class's score.")
@options.threshold_option
@options.outside_option
@options.json_option
@options.threads_option
@options.decimal_option
@options.system_options
def infer(
    system: str,
    arguments: Sequence[str],
    out: str | None,
    explain: bool,
    scores: bool,
    threshold: float | None,
    outside: Outside | None,
    as_json: bool,
    threads: int | None,
    decimal: str | None,
    **reading: Any,
) -> None:
    """Run a system on one set of inputs, or on every row of a table.

    A TABLE is a CSV, TSV, xlsx or Parquet file, a folder of them, or - for standard input. It
    comes out with a column added for each output, as CSV on standard output unless -o is given.

    \b
    Examples:
      fmltool infer tipper.fml food=8 service=3
      fmltool infer titanic.fml sex=female age=
      fmltool infer tipper.fml meals.xlsx -o tips.csv
    """
    tables = [word for word in arguments if "=" not in word or os.path.exists(word)]  # noqa: PTH110
    if tables and len(tables) < len(arguments):
        raise click.UsageError(f"{tables[0]!r} is not NAME=VALUE; give values or tables, not both")
    if tables and (explain or as_json):
        raise click.UsageError("--explain and --json are for NAME=VALUE inputs, not for a table")
    if out and not tables:
        raise click.UsageError("-o writes the results for a TABLE, and none is given")
    engine = Engine(with_threshold(formats.load(system, **reading), threshold), outside=outside)
    if scores and not any(map(classes_of, engine.system.outputs)):
        raise InputError("is not a classifier, so it has no class scores", file=system)
    if tables:
        from fmltool.tables import open_tables
        from fmltool.tables.inference import infer_in_place, infer_tables, needed_inputs

        opened = open_tables(
            tables, needed_inputs(engine), encoding=reading["encoding"], decimal=decimal
        )
        in_place = _extends_in_place(tables, opened[0].format, out)
        options.refuse_to_overwrite(out, [system] if in_place else [system, *tables], "-o")
        if in_place:
            infer_in_place(engine, opened[0], scores=scores, threads=threads)
        else:
            infer_tables(engine, opened, out, scores=scores, threads=threads)
    elif explain:
        _explain(engine, _values(engine, arguments), as_json)
    else:
        _infer_row(engine, _values(engine, arguments), scores, as_json)


def _extends_in_place(tables: Sequence[str], table_format: str, out: str | None) -> bool:
    """A lone text or Parquet file may gain its columns in place. A workbook would lose too much."""
    first = Path(tables[0])
    if not out or len(tables) > 1 or tables[0] == "-" or not first.is_file():
        return False
    suffixes = {first.suffix.lower(), Path(out).suffix.lower()}
    is_parquet = table_format == "parquet" and suffixes == {".parquet"}
    return options.same_file(first, Path(out)) and (table_format == "text" or is_parquet)


def _values(engine: Engine, assignments: Sequence[str]) -> dict[str, Any]:
    if not assignments and engine.needed:
        example = " ".join(f"{name}=…" for name in engine.needed_columns[:5])
        raise click.UsageError(f"give a TABLE, or a value for each input: {example}")
    return options.parse_assignments(assignments, engine.system)


def _explain(engine: Engine, values: dict[str, Any], as_json: bool) -> None:
    from fmltool.views.explanation import explain

    explanation = explain(engine, values)
    if as_json:
        options.echo_json(explanation.as_dict())
    else:
        click.echo(explanation)


def _infer_row(engine: Engine, values: dict[str, Any], scores: bool, as_json: bool) -> None:
    outputs = engine.predict_row(values)
    shares = {
        name: {label: float(share[0]) for label, share in by_label.items()}
        for name, by_label in (
            engine.class_scores(engine.encode(values).numbers) if scores else {}
        ).items()
    }
    if as_json:
        data = {name: finite_or_none(value) for name, value in outputs.items()}
        for name, by_label in shares.items():
            data[f"{name}_scores"] = {label: finite_or_none(x) for label, x in by_label.items()}
        options.echo_json(data)
        return
    for name, value in outputs.items():
        shown = number(value, 10) if isinstance(value, float) else value or UNRECOGNISED
        click.echo(printable(f"{name} = {shown}"))
        for label, share in shares.get(name, {}).items():
            click.echo(printable(f"  {label}: {percent(share)}"))
