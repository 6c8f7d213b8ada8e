"""Symmetry, and terms that sum to 1, as linear equations in the genes.

Both say that a knot of one term's outline is a knot of another's, or its mirror image. The
solutions are `origin + parameters @ basis`, and any child can be mapped onto them.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from fmltool.checks.coverage import in_order, is_linguistic, outlines_of
from fmltool.common.arrays import Floats, Ints
from fmltool.engine import Engine
from fmltool.errors import LearningError
from fmltool.learning.genetic.genome import Genome, TermVariable, project_all
from fmltool.learning.genetic.rule_genes import ABSENT, is_valid_rule
from fmltool.learning.genetic.settings import LOSS_DIGITS
from fmltool.learning.genetic.start import Start
from fmltool.learning.methods import GeneticOptions
from fmltool.learning.task import Dataset
from fmltool.learning.variables import decimals_for
from fmltool.model import AxisVariable, FuzzySystem, TskVariable
from fmltool.model.sampling import sample_inputs

_Equation = tuple[Ints, Floats, float]
"""Genes, their weights, and the weighted sum."""

_NEARLY = 1e-3  # of a domain's width: a file with four digits is as symmetric as it can be
_PROJECTIONS = 3


def genome_for(start: Start, data: Dataset | None, options: GeneticOptions) -> tuple[Start, Genome]:
    """The start, changed if it must be to meet the equations that the options ask for."""
    if not (options.symmetric or options.sum_to_one or options.loss):
        return start, Genome(start, data)
    if options.symmetric is None and options.loss:
        with suppress(LearningError):
            ReducedGenome(start, data, True, False).check_nearly_met()
            adjusted, genome = genome_for(start, data, replace(options, symmetric=True))
            note = "kept the controller symmetric, as its start is; symmetric=False frees it"
            return replace(adjusted, notes=(*adjusted.notes, note)), genome
    wanted = bool(options.symmetric), options.sum_to_one
    reduced = ReducedGenome(start, data, *wanted)
    if not np.array_equal(reduced.nearest, reduced.start):
        aims = ["is symmetric"] * wanted[0] + ["has terms that sum to 1"] * wanted[1]
        note = f"changed the start so that it {' and '.join(aims)}"
        start = replace(
            start, system=reduced.system_of(reduced.nearest), notes=(*start.notes, note)
        )
        reduced = ReducedGenome(start, data, *wanted)
    if options.symmetric and not _is_odd(start.system):
        raise _not_symmetric("its methods, hedges or defaults treat the two sides differently")
    return start, reduced


class ReducedGenome(Genome):
    """A genome whose candidates meet the equations. `nearest` is the start, made to meet them."""

    def __init__(self, start: Start, data: Dataset | None, symmetric: bool, sum_to_one: bool):
        super().__init__(start, data)
        self.symmetric, variables = symmetric, self.terms.variables
        self._scales = 10.0 ** np.array([decimals_for(size, 0) for size in self.terms.precisions])
        self._images: dict[str, list[int]] = {}  # for each term, its mirror image
        equations: list[_Equation] = []
        self.nearest = self.start.copy()
        if symmetric:
            self._partners = self._pair_rules()
            for variable in variables:
                equations += self._symmetry(variable)
            self._share_rule_genes()
        for variable in variables if sum_to_one else ():
            if isinstance(variable, AxisVariable):
                equations += self._partition(variable)
        self._solve(equations)
        self._equalise(self.nearest[np.newaxis], np.nan)

    def conformed(self, children: Floats, parents: Floats, push: bool = True) -> Floats:
        parents = np.broadcast_to(parents, children.shape).copy()
        table, constraints = self.terms.table, self.terms.constraints
        if self.symmetric:
            self._mirror_rules(children, parents)
        self._equalise(children, parents)
        for _ in range(_PROJECTIONS * push):
            before = children.copy()
            project_all(children, parents, table, constraints)
            if np.array_equal(children, before):
                return children
            self._equalise(children, before)
        # Without steps nothing is pushed. Rounding may use up some of the margins.
        fixed = table._replace(steps=0 * table.steps)
        project_all(children, parents, fixed, constraints._replace(margins=constraints.margins / 4))
        return children

    def shortened(self, children: Floats, parents: Floats) -> Floats:
        """Children that meet the equations, with numbers that are short enough to keep."""
        return self.conformed(self._rounded(children, LOSS_DIGITS), parents, push=False)

    def _rounded(self, genes: Floats, digits: int) -> Floats:
        """The terms' changed numbers, to so many digits of their variables' ranges."""
        scales, rates = self._scales * 10.0**digits, self.terms.rates
        short = np.round(genes * scales) / scales + 0.0
        short[:, rates] = genes[:, rates]
        is_changed = np.abs(genes - self.start) > 1e-11 * self.terms.precisions
        return np.where(self.terms.steps > 0, np.where(is_changed, short, self.start), genes)

    def check_nearly_met(self) -> None:
        if (np.abs(self.nearest - self.start) > _NEARLY * self.terms.precisions).any():
            raise _not_symmetric("its start is not")

    def _solve(self, equations: list[_Equation]) -> None:
        """Gaussian elimination: each equation makes one gene follow others."""
        self._linked = np.unique([gene for genes, _, _ in equations for gene in genes]).astype(int)
        basis = np.diag(1.0 * (self.terms.steps[self._linked] > 0))
        self._origin = self.start[self._linked]
        for genes, weights, total in equations:
            columns = np.searchsorted(self._linked, genes)
            effects, excess = basis[:, columns] @ weights, self._origin[columns] @ weights - total
            if len(rows := np.flatnonzero(np.abs(effects) > 1e-9)):
                pivot = basis[rows[0]] / effects[rows[0]]
                self._origin -= excess * pivot
                basis[rows] -= np.outer(effects[rows], pivot)
            elif abs(excess) > 1e-10 * self.terms.precisions[genes].max():
                raise LearningError(
                    "cannot keep the system symmetric, or its terms summing to 1: "
                    "a corner that may not move is in the way",
                    hint="freeze less, or let terms be tuned",
                )
        basis[np.abs(basis) < 1e-9] = 0
        self._basis = basis[basis.any(axis=1)]
        # A gene that follows one parameter alone tells that parameter's value.
        tells = (self._basis != 0) & (np.count_nonzero(self._basis, axis=0) == 1)
        self._readings = np.divide(1, self._basis, out=0 * self._basis, where=tells).T

    def _equalise(self, children: Floats, parents: Floats | float) -> None:
        """Each parameter follows those of its genes that the child has changed."""
        values, is_changed = children[:, self._linked], (children != parents)[:, self._linked]
        votes = np.where(is_changed, 1, 1e-18)
        parameters = (votes * (values - self._origin)) @ self._readings
        parameters /= votes @ (self._readings != 0)
        solved = children.copy()
        solved[:, self._linked] = self._origin + parameters @ self._basis
        children[:, self._linked] = self._rounded(solved, 12)[:, self._linked]

    def _knots(self, variable: AxisVariable) -> dict[int, tuple[Ints, Floats, Floats]]:
        """For each term: its genes, each knot's weights on them, and the knots' degrees."""
        return {
            n: (self._genes_of(variable, n)[: len(each.handles)], each.weights, each.degrees)
            for n, each in outlines_of(variable).items()
        }

    def _genes_of(self, variable: TermVariable, term: int) -> Ints:
        return np.asarray(np.r_[self.variants.terms[variable.name, variable.terms[term].name]])

    def _partition(self, variable: AxisVariable) -> Iterator[_Equation]:
        """Each term falls where the next one rises. Singletons have no flanks."""
        outlines, knots, terms = outlines_of(variable), self._knots(variable), variable.terms
        wide = {n: o for n, o in outlines.items() if is_linguistic(terms[n], variable)}
        for lower, upper in pairwise(in_order(wide, variable.span)):
            falls, rises = slice(wide[lower].top[1], None), slice(wide[upper].top[0] + 1)
            (genes, weights, degrees), (others, opposite, rest) = knots[lower], knots[upper]
            if not _match(degrees[falls], 1 - rest[rises]):
                raise LearningError(
                    f"the terms {terms[lower].name!r} and {terms[upper].name!r} of "
                    f"{variable.name!r} have shapes that cannot sum to 1",
                    hint="use triangles, trapezoids, ramps or S curves, or leave out sum_to_one",
                )
            for row in np.hstack([weights[falls], -opposite[rises]]):
                yield np.append(genes, others), row, 0.0

    def _symmetry(self, variable: TermVariable) -> Iterator[_Equation]:
        total = 2 * middle_of(variable, self.system)
        knots = self._knots(variable) if isinstance(variable, AxisVariable) else {}
        for one, other in enumerate(self._images[variable.name]):
            if isinstance(variable, TskVariable):
                genes, others = self._genes_of(variable, one), self._genes_of(variable, other)
                for slopes in zip(genes[1:], others[1:], strict=True):
                    yield np.array(slopes), np.array([1.0, -1.0]), 0.0
                yield np.append(genes, others), np.tile(_rest(self.system)[: len(genes)], 2), total
            elif one in knots:
                (genes, weights, degrees), (others, opposite, rest) = knots[one], knots[other]
                if not _match(degrees, rest[::-1]):
                    names = f"{variable.terms[one].name!r} and {variable.terms[other].name!r}"
                    raise _not_symmetric(f"{names} of {variable.name!r} differ in shape")
                for row in np.hstack([weights, opposite[::-1]]):
                    yield np.append(genes, others), row, total

    def _pair_rules(self) -> Ints:
        """For each rule its mirror image, and with them `_images`. Spare rules pair up in turn."""
        system, rules = self.system, self.pool.system.rules
        for variable in self.terms.variables:
            order = _left_to_right(variable, system)
            images = dict(zip(order, order[::-1], strict=True))
            self._images[variable.name] = [images.get(n, n) for n in range(len(variable.terms))]

        def key(number: int, mirrored: bool) -> Any:
            rule, asked = rules[number], set()
            for clause in () if self.pool.origins[number] is None else rule.conditions:
                term = system.by_name[clause.variable].term_index.get(clause.term)
                if mirrored and term is not None and clause.variable in self._images:
                    term = self._images[clause.variable][term]
                asked.add((clause.variable, clause.modifier, term))
            return frozenset(asked), rule.connector, *(c.variable for c in rule.all_conclusions)

        if self.scope.from_data:
            raise _not_symmetric("it has no rules of its own")
        partners = np.arange(len(rules))
        waiting: dict[Any, list[int]] = defaultdict(list)
        for number in range(len(rules)):
            if images_waiting := waiting[key(number, True)]:
                partner = images_waiting.pop(0)
                partners[[number, partner]] = partner, number
            else:
                waiting[key(number, False)].append(number)
        for number in (n for numbers in waiting.values() for n in numbers):
            if key(number, True) != key(number, False):
                raise _not_symmetric(f"no rule is the mirror image of {str(rules[number])!r}")
        for output in (v for v in system.outputs if isinstance(v, TskVariable)):
            # Where each rule has a function of its own, the rules tell the pairs.
            concluded = np.where(self.rules.outputs == self.terms.number_of[output.name], 1, np.nan)
            concluded *= self.start[self.rules.consequents]
            concluded[self.rules.is_open] = np.nan
            pairs = {*zip(concluded.ravel(), concluded[partners].ravel(), strict=True)}
            known = sorted((int(a), int(b)) for a, b in pairs if not np.isnan(a))
            if [term for term, _ in known] == [*range(len(output.terms))]:
                self._images[output.name] = [image for _, image in known]
        return partners

    def _share_rule_genes(self) -> None:
        """Allow a rule only what its mirror image is allowed, and make the two agree at first."""
        rules, partners = self.rules, self._partners
        for allowed in (rules.may_conclude, rules.may_weigh):
            allowed &= allowed[partners]
        orders = [_left_to_right(variable, self.system) for variable in self.terms.variables]
        for rule, k in np.argwhere((rules.consequents >= 0) & ~rules.is_open[:, np.newaxis]):
            variable = self.terms.variables[rules.outputs[rule, k]]
            order, pair = orders[rules.outputs[rule, k]], [rule, partners[rule]]
            own, other = self.start[rules.consequents[pair, k]].astype(int)
            weights = self.start[rules.weights[pair]]
            if self._images[variable.name][own] == other and weights[0] == weights[1]:
                continue
            # Halfway between what the rule says and what its image implies, nearer to the middle.
            middle = (len(order) - 1) / 2
            place = (order.index(own) - order.index(other)) / 2
            place = np.sign(place) * (np.floor(abs(place) + middle) - middle)
            if not rules.may_conclude[rule] or (place + middle) % 1:
                rule_text = str(self.pool.system.rules[rule])
                raise _not_symmetric(f"{rule_text!r} cannot be made to agree with its mirror image")
            self.nearest[rules.consequents[rule, k]] = order[int(place + middle)]
            self.nearest[rules.weights[rule]] = weights.mean()

    def _mirror_rules(self, children: Floats, parents: Floats) -> None:
        """Make the same change to each changed rule's image, or else undo it."""
        rules, variables = self.rules, self.terms.variables
        table = np.column_stack([rules.weights, rules.consequents, rules.conditions])
        is_changed = ((children != parents)[:, table] & (table >= 0)).any(axis=2)
        for child, rule in np.argwhere(is_changed):
            genes, partner = children[child], self._partners[rule]
            if partner < rule and is_changed[child, partner]:
                continue
            own, other = self.genes_of_rule(rule), self.genes_of_rule(partner)
            owners = np.append(rules.outputs[rule], rules.inputs)[table[rule, 1:] >= 0]
            image = [genes[own[0]]] + [
                ABSENT if term == ABSENT else self._images[variables[owner].name][int(term)]
                for owner, term in zip(owners, genes[own[1:]], strict=True)
            ]
            is_fine = partner != rule or (genes[own] == image).all()
            is_fine &= image[0] > 0 or image[0] == genes[other[0]] or rules.may_drop[partner]
            genes[other] = image
            if not (is_fine and all(is_valid_rule(genes, rules, n) for n in (rule, partner))):
                genes[table[table >= 0]] = parents[child, table[table >= 0]]
                is_changed[child] = False


