"""Time the `.fis`, `.fcl` and `.fll` readers, and check what we write against other tools.

    python benchmarks/exchange.py [--pyfuzzylite PYTHON]

`.fis` and `.fcl` files go to the `fuzzylite` command (Debian's package of that name), and `.fll`
files to pyfuzzylite. That needs NumPy 1, so name the Python of an environment that has it.
"""

import argparse
import io
import itertools
import re
import shutil
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import fmltool
from fmltool.building import Input, Output, build
from fmltool.engine import Engine
from fmltool.errors import ConversionError

ROOT = Path(__file__).parent.parent
SYSTEMS = {
    "workloads": sorted((ROOT / "benchmarks/workloads").glob("*.fml")),
    "probes": [path.with_suffix(".fml") for path in sorted(ROOT.glob("tests/data/probes/*.csv"))],
}
SUFFIXES = (".fis", ".fcl", ".fll")
ROWS = 40
RESOLUTION = 5000
"""The peers sample an output at this many points, so they are off by about its inverse."""
AGREEMENT = 1e-3

PYFUZZYLITE = """
import sys, numpy, fuzzylite
engine = fuzzylite.FllImporter().from_file(sys.argv[1])
for row in numpy.loadtxt(sys.argv[2], ndmin=2):
    for variable, value in zip(engine.input_variables, row):
        variable.value = value
    engine.process()
    print(*(float(variable.value) for variable in engine.output_variables))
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


def peer_outputs(path, rows, python):
    """What the peer computes from our file, with its resolution raised."""
    data, fine = path.with_name("rows.fld"), path.with_name("fine.fll")
    np.savetxt(data, rows)
    ours = path.suffix == ".fll"
    text = (
        path.read_text() if ours else run("fuzzylite", "-i", path, "-of", "fll", "-decimals", "20")
    )
    fine.write_text(re.sub(r"(defuzzifier: \w+) \d+", rf"\1 {RESOLUTION}", text))
    if ours:
        printed = run(python, "-c", PYFUZZYLITE, fine, data)
    else:
        options = ("-decimals", "12", "-dheader", "false", "-dinputs", "false")
        printed = run("fuzzylite", "-i", fine, "-of", "fld", "-d", data, *options)
    return np.loadtxt(io.StringIO(printed), ndmin=2).T


def difference(source, path, python):
    """The largest difference from the peer where a rule fires, as a share of the output's range."""
    system = fmltool.load(source)
    system.save(path)
    lows, highs = np.array([variable.span for variable in system.inputs]).T
    rows = np.random.default_rng(0).uniform(lows, highs, (ROWS, len(lows)))
    ours = Engine(system).evaluate(rows)
    try:
        theirs = peer_outputs(path, rows, python)
    except (subprocess.CalledProcessError, ValueError):
        return np.inf
    widths = [
        np.ptp(getattr(output, "span", np.nan_to_num(values))) or 1
        for output, values in zip(system.outputs, ours.values, strict=True)
    ]
    shares = np.abs(theirs - ours.values) / np.array(widths)[:, None]
    return np.nan_to_num(shares[:, ours.flags == 0], nan=np.inf).max(initial=0)


def check_peers(folder, python):
    peers = dict.fromkeys((".fis", ".fcl"), shutil.which("fuzzylite")) | {".fll": python}
    print("\n| Systems | Format | Refused | Agree | Largest difference of those | Differ |")
    print("|---|---|---|---|---|---|")
    for (group, sources), suffix in itertools.product(SYSTEMS.items(), filter(peers.get, peers)):
        found = {}
        for source in sources:
            try:
                found[source.stem] = difference(source, folder / f"system{suffix}", python)
            except ConversionError:
                continue
        close = [share for share in found.values() if share <= AGREEMENT]
        far = ", ".join(
            f"{name} ({share:.1g})" for name, share in found.items() if share > AGREEMENT
        )
        counts = f"{len(sources) - len(found)} | {len(close)} | {max(close, default=0):.1e}"
        print(f"| {group} | {suffix} | {counts} | {far} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pyfuzzylite", metavar="PYTHON", help="a Python that has pyfuzzylite")
    python = parser.parse_args().pyfuzzylite
    warnings.simplefilter("ignore", fmltool.FmlWarning)
    with tempfile.TemporaryDirectory() as folder:
        time_loading(Path(folder))
        check_peers(Path(folder), python)


if __name__ == "__main__":
    main()
