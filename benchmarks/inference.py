"""Inference beside ferrifuzz, fuzzytool and pyfuzzylite, on one thread, in one run.

    pip install ferrifuzz fuzzytool
    python benchmarks/inference.py [--features] [--fuzzylite PYTHON] [NAME...]

pyfuzzylite needs NumPy 1, so it runs in the interpreter given by --fuzzylite.
"""

import argparse
import os
import subprocess
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from peers import UnsupportedError, as_ferrifuzz, as_fuzzytool
from systems import anya, chained, make
from threadpoolctl import threadpool_limits

import fmltool
from fmltool.engine import compiled_only

HERE = Path(__file__).parent
WORKLOADS = ("mamdani-3", "mamdani-81", "mamdani-3125", "gaussian-125", "tsk-32")
GAUSSIAN_TSK = {"shape": "gaussian", "kind": "tsk", "and_method": "PROD"}

SIZES = {name: partial(fmltool.load, HERE / "workloads" / f"{name}.fml") for name in WORKLOADS} | {
    "trapezoids, 9 rules": partial(make, 2, 3),
    "trapezoids, 49 rules": partial(make, 2, 7, output_terms=7),
    "trapezoids, 343 rules": partial(make, 3, 7, output_terms=9),
    "trapezoids, 729 rules": partial(make, 6, 3),
    "trapezoids, 4,096 rules": partial(make, 6, 4, output_terms=7),
    "Gaussians, 9 rules": partial(make, 2, 3, shape="gaussian", output_terms=3),
    "Gaussians, 256 rules": partial(make, 4, 4, shape="gaussian", output_terms=7),
    "TSK, 9 rules": partial(make, 2, 3, **GAUSSIAN_TSK),
    "TSK, 243 rules": partial(make, 5, 3, **GAUSSIAN_TSK),
    "TSK, 32 free rules, 12 inputs": partial(make, 12, 32, rules=32, **GAUSSIAN_TSK),
}
FEATURES = {
    **{f"defuzzifier {name}": partial(make, defuzzifier=name) for name in ("COA", "LM", "MOM")},
    **{
        f"and {name}": partial(make, and_method=name) for name in ("PROD", "BDIF", "EPROD", "HPROD")
    },
    **{f"activation {name}": partial(make, activation=name) for name in ("PROD", "EPROD")},
    **{
        f"accumulation {name}": partial(make, accumulation=name)
        for name in ("BSUM", "PROBOR", "custom_SUM")
    },
    "PROBOR, 9 rules": partial(make, 2, accumulation="PROBOR"),
    "PROD and custom_SUM": partial(make, activation="PROD", accumulation="custom_SUM"),
    "PROD and BSUM": partial(make, activation="PROD", accumulation="BSUM"),
    **{f"shape {name}": partial(make, shape=name) for name in ("triangle", "pi", "bell")},
    "singleton outputs": partial(make, output_shape="singleton"),
    "Gaussians, PROD": partial(make, shape="gaussian", activation="PROD"),
    "Gaussians, COA": partial(make, shape="gaussian", defuzzifier="COA"),
    "Gaussians, MOM": partial(make, shape="gaussian", defuzzifier="MOM"),
    "Gaussians, PROBOR": partial(make, shape="gaussian", accumulation="PROBOR"),
    "Gaussians, BSUM": partial(make, shape="gaussian", accumulation="BSUM"),
    "Gaussians, BSUM, 9 rules": partial(make, 2, shape="gaussian", accumulation="BSUM"),
    "Gaussians, BSUM and COA": partial(
        make, shape="gaussian", accumulation="BSUM", defuzzifier="COA"
    ),
    "bells, PROBOR": partial(make, shape="bell", accumulation="PROBOR"),
    **{
        f"Gaussians, {count} output terms": partial(
            make, 3, 10, shape="gaussian", output_terms=count
        )
        for count in (53, 130, 300)
    },
    "hedge very": partial(make, modifier="very"),
    "Tsukamoto": partial(make, kind="tsukamoto"),
    "TSK, trapezoids": partial(make, kind="tsk"),
    "TSK, bells": partial(make, kind="tsk", shape="bell", and_method="PROD"),
    "TSK, 400 inputs": partial(make, 400, 9, rules=32, **GAUSSIAN_TSK),
    "200 sparse rules, 12 inputs": partial(make, 12, 5, rules=200, conditions=3),
    "8 outputs": partial(make, outputs=8),
    "chain": chained,
    "AnYa": anya,
}


