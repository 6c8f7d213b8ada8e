"""Cycles, flash and stack of generated C on an ATmega328P, counted by a simulator.

    python benchmarks/microcontroller.py

It needs Debian's gcc-avr, avr-libc and simavr. eFLL takes 76,372 cycles for the same 25 rules, and
94,712 for the 49 on an ATmega2560, since they do not fit this chip.
"""

import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import fmltool
from fmltool import System, model
from fmltool.formats import save

RUNNERS = Path(__file__).parent / "runners"
EFLL_CYCLES = {25: 76_372, 49: 94_712}


def variable(name, count, random, **options):
    """Even triangles or, with `random`, uneven triangles and trapezoids that overlap widely."""
    step = 2 / (count - 1)
    shapes = [model.Triangle(x - step, x, x + step) for x in np.linspace(-1, 1, count).tolist()]
    for k, even in enumerate(shapes if random else ()):
        peak = even.peak + random.uniform(-0.3, 0.3) * step
        left, right = random.uniform(0.9, 1.9, 2) * step
        top = random.uniform(0.05, 0.3) * step * (k % 2)
        shapes[k] = model.Trapezoid(peak - left, peak - top, peak + top, peak + right)
    terms = tuple(model.Term(f"t{k}", shape) for k, shape in enumerate(shapes))
    return model.FuzzyVariable(name, terms, (-1, 1), **options)


def controller(count, seed=None):
    random = seed and np.random.default_rng(seed)
    inputs = variable("e", count, random), variable("de", count, random)
    rules = tuple(
        model.Rule(
            (model.Clause("e", f"t{i}"), model.Clause("de", f"t{j}")),
            (model.Clause("u", f"t{np.clip(i + j - count // 2, 0, count - 1)}"),),
        )
        for i, j in np.ndindex(count, count)
    )
    return System((*inputs, variable("u", count, random, is_output=True)), (model.RuleBase(rules),))


def tuned():
    """The 49 rules, with their terms tuned to a curved control surface."""
    e, de = np.random.default_rng(0).uniform(-1, 1, (2, 500))
    table = {"e": e, "de": de, "u": 0.85 * np.tanh(3 * e + de + e * de)}
    return fmltool.learn(table, system=controller(7), target="u", tune=["terms"], seed=0).system


def run(*command):
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    return done.stdout + done.stderr


def measure(system, precision, folder):
    save(system, folder / "pd.h", precision=precision, self_test=True)
    scale, program = 32767 if precision == "fixed" else 1, folder / "program.elf"

    def build(source, *options):
        flags = ["-std=c99", "-Os", "-mmcu=atmega328p", f"-I{folder}", f"-DSCALE={scale}"]
        run("avr-gcc", *flags, *options, RUNNERS / source, "-lm", "-o", program)
        return sum(map(int, run("avr-size", program).split()[6:8]))

    found = {"flash": build("avr_size.c") - build("avr_size.c", "-DEMPTY")}
    for source in ("avr_cycles.c", "avr_stack.c"):
        build(source)
        printed = run("simavr", "-m", "atmega328p", "-f", "16000000", program)
        pairs = re.findall(r"(mean|most|stack|failures) (\d+)", printed)
        found |= {name: int(number) for name, number in pairs}
    assert found["failures"] == 0, "the self-test fails on the chip"
    return found


def main():
    systems = {"25 rules": controller(5), "49 rules": controller(7), "49 rules, tuned": tuned()}
    systems |= {f"49 rules, uneven {seed}": controller(7, seed) for seed in (1, 2)}
    print("| Controller | Precision | Cycles | Most | eFLL / these | Flash | Stack |")
    with tempfile.TemporaryDirectory() as folder:
        for precision in ("single", "fixed"):
            for title, system in systems.items():
                found = measure(system, precision, Path(folder))
                ratio = EFLL_CYCLES[len(system.rules)] / found["mean"]
                cycles = f"{found['mean']:,} | {found['most']:,} | {ratio:.1f}"
                print(
                    f"| {title} | {precision} | {cycles} | {found['flash']:,} | {found['stack']} |"
                )


if __name__ == "__main__":
    main()
