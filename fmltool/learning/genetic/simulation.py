"""Tuning on a loss function, which is costly to call: the budget, and the stages that spend it."""

import hashlib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from deap.cma import Strategy

from fmltool.checks.coverage import find_gaps, outlines_of, with_handles
from fmltool.common.arrays import Bools, Floats, Ints
from fmltool.common.text import quoted
from fmltool.engine import Variants, compiled_only
from fmltool.errors import InputError, LearningError
from fmltool.learning.genetic import settings
from fmltool.learning.genetic.equalities import ReducedGenome, middle_of
from fmltool.learning.genetic.fitness import RowErrors, count_unanswered
from fmltool.learning.genetic.genome import Genome, TermVariable
from fmltool.learning.genetic.selection import Population, spin_roulette, survivors
from fmltool.learning.methods import GeneticOptions
from fmltool.learning.task import Progress
from fmltool.learning.variables import shorten
from fmltool.model import FuzzySystem, Plain, Role, Trapezoid, Triangle, TskVariable
from fmltool.model.variables import classes_of


class Batch:
    """The candidates of one generation, as a vectorized loss gets them."""

    def __init__(self, versions: Sequence[tuple[Variants, Floats]]) -> None:
        self._versions, system = versions, versions[0][0].system
        self._inputs, self._outputs = system.encoded_names, system.output_names
        self._buffers: dict[tuple[int, ...], tuple[Floats, Floats, list[Callable[[], None]]]] = {}

    def __len__(self) -> int:
        return len(self._versions)

    def __call__(self, values: Mapping[str, Any] | None = None, /, **named: Any) -> dict[str, Any]:
        """Each candidate's outputs for its own inputs: the first axis is the candidate."""
        given = {**(values or {}), **named}
        if given.keys() != set(self._inputs):
            raise InputError(f"give the inputs {quoted(self._inputs)}, not {quoted(given)}")
        # Transposed, arrays broadcast from their first axis.
        columns = [np.asarray(given[name], float).T for name in self._inputs]
        try:
            shape = np.broadcast(*columns, np.empty(len(self))).shape[::-1]
        except ValueError:
            shape = (0,)
        if shape[0] != len(self):
            found = ", ".join(f"{name} has {np.shape(value)}" for name, value in given.items())
            raise InputError(f"inputs need a row for each of {len(self)} candidates, but {found}")
        rows, results, calls = self._buffers.get(shape) or self._new_buffers(shape)
        for row, column in zip(rows.T, columns, strict=True):
            row[...] = column
        for call in calls:
            call()
        return {name: results[:, k].copy() for k, name in enumerate(self._outputs)}

    def _new_buffers(self, shape: tuple[int, ...]) -> tuple[Floats, Floats, list[Any]]:
        rows = np.zeros((*shape, len(self._inputs)))
        results = np.empty((len(self), len(self._outputs), *shape[1:]))
        calls = [
            variants.bound(numbers, own.reshape(-1, own.shape[-1]), out.reshape(len(out), -1))
            for (variants, numbers), own, out in zip(self._versions, rows, results, strict=True)
        ]
        return self._buffers.setdefault(shape, (rows, results, calls))


