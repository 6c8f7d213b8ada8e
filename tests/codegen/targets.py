"""Running many generated files at once. Each runner gives, for each file, rows of results."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
C, CPP = ("gcc", "-std=c99", *SANITIZERS), ("g++", "-std=c++11", *SANITIZERS)


class Job(NamedTuple):
    """A generated file, and its inputs: arrays of numbers for C, else mappings by name."""

    path: Path
    rows: list


def run(*command):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    assert done.returncode == 0, (done.stdout[-1000:], done.stderr[:3000])
    return done.stdout


def run_c(jobs, compiler=C):
    """All the headers in one program, which the other compiler must accept too.

    A row is the flags, the outputs, and any scores.
    """
    folder = jobs[0].path.parent
    lines = ["#include <stdio.h>", *(f'#include "{job.path.name}"' for job in jobs)]
    for name, rows in ((job.path.stem, job.rows) for job in jobs):
        lines.append(f"""
            static void run_{name}(void) {{
                {name}_real inputs[{name}_INPUTS], results[1000];
                for (int row = 0; row < {len(rows)}; row++) {{
                    for (int k = 0; k < {name}_INPUTS; k++) inputs[k] = ({name}_real)next();
                    printf("{name} %d", {name}_evaluate(inputs, results));
                    for (int k = 0; k < {name}_OUTPUTS; k++) printf(" %.17g", (double)results[k]);
            #ifdef {name}_SCORES
                    {name}_scores(inputs, results);
                    for (int k = 0; k < {name}_SCORES; k++) printf(" %.17g", (double)results[k]);
            #endif
                    puts("");
                }}
                if ({name}_self_test()) puts("{name} -1");
            }}""")
    lines.insert(1, "static FILE *data;")
    lines.insert(2, "static double next(void) { double x; return fread(&x, 8, 1, data) ? x : 0; }")
    calls = " ".join(f"run_{job.path.stem}();" for job in jobs)
    lines.append(f'int main(void) {{ data = fopen("{folder}/data", "rb"); {calls} fclose(data); }}')
    (folder / "main.c").write_text("\n".join(lines) + "\n")
    np.concatenate([np.ravel(job.rows) for job in jobs]).astype(float).tofile(folder / "data")
    run(*compiler, *STRICT, folder / "main.c", "-o", folder / "main", "-lm")
    run(*(C if compiler[0] == "g++" else CPP), *STRICT, "-fsyntax-only", folder / "main.c")
    results = {job.path.stem: [] for job in jobs}
    for name, *numbers in map(str.split, run(str(folder / "main")).splitlines()):
        assert numbers != ["-1"], f"the self-test of {name} fails"
        results[name].append([*map(float, numbers)])
    return [np.array(rows) for rows in results.values()]


JAVASCRIPT = """
import { readFileSync } from "node:fs";
for (const [name, rows] of JSON.parse(readFileSync(process.argv[2]))) {
    const code = await import(`./${name}.js`);
    if (code.self_test()) throw new Error(`the self-test of ${name} fails`);
    const results = rows.map((x) => [code.flags(x), code.evaluate(x), code.scores?.(x)]);
    console.log(JSON.stringify(results));
}
"""
PYTHON = """
import json, sys
for name, rows in json.load(open(sys.argv[1])):
    code = __import__(name)
    assert code.self_test() == 0, name
    scores = getattr(code, "scores", lambda x: None)
    results = json.dumps([[code.flags(x), code.evaluate(x), scores(x)] for x in rows])
    print(results.replace(": nan", ": NaN"))
"""


def run_scripts(jobs, python=sys.executable):
    """A row is the flags, the outputs by name, and any scores. JSON has null for NaN."""
    folder, suffix = jobs[0].path.parent, jobs[0].path.suffix
    listed = [
        [path.stem, [{k: x if x == x else None for k, x in row.items()} for row in rows]]
        for path, rows in jobs
    ]
    (folder / "jobs.json").write_text(json.dumps(listed, ensure_ascii=False), encoding="utf-8")
    (folder / "package.json").write_text('{"type": "module"}')
    (folder / f"main{suffix}").write_text(JAVASCRIPT if suffix == ".js" else PYTHON)
    heap = ["-X", "heapsize=200M"] * (python == "micropython")
    program = "node" if suffix == ".js" else python
    printed = run(program, *heap, folder / f"main{suffix}", folder / "jobs.json")
    return [json.loads(line) for line in printed.split("\n") if line]
