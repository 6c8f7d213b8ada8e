"""Generated code: a system as C, JavaScript, Python or Structured Text, with its error measured.

`lowering` makes one `program` of a system, and each language prints that.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import numpy as np

from fmltool.common.arrays import Bools, Floats
from fmltool.common.files import PathLike
from fmltool.engine import Engine
from fmltool.errors import FormatError
from fmltool.formats.codegen.c import CPrinter
from fmltool.formats.codegen.lowering import lower
from fmltool.formats.codegen.mamdani import FEWEST_SAMPLES
from fmltool.formats.codegen.printer import Printer
from fmltool.formats.codegen.program import ONE, LoweredProgram, Port, Precision, identifier, refuse
from fmltool.formats.codegen.scripts import JavaScriptPrinter, PythonPrinter
from fmltool.formats.codegen.structured_text import StructuredTextPrinter
from fmltool.formats.registry import Exported
from fmltool.model import FuzzySystem
from fmltool.model.sampling import sample_inputs
from fmltool.model.system import dependency_graph, output_order, reachable

PRINTERS: dict[str, type[Printer]] = {
    ".h": CPrinter,
    ".js": JavaScriptPrinter,
    ".py": PythonPrinter,
    ".st": StructuredTextPrinter,
}
BOUNDS: dict[Precision, float] = {"double": 1e-9, "single": 1e-4, "fixed": 1e-3}
"""The greatest error of a closed form, as a share of the output's range."""
SAMPLED_BOUND = 1e-3
POINTS = 600

_MARGIN = 3  # sampling is refined beyond its bound, for the points that were not measured
_MOST_SAMPLES = 1024
_NEIGHBOURS = 48
_ROUNDING: dict[Precision, float] = {"double": 1e-14, "single": 2e-7, "fixed": 1.5 / (2 * ONE)}
"""How far rounding can move an input against the terms, as a share of its size."""
_TEST_VECTORS = 12


def read(data: bytes) -> NoReturn:
    raise FormatError("is generated code, which cannot be read", hint="use the system's own file")


def write(
    system: FuzzySystem,
    path: PathLike,
    /,
    precision: Precision | None = None,
    self_test: bool = False,
) -> Exported:
    return generate(system, path, precision, self_test=self_test)


def generate(
    system: FuzzySystem,
    path: PathLike,
    precision: Precision | None = None,
    *,
    self_test: bool = False,
    trace: bool = False,
) -> Exported:
    """The code in the language of the path's suffix, under the name of its stem.

    With `trace`, JavaScript and Python also offer `degrees(inputs)` and `strengths(inputs)`.
    """
    printer = PRINTERS[Path(path).suffix.lower()]
    precision = precision or printer.precisions[0]
    if precision not in printer.precisions:
        hint = f"choose {' or '.join(printer.precisions)}"
        raise FormatError(f"{printer.title} cannot have the precision {precision!r}", hint=hint)
    samples, measurement = _refined(system, precision)
    program = lower(system, precision, samples, trace=trace)
    if self_test:
        measurement.add_self_test(program)
    name, errors = identifier(Path(path).stem), measurement.report()
    source = " in ".join(filter(None, (system.name, Path(system.file or "").name))) or "unnamed"
    text = printer(program, name).text(source, errors)
    notes = [f"its names begin with {name}_"] * (name != Path(path).stem and printer.prefixed)
    return Exported(text.encode(), (*notes, *(line.strip() for line in errors)))