class Gains:
    """Systems whose variables are stretched about their middles. The genes are the factors."""

    def __init__(self, genome: Genome) -> None:
        self.system, scope, anchors = genome.system, genome.scope, genome.coverage.anchors
        # Stretching an input with anchored terms would move the region where no rule fires.
        held = {
            name for name, _ in scope.frozen_terms | anchors.left | anchors.right | anchors.fixed
        }
        self.variables = [
            v
            for v in genome.terms.variables
            if v.name in (scope.inputs | scope.outputs) - held and not classes_of(v)
            if v.is_output or not any(getattr(term, "is_singleton", False) for term in v.terms)
        ]
        self.start = np.ones(len(self.variables))
        if not self.variables or not self.system.rules or scope.from_data:
            hint = "freeze less, and give a system that has rules"
            raise LearningError("no variable has a gain that may be tuned", hint=hint)

    def decode(self, logarithms: Floats) -> Floats:
        factors = np.exp(logarithms.clip(-8, 8) / 2).tolist()
        return np.array([[shorten(factor, factor) for factor in row] for row in factors])

    def system_of(self, genes: Floats) -> FuzzySystem:
        factors = {v.name: factor for v, factor in zip(self.variables, genes.tolist(), strict=True)}
        changed = [
            v for v in self.system.variables if v.name in factors or isinstance(v, TskVariable)
        ]
        return self.system.with_variables(*(self._stretched(v, factors) for v in changed))

    def _stretched(self, variable: Any, factors: dict[str, float]) -> Any:
        factor, middle = factors.get(variable.name, 1.0), middle_of(variable, self.system)

        def moved(x: float, about: float = middle) -> float:
            return x if factor == 1 else float(f"{about + factor * (x - about):.12g}")

        if variable.is_output:
            variable = replace(variable, default=moved(variable.default))
        if isinstance(variable, TskVariable):
            inputs = [(factors.get(v.name, 1), getattr(v, "span", ())) for v in self.system.inputs]
            functions = []
            for term in variable.terms:
                pairs = list(zip(term.coefficients[1:], inputs, strict=False))
                shift = sum((slope - slope / f) * sum(span) / 2 for slope, (f, span) in pairs)
                slopes = [moved(slope / f, 0) for slope, (f, _) in pairs]
                functions.append(replace(term, values=(moved(term.values[0] + shift), *slopes)))
            return replace(variable, terms=tuple(functions))
        terms, (left, right) = list(variable.terms), variable.span
        shouldered = terms.copy()
        for n, outline in outlines_of(variable).items():
            shape: Plain = terms[n].shape
            roles = getattr(shape, "roles", [Role.POSITION] * len(outline.handles))
            handles = [
                x if role == Role.EXPONENT else moved(x, middle * (role == Role.POSITION))
                for x, role in zip(outline.handles.tolist(), roles, strict=True)
            ]
            terms[n] = shouldered[n] = replace(
                terms[n], shape=with_handles(shape, np.array(handles))
            )
            first, last = outline.xs[list(outline.top)]
            if isinstance(shape, Triangle | Trapezoid) and (first <= left or last >= right):
                rise = [left, left] if first <= left else handles[:2]
                fall = [right, right] if last >= right else handles[-2:]
                shouldered[n] = replace(terms[n], shape=Trapezoid(*rise, *fall))
        # An input keeps its domain if its outer terms can reach the ends as shoulders.
        kept = replace(variable, terms=tuple(shouldered))
        if factor < 1 and not variable.is_output and not find_gaps(kept):
            return kept
        return replace(variable, terms=tuple(terms), domain=(moved(left), moved(right)))


