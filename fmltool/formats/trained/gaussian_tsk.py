"""The common form of all trained models, a Gaussian TSK model as three arrays, and its system."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np

from fmltool.common.arrays import Floats, Ints
from fmltool.common.gaussian_layer import log_degrees, log_strengths, softmax
from fmltool.common.scaling import Scaling, varies
from fmltool.errors import ConversionError, FormatError, naming
from fmltool.model import (
    Clause,
    Combination,
    Connector,
    FuzzySystem,
    FuzzyVariable,
    Gaussian,
    Inference,
    Rule,
    RuleBase,
    Shape,
    Term,
    TNorm,
    TskTerm,
    TskVariable,
)

_MOST_RULES = 20_000
MOST_COEFFICIENTS = 200_000  # the FML file of such a system can still be read


@dataclass(frozen=True)
class GaussianTsk:
    """y = Σ f z / Σ f, where each rule has f = Π exp(−(x − center)² / 2 sigma²) and a line z."""

    centers: Floats  # rules × inputs
    sigmas: Floats  # rules × inputs
    coefficients: Floats  # outputs × rules × (1 + inputs), the constant first

    @property
    def rule_count(self) -> int:
        return len(self.centers)

    @property
    def input_count(self) -> int:
        return int(self.centers.shape[1])

    @property
    def output_count(self) -> int:
        return len(self.coefficients)

    def is_sound(self) -> bool:
        """Whether all numbers are finite, and all widths positive."""
        return (
            all(np.isfinite(part).all() for part in vars(self).values()) and self.sigmas.min() > 0
        )

    def shape(self, rule: int, place: int) -> Shape:
        """The term that a rule has on the input at this place."""
        return Gaussian(float(self.centers[rule, place]), float(self.sigmas[rule, place]))

    def log_strengths(self, powers: Floats) -> Floats:
        """Rules × rows, from the powers of standardised rows."""
        return log_strengths(self.centers, 1 / self.sigmas**2, powers)

    def predict(self, rows: Floats) -> Floats:
        """The outputs: rows × outputs."""
        logs = np.zeros((self.rule_count, len(rows)))
        for column, centers, sigmas in zip(rows.T, self.centers.T, self.sigmas.T, strict=True):
            logs += log_degrees(column, centers, sigmas)
        lines = self.coefficients[..., :1] + self.coefficients[..., 1:] @ rows.T
        outputs: Floats = np.einsum("rn,orn->no", softmax(logs), lines)
        return outputs

    def unscaled(self, inputs: Scaling, outputs: Scaling) -> Self:
        """The same model for the original units, if this one works on scaled columns."""
        slopes = self.coefficients[..., 1:] / inputs.scale
        constants = self.coefficients[..., 0] - slopes @ inputs.offset
        coefficients = np.dstack([constants, slopes]) * outputs.scale[:, None, None]
        coefficients[..., 0] += outputs.offset[:, None]
        sigmas = self.sigmas * np.abs(inputs.scale)
        return replace(
            self, centers=inputs.undo(self.centers), sigmas=sigmas, coefficients=coefficients
        )

    def term_numbers(self) -> Ints:
        """Which of its input's distinct Gaussians each rule uses, by first use: rules × inputs."""
        numbers = []
        for centers, sigmas in zip(self.centers.T.tolist(), self.sigmas.T.tolist(), strict=True):
            seen: dict[tuple[float, float], int] = {}
            pairs = zip(centers, sigmas, strict=True)
            numbers.append([seen.setdefault(pair, len(seen)) for pair in pairs])
        return np.transpose(numbers)

    @classmethod
    def from_grid(cls, centers: Floats, sigmas: Floats, coefficients: Floats) -> Self:
        """A rule for each combination of terms, which are given as inputs × terms."""
        inputs, terms = centers.shape
        chosen = np.arange(inputs), grid_numbers(inputs, terms)
        return cls(centers[chosen], sigmas[chosen], coefficients)

    def as_grid(self) -> tuple[Floats, Floats, Floats] | None:
        """The arguments of `from_grid`, if the rules share terms as a full grid, in any order."""
        numbers = self.term_numbers()
        terms = int(numbers.max()) + 1
        if terms == self.rule_count or not is_grid_size(self.rule_count, self.input_count, terms):
            return None
        order = np.lexsort(numbers.T[::-1])
        if not np.array_equal(numbers[order], grid_numbers(self.input_count, terms)):
            return None
        centers, sigmas = np.empty((2, self.input_count, terms))
        chosen = np.arange(self.input_count), numbers
        centers[chosen], sigmas[chosen] = self.centers, self.sigmas
        return centers, sigmas, self.coefficients[:, order]


def check_model_size(rules: int, inputs: int, outputs: int) -> None:
    if rules > _MOST_RULES or rules * (1 + inputs) * outputs > MOST_COEFFICIENTS:
        raise FormatError(
            f"has {rules:,} rules, {inputs:,} inputs and {outputs:,} outputs; the limits are "
            f"{_MOST_RULES:,} rules and {MOST_COEFFICIENTS:,} coefficients"
        )


def is_grid_size(rules: int, inputs: int, terms: int) -> bool:
    """Whether there are terms ** inputs rules, without computing a power that may be enormous."""
    return bool(terms ** min(inputs, rules.bit_length()) == rules)


def grid_numbers(inputs: int, terms: int) -> Ints:
    """The terms of each rule of a full grid. The last input changes fastest."""
    return np.array(list(product(range(terms), repeat=inputs)))


