from fmltool.model import Clause, Junction, Rule
from fmltool.model.rules import RulePrinter

A, B, C = Clause("a", "low"), Clause("b", "high", "very"), Clause("c", "mid")


def test_a_rule_prints_all_its_parts():
    rule = Rule((A, B), (C, A), (B,), connector="or", weight=0.25)
    assert str(rule) == (
        "if a is low or b is very high then c is mid and a is low else b is very high with 0.25"
    )


def test_nested_conditions_are_bracketed_and_long_lists_cut():
    tree = Junction("and", "MIN", (Junction("or", "MAX", (A, B)), A, A, A))
    printer = RulePrinter(str.upper, separator=", ", most_clauses=2)
    assert printer.rule(tree, [C, A]) == (
        "IF (a is low OR b is very high) AND a is low AND … 2 more THEN c is mid, a is low"
    )
