"""Learning fuzzy systems from tables."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fmltool.learning.plan import Result


def learn(table: Any = None, **options: Any) -> "Result":
    """Learn a system from a table, or tune one. The keywords are those of `plan.make_plan`."""
    from fmltool.learning.plan import make_plan

    return make_plan(table, **options).run()
