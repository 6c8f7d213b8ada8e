"""`fmltool.validate`, with all its checks, beside xmlschema alone. Times are CPU seconds."""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import xmlschema

from fmltool.checks.schema import IEEE_1855
from fmltool.checks.validation import validate

WORKLOAD = Path(__file__).parent / "workloads" / "mamdani-3125.fml"
GRIDS = [(5, 5, 5, 5, 5), (5, 5, 5, 8, 10), (5, 6, 10, 10, 10)]
"""The number of terms of each input. There is a rule for each combination."""


def variable(name, count, kind):
    terms = "".join(
        f'<fuzzyTerm name="{name}_{k}"><trapezoidShape param1="{k - 0.25}" param2="{k + 0.25}" '
        f'param3="{k + 0.75}" param4="{k + 1.25}"/></fuzzyTerm>\n'
        for k in range(count)
    )
    domain = f'domainleft="0" domainright="{count}"'
    return f'<fuzzyVariable name="{name}" type="{kind}" {domain}>\n{terms}</fuzzyVariable>\n'


def clause(name, term):
    return f"<clause><variable>{name}</variable><term>{name}_{term}</term></clause>"


def grid_system(counts, *, flawed=False):
    """If `flawed`, no rule's name is a valid id, and one rule in a thousand is missing."""
    variables = [variable(f"x{n}", count, "input") for n, count in enumerate(counts)]
    rules = [
        f'<rule name="{"" if flawed else "r"}{number}"><antecedent>'
        + "".join(clause(f"x{n}", term) for n, term in enumerate(terms))
        + f"</antecedent><consequent><then>{clause('y', sum(terms) % 7)}</then></consequent></rule>"
        for number, terms in enumerate(itertools.product(*map(range, counts)), 1)
        if not flawed or number % 1000
    ]
    return "\n".join(
        [
            '<fuzzySystem xmlns="http://www.ieee1855.org" name="grid"><knowledgeBase>',
            *variables,
            variable("y", 7, "output"),
            '</knowledgeBase><mamdaniRuleBase name="rules">',
            *rules,
            "</mamdaniRuleBase></fuzzySystem>",
        ]
    )


def seconds(job, repeats=3):
    """The least CPU time of a few runs, child processes included."""

    def clock():
        return time.process_time() + os.times().children_user + os.times().children_system

    def once():
        start = clock()
        job()
        return clock() - start

    return min(once() for _ in range(repeats))


def python(*arguments):
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def against_xmlschema():
    schema = xmlschema.XMLSchema(IEEE_1855)
    alone = "import sys, xmlschema; xmlschema.XMLSchema(sys.argv[1]).validate(sys.argv[2])"
    jobs = {
        "one call": (lambda: validate(WORKLOAD), lambda: schema.validate(WORKLOAD)),
        "whole process": (
            lambda: python("-m", "fmltool", "validate", WORKLOAD),
            lambda: python("-c", alone, IEEE_1855, WORKLOAD),
        ),
    }
    print("| 3,125 rules | fmltool | xmlschema alone | Share |\n|---|---|---|---|")
    for name, (our_job, their_job) in jobs.items():
        ours, theirs = seconds(our_job), seconds(their_job)
        print(f"| {name} | {ours:.2f} s | {theirs:.2f} s | {ours / theirs:.2f} |")


def growth(path):
    print("\n| Rules | Valid | A rule | Flawed | A rule |\n|---|---|---|---|---|")
    for counts in GRIDS:
        cells = []
        for flawed in (True, False):
            text = grid_system(counts, flawed=flawed)
            path.write_text(text)
            count, taken = text.count("<rule "), seconds(lambda: validate(path), 2)
            cells[:0] = [f"{taken:.2f} s", f"{taken / count * 1e6:.0f} µs"]
        print(f"| {count:,} | {' | '.join(cells)} |")


if __name__ == "__main__":
    against_xmlschema()
    with tempfile.TemporaryDirectory() as folder:
        growth(Path(folder) / "grid.fml")
