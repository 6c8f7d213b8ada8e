"""What we write, against the numbers that other tools printed for it.

`benchmarks/exchange.py --record` makes the data: for each system, rows of inputs and then outputs.
"""

import json
import re

import numpy as np
import pytest
from places import ROOT

import fmltool
from fmltool.engine import Engine, Flag
from fmltool.formats import fcl, fis, fll

pytestmark = pytest.mark.filterwarnings("ignore::fmltool.FmlWarning")


def check_octave(text):
    assert not re.search(r"'[^'\n:]* [^'\n:]*'|probor", text)
    for numbers in re.findall(r"'(?:tri|trap|pi|s|z)mf',\[(.*)\]", text):
        corners = list(map(float, numbers.split()))
        assert corners == sorted(corners) and corners[0] < corners[1] and corners[-2] < corners[-1]


def check_jfuzzylogic(text):
    assert not re.search(r"\b_|NSUM|ACCU : ASUM|AND : PROD;\s*OR : MAX", text)
    for block in re.findall(r"\nDEFUZZIFY.*?END_DEFUZZIFY", text, re.DOTALL):
        assert bool(re.search(r"TERM \w+ := [-\dF]", block)) == bool(re.search("COG[SF]", block))


TOOLS = {
    "octave": (fis, {}, check_octave),
    "jfuzzylogic": (fcl, {"dialect": "jfuzzylogic"}, check_jfuzzylogic),
    "pyfuzzylite": (fll, {}, None),
}


@pytest.mark.parametrize("tool", TOOLS)
def test_the_file_means_what_the_tool_computed(tool):
    module, options, check = TOOLS[tool]
    recorded = json.loads((ROOT / f"tests/data/exchange/{tool}.json").read_text())
    assert len(recorded) > 60
    for source, printed in recorded.items():
        data = module.write(fmltool.load(ROOT / source), **options).data
        if check:
            check(data.decode())
        copy = module.read(data).system
        table = np.array([row.split() for row in printed.split(";")], dtype=float)
        rows, theirs = np.hsplit(table, [len(copy.inputs)])
        # Tools follow the shapes outside a range, unless the file clips its inputs.
        outside = "hold" if b"lock-range: true" in data else "extend"
        ours = Engine(copy, outside=outside).evaluate(np.ascontiguousarray(rows))
        fired = ~ours.flagged(Flag.NO_RULE_FIRES)
        for output, values, right in zip(copy.outputs, ours.values, theirs.T, strict=True):
            width = np.ptp(getattr(output, "span", np.nan_to_num(values))) or 1
            assert values[fired] == pytest.approx(right[fired], abs=2e-3 * width), source
