"""Time reading and writing FML, beside lxml's bare parse of the same bytes."""

import random
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from lxml import etree

from fmltool import formats
from fmltool.model import (
    Clause,
    FuzzySystem,
    FuzzyVariable,
    Gaussian,
    Rule,
    RuleBase,
    Term,
    TskTerm,
    TskVariable,
)

WORKLOAD = Path(__file__).parent / "workloads" / "mamdani-3125.fml"


def repeated(system, times):
    (base,) = system.rule_bases
    rules = [replace(rule, name=f"r{n}") for n, rule in enumerate(base.rules * times)]
    return replace(system, rule_bases=(replace(base, rules=tuple(rules)),), source=None)


def trained(rules, inputs):
    """A Gaussian TSK system in which every rule has its own terms."""
    draw = random.Random(0).random
    variables = [
        FuzzyVariable(
            f"x{i}",
            tuple(Term(f"x{i}_{r}", Gaussian(draw(), 1 + draw())) for r in range(rules)),
            (0, 1),
        )
        for i in range(inputs)
    ]
    lines = [TskTerm(f"y{r}", tuple(draw() for _ in range(inputs + 1))) for r in range(rules)]
    base = [
        Rule(
            tuple(Clause(f"x{i}", f"x{i}_{r}") for i in range(inputs)),
            (Clause("y", f"y{r}"),),
            name=f"r{r}",
        )
        for r in range(rules)
    ]
    output = TskVariable("y", tuple(lines))
    return FuzzySystem((*variables, output), (RuleBase(tuple(base), "tsk", "rules"),), "trained")


def reweighted(system):
    (base,) = system.rule_bases
    rules = tuple(replace(rule, weight=0.5) for rule in base.rules)
    return replace(system, rule_bases=(replace(base, rules=rules),))


def seconds(action, *arguments):
    """The least processor time of as many runs as fit in a second."""
    times = []
    while sum(times) < 1:
        start = time.process_time()
        action(*arguments)
        times.append(time.process_time() - start)
    return min(times)


def main():
    workload = formats.load(WORKLOAD)
    systems = {
        "3,125 rules": repeated(workload, 1),
        "31,250 rules": repeated(workload, 10),
        "160 rules x 400 Gaussians": trained(160, 400),
    }
    print("| System | Size | lxml alone | Load | Save, new | Save, every weight changed |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "system.fml"
        for title, system in systems.items():
            new = seconds(formats.save, system, path)
            data = path.read_bytes()
            times = seconds(etree.fromstring, data), seconds(formats.load, path), new
            patched = seconds(formats.save, reweighted(formats.load(path)), path)
            cells = " | ".join(f"{each:.2f} s" for each in (*times, patched))
            print(f"| {title} | {len(data) / 1e6:.1f} MB | {cells} |")


if __name__ == "__main__":
    main()
