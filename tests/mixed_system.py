"""A small classifier with a category, a number and a date for its inputs."""

import fmltool
from fmltool.model import (
    Classes,
    Clause,
    Encoding,
    FuzzyVariable,
    Part,
    PointSet,
    RisingRamp,
    Rule,
    RuleBase,
    Singleton,
    Term,
)
from fmltool.model.encoding import WEEKDAYS


def category(name, term, encoding, members):
    count = len(encoding.labels)
    points = tuple((float(x), float(x in members)) for x in range(count + 1))
    return FuzzyVariable(name, (Term(term, PointSet(points)),), (0, count), encoding=encoding)


def rescue(threshold=0.0):
    variables = (
        category("sex", "female", Encoding(("male", "female")), {2}),
        FuzzyVariable(
            "age", (Term("old", RisingRamp(20, 60)),), (0, 80), encoding=Encoding(fill=30)
        ),
        category("date_weekday", "weekend", Encoding(WEEKDAYS, 0, "date", Part.WEEKDAY), {6, 7}),
        FuzzyVariable(
            "saved",
            (Term("no", Singleton(1)), Term("yes", Singleton(2))),
            (0, 3),
            is_output=True,
            accumulation="BSUM",
            defuzzifier="LM",
            classes=Classes(("no", "yes"), threshold, gain=10, floor=0.01),
        ),
    )
    votes = [
        (Clause("age", "old", "any"), "no", 0.1),
        (Clause("sex", "female"), "yes", 0.3),
        (Clause("age", "old"), "no", 0.2),
        (Clause("date_weekday", "weekend"), "yes", 0.05),
    ]
    rules = tuple(Rule((test,), (Clause("saved", label),), weight=w) for test, label, w in votes)
    return fmltool.System(variables, (RuleBase(rules=rules),))