def seconds(job, least=0.05):
    """The least CPU time of one call, over five rounds that each last a while."""
    job()
    best, calls = float("inf"), 1
    for _ in range(5):
        while True:
            start = time.process_time()
            for _ in range(calls):
                job()
            spent = time.process_time() - start
            if spent >= least:
                break
            calls *= 2
        best = min(best, spent / calls)
    return best


def rows_a_second(predict, names):
    """The best of batch sizes that grow tenfold, up to 100,000 rows or a fifth of a second."""
    best = 0.0
    for size in (100, 1_000, 10_000, 100_000):
        columns = dict(
            zip(names, np.random.default_rng(size).uniform(0, 10, (len(names), size)), strict=True)
        )
        spent = seconds(partial(predict, columns), least=0.01)
        best = max(best, size / spent)
        if spent > 0.02:
            break
    return best


def call_time(call, names):
    points = np.random.default_rng(1).uniform(0, 10, (50, len(names))).tolist()
    return seconds(partial(call, [dict(zip(names, point, strict=True)) for point in points])) / 50


def peer_figures(system, fuzzylite):
    """Rows a second by peer, and the time of ferrifuzz's single call."""
    names, speeds, call = system.input_names, {}, None
    try:
        ferrifuzz = as_ferrifuzz(system)
        speeds["ferrifuzz"] = rows_a_second(ferrifuzz.compute_batch, names)
        call = call_time(lambda points: [ferrifuzz.compute(point) for point in points], names)
    except UnsupportedError:
        pass
    try:
        fuzzytool = as_fuzzytool(system)
        speeds["fuzzytool"] = rows_a_second(lambda columns: fuzzytool.predict(**columns), names)
    except UnsupportedError:
        pass
    if fuzzylite:
        with tempfile.TemporaryDirectory() as folder:
            try:
                system.save(path := Path(folder, "system.fll"))
                command = [fuzzylite, HERE / "fuzzylite_timing.py", path]
                speeds["pyfuzzylite"] = float(subprocess.check_output(command))
            except fmltool.FmlError:
                pass
    return speeds, call


def report(name, system, fuzzylite):
    names = system.input_names
    speed = rows_a_second(system.predict, names)
    call = call_time(lambda points: [system(**point) for point in points], names)
    speeds, peer_call = peer_figures(system, fuzzylite)
    cells = [name, f"{speed / 1e6:.3g}M", "none", "", f"{call * 1e6:.3g}", "", ""]
    if speeds:
        fastest = max(speeds, key=speeds.get)
        cells[2:4] = f"{fastest}, {speeds[fastest] / 1e3:,.0f}k", f"{speed / speeds[fastest]:,.0f}x"
    if peer_call:
        cells[5:] = f"{peer_call * 1e6:.3g}", f"{peer_call / call:.1f}x"
    print("|", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="run the systems whose names hold one of these")
    parser.add_argument("--features", action="store_true", help="time features, and not sizes")
    parser.add_argument("--fuzzylite", help="a Python that has pyfuzzylite")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    os.environ.update(FMLTOOL_THREADS="1", RAYON_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    threadpool_limits(1)
    print("| System | Rows a second | Fastest peer | Ratio | One call, µs | ferrifuzz | Ratio |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, build in (FEATURES if options.features else SIZES).items():
        if not options.names or any(part in name for part in options.names):
            report(name, build(), options.fuzzylite)


if __name__ == "__main__":
    with compiled_only():
        main()
