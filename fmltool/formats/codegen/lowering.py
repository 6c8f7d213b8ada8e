"""Lowering a system to a program: its inputs, then each output after those that it reads."""

import math
from collections import defaultdict
from functools import reduce
from itertools import product

from fmltool import model
from fmltool.common.text import listed
from fmltool.formats.codegen.conditions import NEVER, TINY, Conditions, Trapezoids
from fmltool.formats.codegen.mamdani import Mamdani
from fmltool.formats.codegen.outputs import Average, Firing, OutputWriter
from fmltool.formats.codegen.program import (
    ONE,
    LoweredProgram,
    Port,
    Precision,
    block,
    nested,
    refuse_fixed,
)
from fmltool.model import AxisVariable, FuzzySystem, Inference, Output, RuleBase, TNorm, formulas
from fmltool.model.system import dependency_graph, output_order, reachable, used_inputs

_FEWEST_IN_A_TABLE = 6
_MOST_CELLS_A_RULE = 8
_MOST_DIMENSIONS = 8
_Form = tuple[str, tuple[AxisVariable, ...]]


def lower(
    system: FuzzySystem, precision: Precision, samples: dict[str, int], *, trace: bool = False
) -> LoweredProgram:
    """`samples` asks for outputs to be sampled, that often between two corners of their terms.

    With `trace`, the details also hold each term's degree and each rule's weighted strength.
    """
    return _Lowering(system, LoweredProgram(precision), samples).lowered(trace)


