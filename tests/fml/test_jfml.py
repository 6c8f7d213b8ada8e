"""The FML that we write, against the numbers that JFML 1.3 printed for it.

To record them again: `PYTHONPATH=tests python tests/fml/test_jfml.py JFML-v1.3.jar`
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from places import EVALUATING_PROBES, ROOT, SAMPLES, right_values

import fmltool
from fmltool.engine import Engine
from fmltool.formats import fml
from fmltool.model import Encoding, Part

pytestmark = pytest.mark.filterwarnings("ignore::fmltool.FmlWarning")

RECORD = ROOT / "tests/data/jfml.json"
GROUPS = {
    "probes": EVALUATING_PROBES,
    "samples": sorted(SAMPLES.glob("*.fml")),
    "learned": sorted((ROOT / "tests/data/learned").glob("*.fml")),
    "released": sorted((ROOT / "tests/data/released").glob("*.fml")),
}
WAYS = ("saved", "afresh", "strict")
TOLERANCE = 0.002  # of the range, since JFML samples an output at 2,000 places


def exported(system, way):
    return fml.write(
        replace(system, source=None) if way == "afresh" else system, strict=way == "strict"
    )


def rows_for(path, system):
    """Inputs inside the domains, since JFML refuses others: a probe's own, or else seeded ones."""
    spans = np.array([getattr(each, "span", (-np.inf, np.inf)) for each in system.inputs])
    if path not in EVALUATING_PROBES:
        shares = np.random.RandomState(0).uniform(size=(20, len(spans)))
        return spans[:, 0] + shares * np.ptp(spans, axis=1)
    table = right_values(path)
    rows = np.column_stack([table[name] for name in system.input_names])
    return rows[((spans[:, 0] <= rows) & (rows <= spans[:, 1])).all(axis=1)]


@cache
def verdicts(group):
    """For each system and way of writing it: "agrees", "is said" or "differs"."""
    recorded, found = json.loads(RECORD.read_text()), {}
    for path in GROUPS[group]:
        system, printed = fmltool.load(path), recorded[f"{group}/{path.name}"]
        ours = Engine(replace(system, projection=None)).evaluate(rows_for(path, system)).values.T
        ranges = [
            np.ptp(output.span) if hasattr(output, "span") else max(1, np.ptp(values))
            for output, values in zip(system.outputs, ours.T, strict=True)
        ]
        for way in WAYS:
            theirs = printed.get(way, printed["saved"])
            notes = [note for note in exported(system, way).notes if "misprints" not in note]
            found[path.name, way] = "is said" if "JFML" in " ".join(notes) else "differs"
            if theirs != "exception":
                errors = abs(np.array(theirs.split(), float).reshape(ours.shape) - ours) / ranges
                if errors.max() <= TOLERANCE:
                    found[path.name, way] = "agrees"
    return found


@pytest.mark.parametrize("group", GROUPS)
def test_jfml_agrees_or_saving_says_what_differs(group):
    assert [case for case, verdict in verdicts(group).items() if verdict == "differs"] == []


@pytest.mark.parametrize("group", GROUPS)
def test_the_manual_has_these_counts(group):
    counts = Counter((way, verdict) for (_, way), verdict in verdicts(group).items())
    cells = [f"{counts[way, 'agrees']} + {counts[way, 'is said']}" for way in WAYS]
    row = f"| {len(GROUPS[group])} | {' | '.join(cells)} |"
    assert row in (ROOT / "docs/measurements.md").read_text(encoding="utf-8")


def test_a_narrow_domain_far_from_0_is_said():
    clock = fmltool.Input("time", (1.7e9, 1.7e9 + 600), ["early", "late"])
    system = fmltool.build([clock, fmltool.TskOutput("y", {"a": 1})], "if time is late then y is a")
    assert "too coarse for the range of 'time'" in fml.write(system).notes[0]


def test_a_year_is_not_too_far_from_0():
    year = fmltool.Input("year", (2016, 2017), ["early", "late"])
    system = fmltool.build([year, fmltool.TskOutput("y", {"a": 1})], "if year is late then y is a")
    dated = system.with_encodings({"year": Encoding(column="date", part=Part.YEAR)})
    assert fml.write(dated).notes == ()


def record(jar, folder):
    """Run JFML on every case. A way of writing is listed only if its result is another."""
    cases = {}
    for group, paths in GROUPS.items():
        for path in paths:
            system = fmltool.load(path)
            for way in WAYS:
                stem = cases[f"{group}/{path.name}", way] = folder / str(len(cases))
                data = exported(system, way).data
                ids = [each.name for each in fml.examine(data).under_ids.inputs]
                lines = [ids, *rows_for(path, system).tolist()]
                stem.write_bytes(data)
                table = "".join(",".join(map(str, line)) + "\n" for line in lines)
                stem.with_suffix(".csv").write_text(table, encoding="utf-8")
    (folder / "jobs").write_text("".join(f"{s}\t{s}.csv\t{s}.out\n" for s in cases.values()))
    runner = Path(__file__).with_name("RunJfml.java")
    command = ["java", "-cp", jar, runner, "--batch", folder / "jobs"]
    subprocess.run(command, check=True, capture_output=True)
    printed = {}
    for (name, way), stem in cases.items():
        text = stem.with_suffix(".out").read_text(encoding="utf-8")
        result = "exception" if "#" in text else " ".join(text.replace(",", " ").splitlines()[1:])
        if result != printed.setdefault(name, {}).get("saved"):
            printed[name][way] = result
    lines = (f"{json.dumps(name)}: {json.dumps(results)}" for name, results in printed.items())
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record(sys.argv[1], Path(scratch))