class Spacings:
    """A few numbers that move all of a variable's terms together, within its domain.

    A corner at distance t from the middle, as a share of the way to the end, moves so that the
    logit of t is shifted (a gain near the middle) and scaled (the spacing). Without symmetry,
    the corners also shift towards one end.
    """

    def __init__(self, genome: ReducedGenome) -> None:
        self._genome = genome
        everything = 3 * len(genome.terms.variables)
        self._used, self._mixing = np.arange(everything), np.eye(everything)
        trials = self.decode(0.3 * np.eye(everything))
        self._used = np.flatnonzero((trials != genome.start).any(axis=1))
        self.count, self._mixing = len(self._used), np.eye(len(self._used))
        # The ratios between the inputs' gains are the author's time constants. They should change
        # only where the loss asks for it, so the inputs first move together.
        is_input = ~np.array([v.is_output for v in genome.terms.variables])[self._used // 3]
        for kind in (0, 1):
            if len(group := np.flatnonzero(is_input & (self._used % 3 == kind))):
                together, apart = settings.INPUT_STEPS
                mixing = apart * np.eye(len(group)) + (together - apart) / len(group)
                self._mixing[np.ix_(group, group)] = mixing

    def decode(self, parameters: Floats) -> Floats:
        genome = self._genome
        every = np.zeros((len(parameters), 3 * len(genome.terms.variables)))
        every[:, self._used] = (parameters @ self._mixing).clip(-8, 8)
        genes = np.tile(genome.start, (len(parameters), 1))
        with np.errstate(all="ignore"):
            for number, variable in enumerate(genome.terms.variables):
                self._move(genes, number, variable, every[:, 3 * number : 3 * number + 3])
        genes = np.where(genome.terms.steps > 0, genes, genome.start)
        return genome.shortened(genome.conformed(genes, genome.start), genome.start)

    def _move(self, genes: Floats, number: int, variable: TermVariable, numbers: Floats) -> None:
        genome, table = self._genome, self._genome.terms.table
        gain, spacing, skew = numbers.T[:, :, np.newaxis]
        own, middle = genome.genes_of_variable(number), middle_of(variable, genome.system)
        if not table.steps[own].any():
            return
        is_position, start = table.is_position[own], genome.start[own]
        if isinstance(variable, TskVariable):
            # The gain scales the whole function, the spacing bends the constants, and the
            # third number scales the slopes.
            half = np.abs(start[is_position] - middle).max() or 1.0
            bent = np.abs((start - middle) / half) ** (np.exp(spacing / 2) - 1) * (start != middle)
            genes[:, own] = np.exp(gain / 2) * np.where(
                is_position, (start - middle) * np.nan_to_num(bent), start * np.exp(skew / 2)
            )
            genes[:, own] += middle * is_position
            return
        half = variable.span[1] - middle

        def warped(xs: Floats) -> Floats:
            share = np.abs(xs - middle) / half
            logit = np.log(share / (1 - share)) * np.exp(spacing / 2) + gain
            t = np.sign(xs - middle) / (1 + np.exp(-logit))
            t = np.tanh(np.arctanh(t) + skew / 3 * (not genome.symmetric))
            return np.where(share < 1 - 1e-9, middle + half * t, xs)

        for term in range(*table.of_variable[number]):
            where, top = slice(*table.genes[term]), genome.start[table.tops[term, 0]]
            xs = genome.start[where]
            widths = (warped(top + xs) - warped(top - xs)) / 2
            genes[:, where] = np.where(table.is_position[where], warped(xs), widths)


class TrustRegion:
    """The candidates that answer small inputs about as a reference does.

    A simulation from a few large starts says little about small ones. Left free, single genes fit
    those starts by opening a dead zone or a limit cycle near rest.
    """

    def __init__(self, genome: Genome, genes: Floats, random: np.random.Generator) -> None:
        self._genome, system = genome, genome.system
        lefts, rights = np.array([getattr(v, "span", (0, 0)) for v in system.inputs]).T
        levels = [*settings.NEAR_REST, *(-share for share in settings.NEAR_REST)]
        offsets = random.choice(levels, (settings.REST_PROBES, len(lefts))) * (rights - lefts) / 2
        rest = (lefts + rights) / 2
        self._rows = rest + offsets
        self._reference = self._answers(genes, self._rows)
        # Inputs may cancel each other, so the scale is the largest response to one of them alone.
        alone = [self._answers(genes, rest + offsets * axis) for axis in np.eye(len(rest))]
        scales = np.abs(alone - self._answers(genes, rest[np.newaxis])).max(axis=0)
        self._radii = np.where(scales > 1e-9 * scales.max(), settings.TRUST * scales, np.inf)

    def holds(self, candidates: Floats) -> Bools:
        deviations = np.abs(self._answers(candidates, self._rows) - self._reference)
        return np.asarray((deviations <= self._radii).all(axis=(1, 2)))

    def _answers(self, candidates: Floats, rows: Floats) -> Floats:
        return self._genome.variants.evaluate(self._genome.numbers_of(candidates), rows, 1).values


class _Sample(list[float]):
    """A point as DEAP's strategy takes it. The higher fitness is the better."""

    fitness: float


def _key(genes: Floats) -> bytes:
    return hashlib.blake2b(genes.tobytes(), digest_size=16).digest()


@compiled_only()  # in the workers of an executor too
def _compiled_loss(loss: Callable[[Any], Any], system: FuzzySystem) -> Any:
    return loss(system)


class LossSearch:
    """Calls the loss once for each different candidate, and never more often than is allowed."""

    def __init__(
        self,
        space: Genome | Gains,
        options: GeneticOptions,
        budget: float,
        probes: Floats | None = None,
        progress: Progress | None = None,
    ) -> None:
        self._space, self._options, self._probes = space, options, probes
        self._progress = progress or Progress()
        self._known: dict[bytes, float] = {}
        # A vectorized loss costs little more for a larger generation.
        wanted = min(budget, settings.EVALUATIONS) * (2 if options.vectorized else 1) // 125
        self.size = options.population or int(np.clip(wanted, *settings.LOSS_POPULATIONS))
        self.budget = budget
        self.calls = self._idle_generations = 0
        self.population = Population(space.start[np.newaxis], *np.full((2, 1), np.inf))

    def score(self, candidates: Floats) -> Population:
        """A candidate over the budget, or with a probe unanswered, counts as the worst."""
        keys = [_key(genes) for genes in candidates]
        fresh: dict[bytes, Floats] = {}
        for key, genes, ok in zip(keys, candidates, self._answers_all(candidates), strict=True):
            if ok and key not in self._known and self.calls + len(fresh) < self.budget:
                fresh[key] = genes
        self.calls += len(fresh)
        if fresh:
            self._known.update(zip(fresh, self._losses([*fresh.values()]), strict=True))
        losses = np.array([self._known.get(key, math.inf) for key in keys])
        return Population(candidates, losses, losses)

    def row_errors(self, genes: Floats) -> RowErrors:
        return RowErrors(np.zeros((0, 0)), np.zeros((0, 0)), np.zeros(0))

    def goes_on(self, share: float = 1, reserve: float = 0) -> bool:
        """Whether less than this share of the run is over, with a share of calls in reserve."""
        generations, done = self._options.generations, len(self._progress.logbook)
        if generations is None:
            is_over = self._idle_generations >= settings.MOST_IDLE_GENERATIONS
        else:
            is_over = done > share * generations
        is_spent = self.calls >= (share - reserve) * self.budget
        return not (is_over or is_spent or self._progress.stopped)

    def advance(self, children: Floats, below: Floats | float = math.inf) -> Population:
        """One generation: score the children, and let the best of those `below` survive."""
        calls, scored = self.calls, self.score(children)
        self._idle_generations = 0 if self.calls > calls else self._idle_generations + 1
        losses = np.where(scored.costs < below, scored.costs, np.inf)
        admitted = Population(children, losses, losses)
        self.population = survivors(self.population, admitted, self.size)
        finite = self.population.errors[self.population.errors < np.inf]
        errors = finite if len(finite) else np.array([np.inf])
        steps = (len(self._progress.logbook) + 1) * self.budget / max(self.calls, self.size)
        if self._options.generations is not None:
            steps = min(steps, self._options.generations + 1)
        mean = errors.mean().clip(errors.min(), errors.max())
        self._progress.record(errors.min(), mean, errors.max(), of=int(steps))
        return scored

    def adapt(
        self,
        decode: Callable[[Floats], Floats],
        count: int,
        share: float,
        random: np.random.Generator,
    ) -> None:
        """CMA-ES over `count` parameters, from 0, until it converges or its share is spent."""
        if not count:
            return
        size = self._options.population or max(self.size // 2, settings.LOSS_POPULATIONS[0])
        strategy = Strategy(np.zeros(count), 1.0, lambda_=size)
        while self.goes_on(share) and strategy.sigma * strategy.diagD.max() > settings.FINEST_STEP:
            # The strategy's own sampling would draw from the global random state.
            noise = random.standard_normal((size, count)) @ strategy.BD.T
            points = strategy.centroid + strategy.sigma * noise
            samples = [_Sample(point) for point in points]
            for sample, cost in zip(samples, self.advance(decode(points)).costs, strict=True):
                sample.fitness = -cost
            strategy.update(samples)
            if self._idle_generations or not strategy.cond < 1e6:
                break

    def breed(
        self,
        children_of: Callable[[Population, Ints], Floats],
        is_guarded: bool,
        random: np.random.Generator,
    ) -> None:
        """Breed until the budget is spent. If guarded, most children stay in the trust region.

        One that lies outside it survives only if it is far better, and the region then follows.
        """
        genome, region = self._space, None
        assert isinstance(genome, Genome)
        while self.goes_on(reserve=settings.UNDOING_SHARE):
            best, loss = self.population.candidates[:1], float(self.population.costs[0])
            if is_guarded and loss < math.inf and not (region and region.holds(best)[0]):
                region = TrustRegion(genome, best[0], random)
            couples = spin_roulette(self.population, settings.SURPLUS * self.size, random)
            children = children_of(self.population, couples)
            inside = region.holds(children) if region else np.ones(len(children), np.bool_)
            is_wanted = inside | (random.random(len(children)) < settings.OUTSIDE_SHARE)
            is_wanted &= [_key(genes) not in self._known for genes in children]
            chosen = np.argsort(~is_wanted, kind="stable")[: np.clip(is_wanted.sum(), 1, self.size)]
            bar = loss - settings.OUTSIDE_GAIN * abs(loss)
            self.advance(children[chosen], np.where(inside[chosen], np.inf, bar))

    def _losses(self, candidates: list[Floats]) -> Floats:
        """NaN counts as the worst."""
        options, space = self._options, self._space
        assert options.loss
        if options.vectorized:
            results = options.loss(Batch([self._version_of(genes) for genes in candidates]))
        else:
            spread = options.executor.map if options.executor else map
            loss = partial(_compiled_loss, options.loss)
            results = [*spread(loss, [space.system_of(genes) for genes in candidates])]
        try:
            losses = np.array([float(result) for result in results]).reshape(len(candidates))
        except (TypeError, ValueError):
            wanted = f" for each of the {len(candidates)} candidates" * options.vectorized
            found = results if options.vectorized else results[0]
            raise LearningError(f"the loss must return one number{wanted}, not {found!r}") from None
        return np.asarray(np.fmin(losses, np.inf))

    def _version_of(self, genes: Floats) -> tuple[Variants, Floats]:
        if isinstance(self._space, Genome):
            return self._space.variants, self._space.numbers_of(genes)
        variants = Variants(self._space.system_of(genes))
        return variants, variants.numbers

    def _answers_all(self, candidates: Floats) -> list[bool]:
        genome = self._space
        if self._probes is None or not len(self._probes) or not isinstance(genome, Genome):
            return [True] * len(candidates)
        answers = genome.variants.evaluate(genome.numbers_of(candidates), self._probes)
        return [count == 0 for count in count_unanswered(answers.flags)]
