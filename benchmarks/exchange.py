"""Time the `.fis`, `.fcl` and `.fll` readers, and check what we write against other tools.

    python benchmarks/exchange.py [--time] [--record] [--octave] [--fuzzylite]
                                  [--jfuzzylogic CLASSPATH] [--pyfuzzylite PYTHON]

Octave needs its fuzzy-logic-toolkit. pyfuzzylite needs NumPy 1, so name the Python of an
environment that has it. `--record` keeps what the tools print, for tests/exchange/test_peers.py.
"""

import argparse
import io
import itertools
import json
import re
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import fmltool
from fmltool import Input, Output, build
from fmltool.engine import Engine, Flag
from fmltool.errors import ConversionError
from fmltool.model.sampling import sample_inputs

ROOT = Path(__file__).parent.parent
RUNNERS, DATA = ROOT / "benchmarks/runners", ROOT / "tests/data/exchange"
SYSTEMS = [
    *(path.with_suffix(".fml") for path in sorted(ROOT.glob("tests/data/probes/*.csv"))),
    *sorted(ROOT.glob("samples/*.fml")),
    *sorted(ROOT.glob("tests/data/learned/*.fml")),
    *sorted(DATA.glob("*.fml")),
]
SUFFIXES = (".fis", ".fcl", ".fll")
WAYS = {  # the tool, the suffix and the dialect
    "octave": ("octave", ".fis", None),
    "octave, in its dialect": ("octave", ".fis", "octave"),
    "jfuzzylogic": ("jfuzzylogic", ".fcl", "jfuzzylogic"),
    "fuzzylite, .fis": ("fuzzylite", ".fis", None),
    "fuzzylite, .fcl": ("fuzzylite", ".fcl", None),
    "pyfuzzylite": ("pyfuzzylite", ".fll", None),
}
ROWS, RECORDED_ROWS = 12, 6
AGREEMENT = 2e-3
"""The tools sample an output at about 1,000 points; this is two of their steps."""

PYFUZZYLITE = """
import sys, numpy, fuzzylite
for system, rows, out in (line.rstrip("\\n").split("\\t") for line in open(sys.argv[1])):
    with open(out, "w") as file:
        engine = fuzzylite.FllImporter().from_file(system)
        print(*(variable.name for variable in engine.output_variables), sep=",", file=file)
        for row in numpy.loadtxt(rows, delimiter=",", skiprows=1, ndmin=2):
            for variable, value in zip(engine.input_variables, row):
                variable.value = value
            engine.process()
            print(*(float(each.value) for each in engine.output_variables), sep=",", file=file)
"""


def grid_system(last_terms):
    """625 × `last_terms` rules over five inputs."""
    names = [[f"t{n}" for n in range(count)] for count in (5, 5, 5, 5, last_terms)]
    inputs = [Input(f"x{n}", (0, 10), terms) for n, terms in enumerate(names)]
    rules = [
        f"if {' and '.join(f'x{n} is {term}' for n, term in enumerate(terms))} then y is {terms[0]}"
        for terms in itertools.product(*names)
    ]
    return build([*inputs, Output("y", (0, 30), names[0])], rules)


def seconds(job, *arguments):
    times = []
    for _ in range(3):
        start = time.process_time()
        job(*arguments)
        times.append(time.process_time() - start)
    return min(times)


def time_loading(folder):
    small, large = grid_system(5), grid_system(50)
    print("| Format | Load 3,125 rules | Load 31,250 rules | Ratio | Save and check 3,125 rules |")
    print("|---|---|---|---|---|")
    for suffix in SUFFIXES:
        few, many = folder / f"few{suffix}", folder / f"many{suffix}"
        large.save(many)
        saving = seconds(small.save, few)
        short, long = seconds(fmltool.load, few), seconds(fmltool.load, many)
        print(f"| {suffix} | {short:.2f} s | {long:.2f} s | {long / short:.1f} | {saving:.2f} s |")


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def run_tool(tool, setting, jobs, folder):
    """Each job is a system's file, a CSV of inputs, and the CSV that the outputs go to."""
    listing = folder / "jobs"
    listing.write_text("".join("\t".join(map(str, job)) + "\n" for job in jobs))
    if tool == "octave":
        run("octave-cli", "-qf", RUNNERS / "run_fis.m", "--batch", listing)
    elif tool == "jfuzzylogic":
        run("java", "-cp", setting, RUNNERS / "RunJfl.java", "--batch", listing)
    elif tool == "pyfuzzylite":
        run(setting, "-c", PYFUZZYLITE, listing)
    else:
        for job in jobs:
            run_fuzzylite(*job)