def system_of(
    model: GaussianTsk, input_names: Sequence[str], output_names: Sequence[str], domains: Floats
) -> FuzzySystem:
    """Rules that have the same Gaussian for an input share one term, as in a grid."""
    numbers = model.term_numbers()
    inputs = []
    for place, (name, (left, right)) in enumerate(zip(input_names, domains.tolist(), strict=True)):
        _, first_users = np.unique(numbers[:, place], return_index=True)
        shapes = (model.shape(rule, place) for rule in first_users)
        terms = (Term(f"mf{place + 1}_{n}", shape) for n, shape in enumerate(shapes, 1))
        inputs.append(FuzzyVariable(name, tuple(terms), (left, right)))
    outputs = [
        TskVariable(name, consequents([f"z{place}_{n + 1}" for n in range(len(lines))], lines))
        for place, (name, lines) in enumerate(zip(output_names, model.coefficients, strict=True), 1)
    ]
    rules = tuple(
        Rule(
            tuple(Clause(v.name, v.terms[n].name) for v, n in zip(inputs, chosen, strict=True)),
            tuple(Clause(output.name, output.terms[number].name) for output in outputs),
            name=f"rule{number + 1}",
            and_method=TNorm.PROD,
        )
        for number, chosen in enumerate(numbers.tolist())
    )
    base = RuleBase(rules, Inference.TSK, "tsk_rules", TNorm.PROD, activation=TNorm.PROD)
    return FuzzySystem((*inputs, *outputs), (base,), "gaussian_tsk")


def consequents(names: Sequence[str], lines: Floats) -> tuple[TskTerm, ...]:
    """One output's terms: of order 0 if none of them has a slope."""
    order = int(lines[:, 1:].any())
    values = (lines if order else lines[:, :1]).tolist()
    return tuple(TskTerm(n, tuple(line), order) for n, line in zip(names, values, strict=True))


def domains_of(rows: Floats) -> Floats:
    """Each column's range, as columns × 2. That of a constant column is given some room."""
    low, high = rows.min(axis=0), rows.max(axis=0)
    room = np.where(varies(rows), 0, np.maximum(np.abs(high), 1))
    return np.column_stack([low - room, high + room])


def model_of(system: FuzzySystem) -> GaussianTsk:
    """The arrays of a system that has an exact Gaussian TSK form and no projection."""
    if system.projection:
        raise ConversionError(
            "the system computes principal components from its columns, which this format "
            "cannot hold",
            file=system.file,
            hint="convert it to .npz, or train it with --rules or --method tsk, which use none",
        )
    with naming(system.file):
        check_model_size(len(system.rules), len(system.inputs), len(system.outputs))
    if obstacle := next(obstacles(system), None):
        raise ConversionError(
            f"the system has no exact Gaussian TSK form: {obstacle}",
            file=system.file,
            hint="add --approximate (in Python, use fmltool.approximate) to fit one to it",
        )
    inputs = system.fuzzy_inputs
    outputs = [v for v in system.outputs if isinstance(v, TskVariable)]
    shapes = np.empty((2, len(system.rules), len(inputs)))
    coefficients = np.zeros((len(outputs), len(system.rules), 1 + len(inputs)))
    for number, rule in enumerate(system.rules):
        terms = terms_of(rule)
        for place, variable in enumerate(inputs):
            shape = variable.term(terms[variable.name]).shape
            assert isinstance(shape, Gaussian)
            shapes[:, number, place] = shape.center, abs(shape.sigma)
        for place, output in enumerate(outputs):
            line = output.term(terms[output.name]).coefficients
            coefficients[place, number, : len(line)] = line
    return GaussianTsk(shapes[0], shapes[1], coefficients)


def terms_of(rule: Rule) -> dict[str, str]:
    """The term that a rule names for each of its variables."""
    return {clause.variable: clause.term for clause in rule.conditions + rule.conclusions}


def obstacles(system: FuzzySystem) -> Iterator[str]:
    """The reasons why a sound system is not a weighted average over products of Gaussians."""
    for output in system.outputs:
        if not isinstance(output, TskVariable):
            yield f"{output.name!r} is a {output.inference.title()} output"
        elif output.combination != Combination.WA:
            yield f"{output.name!r} combines its rules by {output.combination}, not by WA"
    for variable in system.inputs:
        if not isinstance(variable, FuzzyVariable):
            yield f"{variable.name!r} is an AnYa data cloud"
    if not system.rules:
        yield "it has no rules"
    for number, (base, rule) in enumerate(system.bases_and_rules, 1):
        for obstacle in _rule_obstacles(system, base, rule):
            yield f"rule {repr(rule.name) if rule.name else number} {obstacle}"


def _rule_obstacles(system: FuzzySystem, base: RuleBase, rule: Rule) -> Iterator[str]:
    inputs = {v.name: v for v in system.fuzzy_inputs}
    for clause in rule.conditions:
        if clause.variable not in inputs:
            yield f"has a condition on {clause.variable!r}, which is not a plain input"
            continue
        term = inputs[clause.variable].term(clause.term)
        if not isinstance(term.shape, Gaussian):
            yield f"uses {str(clause)!r}, whose shape is {type(term.shape).__name__}, not Gaussian"
        if term.complement:
            yield f"uses {str(clause)!r}, which is a complement"
        if clause.modifier:
            yield f"has the modifier {str(clause.modifier)!r}"
    joining = (rule.connector, base.method_of(rule))
    if len(rule.conditions) > 1 and joining != (Connector.AND, TNorm.PROD):
        yield f"joins its conditions with '{joining[0]}' ({joining[1]}), not with 'and' (PROD)"
    if rule.weight != 1:
        yield f"has the weight {rule.weight:g}, not 1"
    if rule.otherwise:
        yield "has an else part"
    mentions = Counter(clause.variable for clause in rule.conditions + rule.conclusions)
    for name in (*inputs, *system.output_names):
        if mentions[name] != 1:
            yield f"names {name!r} more than once" if mentions[name] else f"does not name {name!r}"