def _refined(system: FuzzySystem, precision: Precision) -> tuple[dict[str, int], "_Measurement"]:
    """Try closed forms, then ever more samples, until every output is within its bound."""
    engine = Engine(system, outside="hold" if system.outside in (None, "refuse") else None)
    graph, samples = dependency_graph(system), dict[str, int]()
    order = output_order(graph)
    sources = {name: {each for each, _ in reachable(graph, [(name, "")])} for name in order}
    while True:
        program = lower(system, precision, samples)
        sampled = {port.name for port in program.outputs if port.sampled}
        coarse = {name for name in sampled if samples.get(name, 0) < _MOST_SAMPLES}
        bounds = {k: SAMPLED_BOUND if sampled & sources[k] else BOUNDS[precision] for k in order}
        measurement = _Measurement(engine, program, bounds)
        failed = measurement.run({k: bounds[k] / (_MARGIN if k in coarse else 1) for k in order})
        if failed is None:
            return samples, measurement
        if refinable := coarse & sources[failed]:
            samples |= {name: 2 * samples.get(name, FEWEST_SAMPLES) for name in refinable}
        elif failed not in samples and program.outputs[system.output_names.index(failed)].has_area:
            samples[failed] = FEWEST_SAMPLES
        else:
            found = f"its error reaches {measurement.errors[failed]:.2g} of its range"
            finer = {"fixed": "use single precision", "single": "use double precision"}
            refuse(f"{failed!r} within {bounds[failed]:g}: {found}", finer.get(precision))


