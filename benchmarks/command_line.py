"""Whole-process time and memory of `fmltool infer`, each beside what it cannot go below.

python benchmarks/command_line.py
"""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

SYSTEM = Path(__file__).parent / "workloads" / "mamdani-81.fml"
INPUTS = ("x0", "x1", "x2", "x3")
INFER = (sys.executable, "-m", "fmltool", "infer", SYSTEM)

# In a process of its own, since a child's peak memory starts from its parent's.
MAKE_TABLE = f"""
import sys, numpy, polars
random = numpy.random.default_rng(0)
with open(sys.argv[1], "wb") as table:
    for part in range(int(sys.argv[2])):
        rows = polars.DataFrame(random.uniform(0, 10, (10**6, 4)).round(6), {INPUTS})
        rows.write_csv(table, include_header=part == 0)
"""
FIRST_CALL = "import sys, fmltool; fmltool.load(sys.argv[1])(x0=1, x1=2, x2=3, x3=4)"
COPY_TABLE = "import sys, polars; polars.read_csv(sys.argv[1]).write_csv(sys.argv[2])"


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float


def run(*command, stdin=None) -> Cost:
    started = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdin=stdin, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    seconds = time.perf_counter() - started
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def compare(title: str, ours: tuple, baseline: tuple, repeats: int) -> None:
    pairs = [(run(*ours), run(*baseline)) for _ in range(repeats)]
    cells = []
    for measure in ("seconds", "cpu_seconds"):
        mine, base = (
            min(getattr(cost, measure) for cost in side) for side in zip(*pairs, strict=True)
        )
        cells.append(f"{mine:.2f} s / {base:.2f} s = {mine / base:.2f}x")
    print(f"| {title} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    python = (sys.executable, "-c")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    with tempfile.TemporaryDirectory() as folder:
        table, out = Path(folder, "table.csv"), Path(folder, "out.csv")
        print("| Job | Wall time: fmltool / baseline | CPU time |\n|---|---|---|")
        one_row = (*INFER, *(f"{name}=4.2" for name in INPUTS))
        imports = (*python, "import numpy, lxml.etree, click")
        compare("One row", one_row, imports, repeats=10)
        cold = ("env", f"NUMBA_CACHE_DIR={folder}", *python, FIRST_CALL, SYSTEM)
        compare("A first call from Python, no cache", cold, imports, repeats=10)
        run(*python, MAKE_TABLE, table, 1)
        copy = (*python, COPY_TABLE, table, out)
        compare("1M rows, CSV to CSV", (*INFER, table, "-o", out), copy, repeats=5)

        print("\n| Rows | Peak memory, from a file | From standard input |\n|---|---|---|")
        for millions in (1, 3, 10):
            run(*python, MAKE_TABLE, table, millions)
            with table.open("rb") as stream:
                costs = run(*INFER, table, "-o", out), run(*INFER, "-", stdin=stream)
            print(f"| {millions}M | {' | '.join(f'{cost.megabytes:.0f} MB' for cost in costs)} |")


if __name__ == "__main__":
    main()
