"""`fmltool convert`"""

from pathlib import Path
from typing import Any

import click

from fmltool.cli.options import (
    columns_option,
    decimal_option,
    encoding_option,
    reading_options,
    refuse_to_overwrite,
)
from fmltool.common.files import is_stream
from fmltool.common.text import printable
from fmltool.formats import import_file
from fmltool.formats.registry import BY_SUFFIX, FML, FML_SUFFIXES, Format, format_of
from fmltool.system import System

_Options = dict[str, Any]
_FCL_DIALECTS = ("iec", "fuzzylite", "jfuzzylogic")
_OTHER_DIALECTS = ("ieee1855", "pre-standard", "matlab", "octave")
_SCALINGS = click.Choice(["standard", "minmax", "center"])


@click.command()
@click.argument("source", metavar="IN")
@click.argument("destination", metavar="OUT")
@click.option("--strict", is_flag=True, help="Write FML that is valid under the IEEE schema.")
@click.option(
    "--dialect",
    type=click.Choice([*_OTHER_DIALECTS, *_FCL_DIALECTS]),
    help="The dialect of OUT: the first two for FML, the next two for .fis, the rest for FCL. "
    "If only IN is FCL, an FCL dialect is that of IN.",
)
@click.option(
    "--from-dialect",
    type=click.Choice([*_FCL_DIALECTS, "octave"]),
    help="The dialect of IN, if that is FCL or .fis. Default: what the file shows.",
)
@click.option(
    "--sample-shapes",
    is_flag=True,
    help="Turn bells and sigmoids into point sets, which other FML tools can read.",
)
@click.option(
    "--precision",
    type=click.Choice(["single", "double", "fixed"]),
    help="The arithmetic of generated code; fixed is 16-bit fixed point, for C. "
    "Default: single for .h and .st, double for .js and .py.",
)
@click.option(
    "--self-test", is_flag=True, default=None, help="Add test vectors and a self-test to the code."
)
@reading_options
@click.option("--htsk/--no-htsk", default=None, help="Whether a PyTSK model is of the HTSK kind.")
@click.option(
    "--layout",
    type=click.Choice(["grid", "scatter"]),
    help="How a PyTSK model's rules are laid out, where its arrays do not show it.",
)
@click.option(
    "--epsilon", type=click.FloatRange(min=0), help="The eps of a PyTSK antecedent. Default: 1e-8."
)
@click.option(
    "--batch-norm-epsilon",
    type=click.FloatRange(min=0),
    help="The eps of its batch normalisation. Default: 1e-5.",
)
@click.option("--table", help="A trained model's data, for names, domains and scaling.")
@columns_option("--inputs", "The table's inputs, in the model's order.")
@columns_option("--target", "The table's outputs.")
@encoding_option
@decimal_option
@click.option(
    "--scaling",
    type=_SCALINGS,
    help="How the table's inputs were scaled for training; the scaling is folded in. "
    "For .mat, standard divides by n - 1, as MATLAB's zscore does.",
)
@click.option("--target-scaling", type=_SCALINGS, help="The same for the outputs.")
@click.option(
    "--approximate",
    is_flag=True,
    help="Fit a Gaussian TSK model to the system, write that, and report its error.",
)
@click.option("--rules", type=click.IntRange(min=1), help="The rules of that model.")
@click.option("--seed", type=click.IntRange(min=0), help="The seed of that fit. Default: 0.")
def convert(
    source: str, destination: str, sample_shapes: bool, approximate: bool, **options: Any
) -> None:
    """Write the system in IN to OUT, in another format or dialect.

    The suffixes name the formats: FML (.fml, .xml), MATLAB (.fis), FCL (.fcl), fuzzylite (.fll),
    and trained TSK models as NumPy arrays (.npz), MBGD_RDA files (.mat) or PyTSK weights (.pt).
    OUT can also be code that computes the system: C (.h), JavaScript (.js), Python or
    MicroPython (.py), or Structured Text (.st). With .html it is the rule viewer as one page.
    OUT is written only if it gives the same outputs as IN, or differs by no more than is stated.

    \b
    Examples:
      fmltool convert tipper.fml tipper.fis
      fmltool convert tipper.fml valid.fml --strict
      fmltool convert pendulum.fml pendulum.h --precision fixed
      fmltool convert model.pt model.fml --htsk --table train.csv --scaling standard
    """
    _check_suffix(source, destination)
    options["strict"] = options["strict"] or None
    given = {name: value for name, value in options.items() if value is not None}
    fitting = _dependent(given, ("rules", "seed"), "--approximate", approximate)
    columns = _dependent(given, ("inputs", "target", "decimal"), "--table", "table" in given)
    everywhere = {name: given.pop(name) for name in ("encoding",) if name in given}
    reading, writing = _by_side(given, format_of(source), format_of(destination))
    if "table" in reading:
        from fmltool.learning.roles import training_columns

        refuse_to_overwrite(destination, [reading["table"]], "OUT")
        reading["table"] = training_columns(reading["table"], **columns, **everywhere)
    imported = import_file(source, **reading, **everywhere)
    system, notes = imported.system, list(imported.checks)
    if approximate:
        from fmltool.learning.tsk import approximation

        fitted = approximation.approximate(system, **fitting)
        system, notes = fitted.system, [*notes, *fitted.notes]
    notes += System.of(system).save(destination, sample_shapes=sample_shapes, **writing)
    # Where OUT is standard output itself, the report must not follow the document.
    beside = is_stream(destination)
    for line in (f"wrote {destination}", *(f"  {note}" for note in notes)):
        click.echo(printable(line), err=beside)


def _check_suffix(source: str, destination: str) -> None:
    """FML under the name of a format that we lack would only mislead."""
    suffix = Path(destination).suffix.lower()
    known = (*FML_SUFFIXES, *BY_SUFFIX, ".html")
    if suffix not in ("", Path(source).suffix.lower(), *known):
        raise click.UsageError(f"no format has the suffix {suffix}; use {', '.join(known)}")


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _dependent(given: _Options, names: tuple[str, ...], main: str, has_main: bool) -> _Options:
    """Take out the options that only serve the `main` one."""
    taken = {name: given.pop(name) for name in names if name in given}
    if taken and not has_main:
        raise click.UsageError(f"{_flag(next(iter(taken)))} needs {main}")
    return taken


def _by_side(given: _Options, source: Format, destination: Format) -> tuple[_Options, _Options]:
    """The options for reading and for writing. Each goes to the sides that take it."""
    fcl = BY_SUFFIX[".fcl"]
    if given.get("dialect") in _FCL_DIALECTS and source is fcl and destination is not fcl:
        given.setdefault("from_dialect", given.pop("dialect"))
    reading = {
        name: given[name] for name in source.options("read") if name in given.keys() - {"dialect"}
    }
    if "dialect" in source.options("read") and "from_dialect" in given:
        reading["dialect"] = given.pop("from_dialect")
    writing = {name: given[name] for name in destination.options("write") if name in given}
    # Like every command, this one takes the switches of FML whatever it reads.
    for name in sorted(given.keys() - reading.keys() - writing.keys() - set(FML.options("read"))):
        conversion = f"from {source.title} to {destination.title}"
        raise click.UsageError(f"{_flag(name)} does not apply to a conversion {conversion}")
    return reading, writing