class _Lowering:
    def __init__(
        self, system: FuzzySystem, program: LoweredProgram, samples: dict[str, int]
    ) -> None:
        self._system, self._program, self._samples = system, program, samples
        self._graph = dependency_graph(system)
        self._values: dict[str, str] = {}
        self._held: dict[str, str] = {}
        trapezoids = Trapezoids(program, system)
        self._conditions = Conditions(program, system, trapezoids, self._values, self._held)
        self._lines = self._conditions.lines
        self._rules = system.bases_and_rules
        self._densities: dict[int, dict[str, str]] = {}
        self._order = {name: k for k, name in enumerate(system.by_name)}
        self._ports: dict[str, Port] = {}

    def lowered(self, trace: bool) -> LoweredProgram:
        system, program, lines = self._system, self._program, self._lines
        self._read_inputs()
        early = len(lines)
        for name in output_order(self._graph):
            self._write_output(system.outputs[system.output_names.index(name)])
        program.outputs = [self._ports[name] for name in system.output_names]
        for k, name in enumerate(system.output_names):
            lines.append(f"outputs[{k}] = {self._values[name]}")
        if trace:
            self._write_trace()
        self._conditions.trapezoids.define()
        sizes = {"outputs": len(program.outputs), "details": len(program.details)}
        arrays = [f"{name}: Filled[{size}]" for name, size in sizes.items() if size]
        checked = any(port.needed and not port.encoding for port in program.inputs)
        stops = ["blank"] * (checked and not program.fixed)
        stops += ["outside"] * (system.outside == "refuse")
        if stops:
            undefined = [f"for k in range({n}): {name}[k] = nan" for name, n in sizes.items() if n]
            leave = nested(f"if {' + '.join(stops)} > 0:", *undefined, "return outside + blank")
            lines.insert(early, leave)
        header = f"def infer(inputs: Given[{len(program.inputs)}], {', '.join(arrays)}) -> int:"
        flags = [f"{flag}: int = 0" for flag in ("outside", "blank", "unfired")]
        program.define(nested(header, *flags, '""', *lines, "return outside + unfired"))
        return program

    def _read_inputs(self) -> None:
        system, program = self._system, self._program
        needed = used_inputs(system, self._graph)
        if system.projection and program.fixed:
            refuse_fixed("a projection of the inputs")
        for k, name in enumerate(system.encoded_names):
            variable = None if system.projection else system.inputs[k]
            encoding = system.encodings.get(name)
            span = variable.span if variable else None
            port = Port(name, span, getattr(variable, "scale", ""))
            port.encoding, port.needed = encoding, name in needed
            port.labels = dict(encoding.numbers) if encoding else {}
            program.inputs.append(port)
            self._name_labels(port)
            x = self._values[name] = self._held[name] = program.name(name, "value")
            self._lines.append(f"{x} = inputs[{k}]")
            if port.needed:
                self._check(port, x, variable if isinstance(variable, AxisVariable) else None)
        columns = [self._values[name] for name in system.encoded_names]
        for component in system.projection.components if system.projection else ():
            x = program.name(component.variable, "value")
            terms = zip(map(float, component.weights), columns, strict=True)
            self._lines.append(f"{x} = {float(component.offset)}")
            self._lines += [f"{x} += {weight} * {column}" for weight, column in terms]
            self._hold(component.variable, x)

    def _name_labels(self, port: Port) -> None:
        program = self._program
        for label, number in port.labels.items():
            name = program.labels[port.name, label] = program.name(port.name, label)
            program.constants[name] = program.position(port.span, number)

    def _check(self, port: Port, x: str, variable: AxisVariable | None) -> None:
        """Write what a blank and a value outside the domain do."""
        program, system, lines = self._program, self._system, self._lines
        blank = program.undefined.format(x)
        if port.encoding:
            unseen = (f"{x} != {program.labels[port.name, label]}" for label in port.labels)
            blank = " and ".join(unseen) or blank
            lines.append(f"if {blank}: {x} = {program.position(port.span, port.encoding.fill)}")
        elif program.fixed:
            lines.append(f"if {x} < {-ONE}: outside = OUTSIDE; {x} = {-ONE}")
        else:
            lines.append(f"if {blank}: blank = BLANK")
        if program.fixed or port.labels or not (variable and variable.domain):
            return
        if system.reads_outside(variable) and port.name not in system.clipped_names:
            self._held[port.name] = self._conditions.let(x, port.name, "held")
        for test, end in zip((f"if {x} <", f"elif {x} >"), variable.domain, strict=True):
            hold = f"{self._held[port.name]} = {float(end)}" * (system.outside != "extend")
            lines.append(nested(f"{test} {float(end)}:", "outside = OUTSIDE", hold))

    def _hold(self, name: str, x: str) -> None:
        self._values[name] = self._held[name] = x
        domain = getattr(self._system.by_name[name], "domain", None)
        if domain and self._system.outside != "extend" and not self._program.fixed:
            held = self._program.call(formulas.clamp, x, *map(float, domain))
            self._held[name] = self._conditions.let(held, name, "held")

    def _write_output(self, variable: Output) -> None:
        program, system, name = self._program, self._system, variable.name
        firings = [
            Firing(number, base, rule, clause, place >= len(rule.conclusions), rule.weight)
            for number, (base, rule) in enumerate(self._rules)
            for place, clause in enumerate(rule.all_conclusions)
            if clause.variable == name
        ]
        terms = {node: parts for node, parts in self._graph.items() if node[1]}
        read = [(system.by_name[v], term) for v, term in reachable(terms, self._graph[name, ""])]
        endless = any(isinstance(v, AxisVariable) and t and v.term(t).endless for v, t in read)
        logarithmic = endless and not program.fixed
        writer: OutputWriter
        if isinstance(variable, model.FuzzyVariable):
            samples = self._samples.get(name, 0)
            writer = Mamdani(variable, firings, self._conditions, logarithmic, samples=samples)
        else:
            writer = Average(variable, firings, self._conditions, logarithmic)
        firings = [firing._replace(weight=firing.weight * writer.gain) for firing in firings]
        port = self._ports[name] = writer.port
        self._name_labels(port)
        y = program.name(name, "value")
        default = "nan" if math.isnan(port.default) else program.position(port.span, port.default)
        unfired = f"{y} = {default}\nunfired = NO_RULE_FIRES"
        if firings:
            self._lines.append('""')
            rules = self._fire(firings, writer, logarithmic)
            steps, fired, value = writer.finish()
            self._lines += [writer.start, '""', *rules, '""']
            self._lines += [repr(f"{name}: {port.method}"), steps]
            self._lines += [nested(f"if {fired}:", f"{y} = {value}"), nested("else:", unfired)]
        else:
            self._lines.append(unfired)
        for source in system.outputs:  # shapes and norms would lose a NaN
            if (source, "") in read:
                undefined = program.undefined.format(self._values[source.name])
                self._lines.append(f"if {undefined}: {y} = nan")
        self._hold(name, y)

    def _fire(self, firings: list[Firing], writer: OutputWriter, logarithmic: bool) -> list[str]:
        """The statements for an output's rules. Those for their degrees are written at once."""
        slots = dict(enumerate(writer.slots))
        lines = [] if logarithmic else self._grids(firings, slots, writer)
        if not slots:
            return lines
        if writer.pools and not logarithmic:
            for k, place in slots.items():
                strength = self._strength(firings[k], False)
                lines += [firings[k].comment, writer.fire(strength, str(place))]
            return lines
        program, owner, count = self._program, writer.port.name, len(slots)
        strengths = program.name(owner, "logarithms" if logarithmic else "strengths")
        lines.append(f"{strengths}: float[{count}]")
        weight, own = "", [firings[k] for k in slots]
        if program.fixed and not any(firing.otherwise for firing in own):
            weights = [program.degree(firing.weight) for firing in own]
            if set(weights) != {program.one}:  # they are applied later, with more digits
                weight = program.table(owner, "weights", weights, "The rules' weights") + "[r]"
                firings = [firing._replace(weight=1.0) for firing in firings]
        gaussians = self._gaussian_rules(firings, strengths) if logarithmic else None
        if gaussians:
            lines.append(gaussians)
        else:
            for place, k in enumerate(slots):
                strength = self._strength(firings[k], logarithmic)
                lines += [firings[k].comment, f"{strengths}[{place}] = {strength}"]
        slot = "r"
        if list(slots.values()) != list(range(count)):
            comment = f"For each of these rules, the term of {owner}"
            slot = program.table(owner, "conclusions", list(slots.values()), comment) + "[r]"
        loop = f"for r in range({count}):"
        if not logarithmic:
            return [*lines, nested(loop, writer.fire(f"{strengths}[r]", slot, weight))]
        common = " + common" * bool(gaussians)
        scaling = f"""
            "Strengths too small for a float are all scaled up alike."
            top = {NEVER}
            {loop}
                top = max(top, {strengths}[r])
            shortfall = min(0.0, top{common} + {-TINY})
            scale = max(top{common}, {TINY})
            if top > {NEVER / 100}:
                {loop}"""
        return [*lines, nested(scaling, writer.fire(f"exp({strengths}[r] - top + scale)", slot))]

    def _strength(self, firing: Firing, logarithmic: bool) -> str:
        base, rule, program, conditions = firing.base, firing.rule, self._program, self._conditions
        if logarithmic and (firing.otherwise or base.kind == Inference.ANYA or not rule.weight):
            return conditions.log_of(self._strength(firing, False))
        if base.kind == Inference.ANYA:
            degree = self._relative_density(base, rule)
        else:
            operands = [conditions.of(clause, logarithmic) for clause in rule.conditions]
            degree = conditions.fold(base.method_of(rule), operands, logarithmic)
        if firing.weight != 1:
            weight = math.log(firing.weight) if logarithmic else program.degree(firing.weight)
            weighted = conditions.fold(TNorm.PROD, [str(weight), degree], logarithmic)
            degree = str(weight) if degree == str(program.one) else weighted
        return program.call(formulas.complement, degree) if firing.otherwise else degree

    def _relative_density(self, base: RuleBase, rule: model.Rule) -> str:
        program, let = self._program, self._conditions.let
        if program.fixed:
            refuse_fixed("an AnYa rule base")
        if id(base) not in self._densities:
            names = [each.conditions[0].variable for each in base.rules]
            densities = self._densities[id(base)] = {}
            for name in dict.fromkeys(names):
                cloud = self._system.by_name[name]
                assert isinstance(cloud, model.DataCloud)
                data = program.table(name, "data", [*map(float, cloud.data)], f"The cloud {name}")
                count, gap = len(cloud.data), f"abs({self._values[name]} - {data}[k])"
                self._lines.append(f"distance = 0.0\nfor k in range({count}): distance += {gap}")
                densities[name] = let(f"1.0 / (1.0 + distance / {count}.0)", name, "density")
            total = self._conditions.fold("custom_SUM", [densities[name] for name in names])
            densities[""] = let(total, "total", "density")
        densities = self._densities[id(base)]
        return f"({densities[rule.conditions[0].variable]} / {densities['']})"

    def _form(self, firing: Firing) -> _Form | None:
        """The t-norm and the variables of a rule that has one plain term of each."""
        base, rule = firing.base, firing.rule
        plain = {clause.variable for clause in rule.conditions if not clause.modifier}
        found = (self._system.by_name[name] for name in sorted(plain, key=self._order.__getitem__))
        variables = tuple(each for each in found if isinstance(each, AxisVariable))
        if firing.otherwise or len(variables) < len(rule.conditions):
            return None
        if len(variables) == 1:
            return TNorm.MIN, variables
        return (base.method_of(rule), variables) if rule.connector == model.Connector.AND else None

    def _grids(
        self, firings: list[Firing], slots: dict[int, int], writer: OutputWriter
    ) -> list[str]:
        """Loops that look up only those rules of a grid that can fire. They leave `slots`."""
        program, owner, lines = self._program, writer.port.name, []
        grids: dict[_Form, dict[tuple[int, ...], int]] = defaultdict(dict)
        for k, firing in enumerate(firings):
            if form := self._form(firing):
                grids[form].setdefault(firing.terms(form[1]), k)
        for (method, variables), cells in grids.items():
            *outer, width = sizes = [len(variable.terms) for variable in variables]
            sparse = math.prod(sizes) > _MOST_CELLS_A_RULE * len(cells)
            if sparse or len(cells) < _FEWEST_IN_A_TABLE or len(sizes) > _MOST_DIMENSIONS:
                continue
            heads = product(*map(range, outer))
            grid = [[cells.get((*head, k)) for k in range(width)] for head in heads]
            titles = [", ".join(row) for row in product(*(v.term_index for v in variables[:-1]))]
            counts, terms, degrees = zip(*map(self._conditions.active, variables), strict=True)
            *rows_at, column = (term.format(f"i{k}") for k, term in enumerate(terms))
            steps = (f"{math.prod(outer[k + 1 :])} * {row}" for k, row in enumerate(rows_at))
            cell = f"[{' + '.join(step.removeprefix('1 * ') for step in steps) or 0}][{column}]"
            weights = {k: program.degree(firings[k].weight) for k in cells.values()}
            names = listed(variable.name for variable in variables)
            comment = f"The rules on {names} (across): the term of {owner}, or -1 for none"
            concluded = [[-1 if k is None else slots.pop(k) for k in row] for row in grid]
            table = program.table(owner, "rules", concluded, comment, titles)
            operands = [degree.format(f"i{k}") for k, degree in enumerate(degrees)]
            strength = reduce(lambda p, q: self._conditions.fold(method, [p, q]), operands)
            if set(weights.values()) != {program.one}:
                rows = [[program.zero if k is None else weights[k] for k in row] for row in grid]
                weight = program.table(owner, "weights", rows, "Their weights", titles) + cell
                strength = f"times({weight}, {strength})"
            body = writer.fire(strength, "term")
            body = nested("if term >= 0:", body) if len(cells) < math.prod(sizes) else body
            body = block(f"term: int = {table}{cell}", body)
            for k, count in reversed(list(enumerate(counts))):
                body = nested(f"for i{k} in range({count}):", body)
            lines += [*(firings[k].comment for k in cells.values()), body]
        return lines

    def _gaussian_rules(self, firings: list[Firing], logarithms: str) -> str | None:
        """One loop over a table, if all the rules join Gaussians of the same variables."""
        form = self._form(firings[0])
        if not form or form[0] not in (TNorm.MIN, TNorm.PROD):
            return None
        if len(firings) * len(form[1]) < 2 * _FEWEST_IN_A_TABLE:
            return None
        (method, variables), rows = form, []
        for firing in firings:
            if self._form(firing) != form or not firing.weight:
                return None
            rows.append([math.log(firing.weight)])
            for variable, k in zip(variables, firing.terms(variables), strict=True):
                term = variable.terms[k]
                if not isinstance(term.shape, model.Gaussian) or term.complement:
                    return None
                rows[-1] += term.shape.parameters
        program, owner, count = self._program, firings[0].clause.variable, len(rows)
        comment = "For each rule: the logarithm of its weight, then the centre and sigma for "
        comment += listed(variable.name for variable in variables)
        names = [firing.rule.name for firing in firings]
        at = program.table(owner, "gaussians", rows, comment, names) + "[r]"
        xs = program.name(owner, "arguments")
        distance = f"{xs}[k] - {at}[2 * k + 1]"
        factor = program.call(formulas.log_gaussian, distance, f"{at}[2 * k + 2]")
        folded = self._conditions.fold(method, [f"{logarithms}[r]", factor], True)
        centring = f"""
            "What the rules have in common is kept apart, so that their differences stay exact."
            common += top
            for r in range({count}):
                {logarithms}[r] -= top"""
        step = f"""
            top = {NEVER}
            for r in range({count}):
                {logarithms}[r] = {folded}
                top = max(top, {logarithms}[r])"""
        return block(
            *(firing.comment for firing in firings),
            f"{xs}: float[{len(variables)}]\ncommon = 0.0",
            *(f"{xs}[{k}] = {self._values[each.name]}" for k, each in enumerate(variables)),
            nested(f"for k in range({len(variables)}):", step, centring * (method == TNorm.PROD)),
            f"for r in range({count}):\n    {logarithms}[r] += {at}[0]",
        )

    def _write_trace(self) -> None:
        def write(kind: str, variable: str, name: str, expression: str) -> None:
            self._lines.append(f"details[{len(self._program.details)}] = {expression}")
            self._program.details.append((kind, variable, name))

        for variable in self._system.axis_variables:
            for term in variable.terms:
                if not isinstance(term.shape, model.CustomShape):
                    degree = self._conditions.of(model.Clause(variable.name, term.name))
                    write("degrees", variable.name, term.name, degree)
        for number, (base, rule) in enumerate(self._rules):
            firing = Firing(number, base, rule, rule.conclusions[0], False, rule.weight)
            write("strengths", "", str(number), self._strength(firing, False))
