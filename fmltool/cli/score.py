"""`fmltool score`: how well a system agrees with the right values in a table."""

from collections.abc import Sequence
from typing import Any

import click

from fmltool import formats
from fmltool.cli import options
from fmltool.engine import Outside


@click.command()
@click.argument("system")
@click.argument("tables", metavar="TABLE...", nargs=-1, required=True)
@options.columns_option("--target", "The columns of right values. Default: the outputs.")
@click.option("--rules", "by_rule", is_flag=True, help="Also each rule's support and error.")
@options.threshold_option
@options.outside_option
@options.json_option
@options.threads_option
@options.decimal_option
@options.system_options
def score(
    system: str,
    tables: Sequence[str],
    target: str | None,
    by_rule: bool,
    threshold: float | None,
    outside: Outside | None,
    as_json: bool,
    threads: int | None,
    decimal: str | None,
    **reading: Any,
) -> None:
    """Compare a system's outputs with the right values in a table.

    For a number: RMSE, MSE, MAE and R², beside the error of guessing the mean. For a class: the
    rows that are right, wrong and unrecognised, balanced accuracy, AUC, log loss, and a confusion
    matrix with each class's recall and precision.

    \b
    Example:
      fmltool score tipper.fml tipper.csv
    """
    from fmltool.learning.scoring import Scoring, open_for
    from fmltool.views.summary import describe_scores, scores_as_dict
    from fmltool.views.usage import RuleUsage

    model = formats.load(system, **reading)
    opened = open_for(model, tables, target, encoding=reading["encoding"], decimal=decimal)
    scoring = Scoring.of(model, opened, target, outside, threshold)
    usage = RuleUsage(scoring.engine) if by_rule else None
    scores = scoring.run(threads, watch=usage.add if usage else None)
    if as_json:
        options.echo_json(scores_as_dict(scores) | ({"rules": usage.as_list()} if usage else {}))
    else:
        click.echo(describe_scores(scores) + (f"\n\n{usage}" if usage else ""))
