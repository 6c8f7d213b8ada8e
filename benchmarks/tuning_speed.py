"""The genetic algorithm's speed: against ferrifuzz, on two cores, by kind of system and by rows.

python benchmarks/tuning_speed.py [peer] [cores] [kinds] [rows]

All times are of a whole `fmltool.learn`. Only bred children count as candidates: the
evaluations that refinement makes are in the time but not in the count.
"""

import os
import resource
import sys
import time
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from peers import as_ferrifuzz

import fmltool

WORKLOADS = Path(__file__).parent / "workloads"
POPULATION = 96


def table_for(system, count):
    """Seeded rows, with a smooth and noisy target that the system does not fit yet."""
    random = np.random.default_rng(0)
    shares = random.random((len(system.inputs), count))
    table = {
        variable.name: np.interp(share, (0, 1), variable.span)
        for variable, share in zip(system.inputs, shares, strict=True)
    }
    wave = np.sin(3 * shares[0]) * shares[1] + shares.mean(axis=0) + random.normal(0, 0.05, count)
    low, high = getattr(system.outputs[0], "span", (0, 1))
    return table | {system.output_names[0]: low + (high - low) * (0.1 + 0.4 * wave)}


def seconds(clock, *arguments, **options):
    began = clock()
    fmltool.learn(*arguments, **options)
    return clock() - began


def peer(system):
    table = table_for(system, 1000)
    inputs, target = {name: table[name] for name in system.input_names}, system.output_names[0]
    inferring = []

    def loss(candidate):
        engine, began = as_ferrifuzz(candidate), time.process_time()
        answers = engine.compute_batch(inputs)[target]
        inferring.append(time.process_time() - began)
        return np.sqrt(np.mean((answers - table[target]) ** 2))

    search = {"system": system, "population": POPULATION, "threads": 1}
    took = seconds(time.process_time, loss=loss, generations=2, **search)
    theirs, bare = len(inferring) / took, 1 / np.mean(inferring)
    took = seconds(time.process_time, table, generations=600, validation=0, **search)
    ours = 600 * POPULATION / took
    print("| 81 rules, 1,000 rows, one thread | Candidates a second | fmltool's lead |")
    print("|---|---|---|")
    print(f"| fmltool | {ours:,.0f} | |")
    print(f"| the same search on ferrifuzz | {theirs:,.0f} | {ours / theirs:.0f} times |")
    print(f"| ferrifuzz's inference alone | {bare:,.0f} | {ours / bare:.0f} times |")


def cores(system):
    for rows in (1000, 4000):
        run = partial(seconds, time.perf_counter, table_for(system, rows), system=system)
        one, two = np.min([[run(threads=count) for count in (1, 2)] for _ in range(3)], axis=0)
        print(f"{rows:,} rows: {one:.1f} s on one core, {two:.1f} s on two, {one / two:.2f} times")


def kinds(system):
    (output,), (base,) = system.outputs, system.rule_bases
    systems = {path.stem: fmltool.load(path) for path in sorted(WORKLOADS.glob("*.fml"))}
    systems["mamdani-81, MOM"] = system.with_variables(replace(output, defuzzifier="MOM"))
    systems["mamdani-81, PROBOR"] = system.with_variables(replace(output, accumulation="PROBOR"))
    systems["mamdani-81, PROD"] = replace(system, rule_bases=(replace(base, activation="PROD"),))
    print("| Default run on 1,000 rows | CPU s | Generations | RMSE before | after |")
    print("|---|---|---|---|---|")
    for name, start in systems.items():
        began = time.process_time()
        result = fmltool.learn(table_for(start, 1000), system=start, threads=1)
        before, after = (
            result.scores["train"][stage][start.output_names[0]].rmse
            for stage in ("before", "after")
        )
        took, generations = time.process_time() - began, len(result.history) - 1
        print(f"| {name} | {took:.1f} | {generations} | {before:.3g} | {after:.3g} |", flush=True)


def rows(system):
    print("| Rows, from the table alone | CPU s | Peak MB |\n|---|---|---|")
    for count in (1_000, 10_000, 100_000, 1_000_000):
        took = seconds(time.process_time, table_for(system, count), threads=1)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"| {count:,} | {took:.1f} | {peak:.0f} |", flush=True)


def main():
    os.environ["RAYON_NUM_THREADS"] = "1"  # ferrifuzz would use all cores
    warnings.simplefilter("ignore", fmltool.FmlWarning)
    system = fmltool.load(WORKLOADS / "mamdani-81.fml")
    fmltool.learn(table_for(system, 1000), system=system, generations=1)  # load the compiled code
    parts = {part.__name__: part for part in (peer, cores, rows, kinds)}
    for name in sys.argv[1:] or parts:
        parts[name](system)
        print()


if __name__ == "__main__":
    main()