def middle_of(variable: TermVariable, system: FuzzySystem) -> float:
    """The middle of the domain. A TSK output has none, so it is 0 unless its terms lie far off."""
    if isinstance(variable, AxisVariable):
        return sum(variable.span) / 2
    values = _values_at_rest(variable, system)
    middle = float(values.min() + values.max()) / 2
    return middle if abs(middle) > 0.25 * np.ptp(values) else 0.0


def _rest(system: FuzzySystem) -> Floats:
    """1 for a TSK term's constant, and then the middle of each input."""
    return np.array([1, *(sum(getattr(v, "span", (0, 0))) / 2 for v in system.inputs)])


def _values_at_rest(output: TskVariable, system: FuzzySystem) -> Floats:
    rest = _rest(system)
    return np.array([rest[: len(term.coefficients)] @ term.coefficients for term in output.terms])


def _left_to_right(variable: TermVariable, system: FuzzySystem) -> list[int]:
    if isinstance(variable, TskVariable):
        return list(np.argsort(_values_at_rest(variable, system), kind="stable"))
    return list(in_order(outlines_of(variable), variable.span))


def _is_odd(system: FuzzySystem) -> bool:
    rows = sample_inputs(system, 64, np.random.default_rng(0), aimed=False)
    if rows.shape[1] != len(system.inputs):
        return False
    engine = Engine(system)
    one, other = (engine.evaluate(x, 1).values for x in (rows, 2 * _rest(system)[1:] - rows))
    middles = np.array([[middle_of(output, system)] for output in system.outputs])
    return bool((np.abs(one + other - 2 * middles) <= 1e-6 * np.abs(one).max()).all())


def _match(degrees: Floats, others: Floats) -> bool:
    return len(degrees) == len(others) and np.allclose(degrees, others)


def _not_symmetric(reason: str) -> LearningError:
    return LearningError(f"cannot keep the system symmetric: {reason}", hint="leave out symmetric")