class _Measurement:
    """Runs a program in its target's arithmetic, against the engine.

    Where an output jumps within the rounding of the inputs, either side of the jump is right.
    """

    def __init__(self, engine: Engine, program: LoweredProgram, bounds: dict[str, float]) -> None:
        self._engine, self._program, self._random = engine, program, np.random.default_rng(0)
        self._bounds = bounds
        self.errors = {port.name: 0.0 for port in program.outputs}
        self._owners = [*self.errors, *(name for _, name, _ in program.details)]
        self._jumps = 0
        self._vectors: list[tuple[list[float], Floats]] = []
        rows = self._rows()
        widths = np.ptp(rows, axis=0) * [not port.labels for port in program.inputs]
        sizes = widths if program.fixed else np.maximum(widths, abs(rows).max(axis=0))
        self._steps = np.minimum(sizes * _ROUNDING[program.precision], widths * BOUNDS["single"])
        spans = [port.span for port in program.inputs]
        given = np.array([[*map(program.position, spans, row)] for row in rows.tolist()])
        self._exact = rows
        self._given = given.astype("f4" if program.precision == "single" else "f8").astype(float)
        self._rounded = self._meant(self._given, program.inputs)
        self._wanted = self._reference(self._rounded)
        self._ranges = np.ones(len(self._owners))
        for k, port in enumerate(program.outputs):
            ends = np.array(port.span or self._wanted[np.isfinite(self._wanted[:, k]), k])
            # Far from 0, even a constant output has rounding errors of its own size.
            least = 0 if port.span else 0.01 * abs(ends).max(initial=0)
            self._ranges[k] = max(np.ptp(ends) if len(ends) else 0, least) or 1.0

    def _rows(self) -> Floats:
        system, random = self._engine.system, self._random
        quick = not any(port.sampled for port in self._program.outputs)
        count = POINTS * (3 if self._program.fixed and quick else 1)
        rows = random.permutation(sample_inputs(system, count, random, on_corners=0.1))
        for column, port in zip(rows.T, self._program.inputs, strict=True):
            if port.encoding and port.labels:
                column[:] = random.choice([port.encoding.fill, *port.labels.values()], count)
        return rows

    def _meant(self, rows: Floats, ports: list[Port]) -> Floats:
        """What the program's numbers stand for."""
        if not self._program.fixed:
            return rows
        lefts, rights = np.array([port.span for port in ports]).T
        return np.where(rows < -ONE, np.nan, lefts + (rows + ONE) / (2 * ONE) * (rights - lefts))

    def _reference(self, rows: Floats) -> Floats:
        program = self._program
        values = self._engine.evaluate(rows, threads=1).values.T
        if program.fixed:  # a default may lie outside the domain
            values = values.clip(*np.array([port.span for port in program.outputs]).T)
        scores = self._engine.class_scores(rows) if program.details else {}
        columns = (scores[name][label] for _, name, label in program.details)
        return np.column_stack([values, *columns])

    def _around(self, k: int) -> Floats:
        """The engine's results for the rows that rounding may have made this one of."""
        steps = self._random.uniform(-1, 1, (_NEIGHBOURS, len(self._steps))) * self._steps
        return self._reference(np.vstack([self._exact[k], self._rounded[k] + steps]))

    def run(self, limits: dict[str, float]) -> str | None:
        """The first output that exceeds its limit, if any does."""
        program, run = self._program, self._program.runner()
        allowed = np.array([limits[name] for name in self._owners])
        for k, (given, wanted) in enumerate(zip(self._given.tolist(), self._wanted, strict=True)):
            found = self._results(run, given)
            errors = self._distance(found, wanted[None])
            if (errors > allowed).any():
                errors = self._distance(found, np.vstack([wanted, self._around(k)]))
                self._jumps += 1
            elif len(self._vectors) < _TEST_VECTORS and all(
                np.ptp(self._around(k), axis=0) < allowed * self._ranges
            ):
                self._vectors.append((given, wanted[: len(program.outputs)]))
            for name, error in zip(self._owners, errors.tolist(), strict=True):
                self.errors[name] = max(self.errors[name], error)
            if failed := [name for name, error in self.errors.items() if error > limits[name]]:
                return failed[0]
        return None

    def _results(self, run: Callable[[list[float]], list[float]], given: list[float]) -> Floats:
        try:
            with np.errstate(all="ignore"):
                return self._meant(np.array(run(given)), self._program.outputs)
        except (ArithmeticError, ValueError):
            return np.full(len(self._owners), np.inf)

    def _distance(self, found: Floats, wanted: Floats) -> Floats:
        """From the range of each column of the wanted rows, as a share of the output's range."""
        low, high = np.fmin.reduce(wanted), np.fmax.reduce(wanted)
        undefined: Bools = np.isnan(found) & np.isnan(wanted).any(axis=0)
        gaps = np.maximum(low - found, found - high).clip(min=0) / self._ranges
        return np.where(undefined, 0.0, np.where(np.isnan(gaps), np.inf, gaps))

    def report(self) -> list[str]:
        points = f"{len(self._given):,} points in the domains"
        lines = [f"Largest error against fmltool on {points}, as a share of the range:"]
        for name, error in self.errors.items():
            lines.append(f"  {name}: {error:.2g} (the bound is {self._bounds[name]:g})")
        jumps = f"  At {self._jumps} of them, this allows for the rounding of the inputs."
        return lines + [jumps] * bool(self._jumps)

    def add_self_test(self, program: LoweredProgram) -> None:
        """Define `self_test`, on some of the measured points, with the engine's results."""
        vectors, ports = self._vectors, program.outputs
        if not vectors:
            refuse("a self-test, since no test point gives a number")
        rows = [[*map(program.number, given)] for given, _ in vectors]
        inputs = program.table("test", "inputs", rows, "The inputs of the test vectors")
        spans = [port.span for port in ports]
        rows = [[*map(program.position, spans, wanted)] for _, wanted in vectors]
        outputs = program.table("test", "outputs", rows, "What fmltool computes for them")
        extents = np.full(len(ports), 2 * ONE) if program.fixed else self._ranges
        limits = [program.number(self._bounds[p.name] * extents[k]) for k, p in enumerate(ports)]
        tolerances = program.table("test", "tolerances", limits, "How far each output may be off")
        program.define(f"""
            def self_test() -> int:
                failures: int = 0
                inputs: float[{len(program.inputs)}]
                outputs: float[{len(ports)}]
                details: float[{len(program.details)}]
                for j in range({len(vectors)}):
                    for k in range({len(program.inputs)}):
                        inputs[k] = {inputs}[j][k]
                    status: int = infer(inputs, outputs{", details" * bool(program.details)})
                    for k in range({len(ports)}):
                        error: int32 = int32(outputs[k]) - {outputs}[j][k]
                        if status == BLANK or not -{tolerances}[k] <= error <= {tolerances}[k]:
                            failures = failures + 1 if failures < 99 else failures
                return failures""")