def run_fuzzylite(system, rows, out):
    fine, data = out.with_suffix(".fll"), out.with_suffix(".fld")
    data.write_text(rows.read_text().partition("\n")[2].replace(",", " "))
    text = run("fuzzylite", "-i", system, "-of", "fll", "-decimals", "20")
    fine.write_text(re.sub(r"(defuzzifier: \w+) \d+", r"\1 1000", text))
    printed = run(
        "fuzzylite", "-i", fine, "-of", "fld", "-d", data, "-decimals", "12", "-dinputs", "false"
    )
    out.write_text("#LOAD" if "{at" in text + printed else printed.replace(" ", ","))


def input_rows(system, outside):
    """Seeded rows. If the tool takes them, the first two lie just outside the domains."""
    lows, highs = np.array([variable.span for variable in system.inputs]).T
    rows = sample_inputs(system, ROWS, np.random.default_rng(0))
    if outside:
        rows[:2] = lows - (highs - lows) / 100, highs + (highs - lows) / 100
    return np.array([[float(f"{x:.5g}") for x in row] for row in rows]).clip(
        *((-np.inf, np.inf) if outside else (lows, highs))
    )


def printed_outputs(out, names):
    """The tool's outputs, one row of the result for each; NaN where it failed."""
    header, *lines = (line for line in out.read_text().splitlines() if not line.startswith("#WARN"))
    if header.startswith("#LOAD"):
        return np.full((len(names), ROWS), np.nan)
    failed = ",".join(["nan"] * len(names))
    text = "\n".join(failed if line.startswith("#") else line for line in lines)
    columns = np.loadtxt(io.StringIO(text), delimiter=",", ndmin=2).T
    return columns[[header.split(",").index(name) for name in names]]


def difference(system, rows, theirs):
    """The largest difference where a rule fires, as a share of the output's range."""
    ours = Engine(system).evaluate(rows)
    widths = [
        np.ptp(getattr(output, "span", np.nan_to_num(values))) or 1
        for output, values in zip(system.outputs, ours.values, strict=True)
    ]
    shares = np.abs(theirs - ours.values) / np.array(widths)[:, None]
    return np.nan_to_num(shares[:, ~ours.flagged(Flag.NO_RULE_FIRES)], nan=np.inf).max(initial=0)


def check_tool(way, setting, folder, record):
    tool, suffix, dialect = WAYS[way]
    cases, jobs = [], []
    for source in SYSTEMS:
        system, path = fmltool.load(source), folder / f"{source.stem}{suffix}"
        try:
            notes = system.save(path, dialect=dialect)
        except ConversionError:
            continue
        copy, rows = fmltool.load(path), input_rows(system, outside=tool != "octave")
        jobs.append((path, path.with_suffix(".csv"), path.with_suffix(".out")))
        np.savetxt(jobs[-1][1], rows, delimiter=",", header=",".join(copy.input_names), comments="")
        cases.append((source, system, rows, [each.name for each in copy.outputs], notes))
    run_tool(tool, setting, jobs, folder)
    agreeing, differing, refused = {}, [], len(SYSTEMS) - len(cases)
    for (source, system, rows, names, notes), (_, _, out) in zip(cases, jobs, strict=True):
        theirs = printed_outputs(out, names)
        if (share := difference(system, rows, theirs)) <= AGREEMENT:
            both = np.hstack([rows, theirs.T])[:RECORDED_ROWS]
            lines = (" ".join(f"{x:.7g}" for x in row) for row in both)
            agreeing[source.relative_to(ROOT).as_posix()] = "; ".join(lines)
        else:
            differing.append(f"  {source.stem} ({share:.1g}): {'; '.join(notes[:-1])}")
    print(f"{way}: {len(agreeing)} agree, {len(differing)} differ, {refused} refused")
    print(*differing, sep="\n", flush=True)
    if record and way == tool:
        (DATA / f"{tool}.json").write_text(json.dumps(agreeing, indent=0) + "\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for flag in ("--time", "--record", "--octave", "--fuzzylite"):
        parser.add_argument(flag, action="store_true")
    parser.add_argument("--jfuzzylogic", metavar="CLASSPATH")
    parser.add_argument("--pyfuzzylite", metavar="PYTHON", help="a Python that has pyfuzzylite")
    given = vars(parser.parse_args())
    warnings.simplefilter("ignore", fmltool.FmlWarning)
    with tempfile.TemporaryDirectory() as folder:
        if given["time"]:
            time_loading(Path(folder))
        for way, (tool, _, _) in WAYS.items():
            if given[tool]:
                check_tool(way, given[tool], Path(folder), given["record"])


if __name__ == "__main__":
    main()
