"""Naming the terms of learned rule sets, and making the fuzzy system."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.common.text import UniqueNames, exactly
from fmltool.learning.short_rules import settings
from fmltool.learning.short_rules.conditions import (
    Antecedent,
    Edge,
    InputColumn,
    Labels,
    Side,
    partitions_of,
    roundest,
    sort_key,
)
from fmltool.learning.short_rules.rule_set import RuleSet
from fmltool.learning.task import Dataset
from fmltool.learning.variables import class_output, domain_of, round_outwards, shorten, term_names
from fmltool.model import (
    Classes,
    Clause,
    FallingRamp,
    FuzzySystem,
    FuzzyVariable,
    Modifier,
    Parametric,
    PointSet,
    Rectangle,
    RisingRamp,
    Rule,
    RuleBase,
    Singleton,
    SNorm,
    Term,
    TNorm,
    Trapezoid,
    Triangle,
)

_GRADES = ("", "very_", "extremely_")
_MEDIUM = 0.25  # the most of the rows that lie between the median and `medium`
_HEIGHT = 0.99  # the most that the votes for one term add up to, so a bounded sum is their sum


class Vocabulary:
    """Makes systems over one table's inputs. `terms` is how many the user wants for each."""

    def __init__(self, data: Dataset, columns: list[InputColumn], terms: int | None) -> None:
        self._data, self._columns, self._terms = data, columns, terms
        some = slice(None, None, -(-len(data) // settings.SEARCH_ROWS))
        self._samples = [np.sort(column.values[some]) for column in columns]
        self._domains = [domain_of(column.values) for column in columns]

    def system(self, rule_sets: Sequence[RuleSet]) -> FuzzySystem:
        """One rule set for each target."""
        antecedents = rule_sets[-1].antecedents
        inputs, clauses = [], {antecedent: list[Clause]() for antecedent in antecedents}
        for number, name in enumerate(self._data.input_names):
            parts = {a: frozenset(c for c in a if c.column == number) for a in antecedents}
            variable, phrases = self._input(number, name, list(dict.fromkeys(parts.values())))
            inputs.append(variable)
            for antecedent, part in parts.items():
                clauses[antecedent] += phrases[part]
        in_use = {clause.variable for each in clauses.values() for clause in each}
        anchor = next((variable for variable in inputs if variable.name in in_use), inputs[0])
        clauses[frozenset()] = [Clause(anchor.name, anchor.terms[0].name, Modifier.ANY)]
        outputs, votes = [], []
        for number, rule_set in enumerate(rule_sets):
            make = self._class_output if self._data.labels else self._number_output
            output, names, weights = make(number, rule_set)
            outputs.append(output)
            for (antecedent, term, _), weight in zip(rule_set.rules, weights, strict=True):
                order = not antecedent, number, term, -weight
                votes.append((order, clauses[antecedent], Clause(output.name, names[term]), weight))
        votes.sort(key=lambda vote: vote[0])
        rules = tuple(
            Rule(tuple(conditions), (conclusion,), name=f"rule{n}", weight=shorten(weight, weight))
            for n, (_, conditions, conclusion, weight) in enumerate(votes, 1)
        )
        base = RuleBase(rules, name="rules", and_method=TNorm.PROD, activation=TNorm.PROD)
        return FuzzySystem((*inputs, *outputs), (base,), name="learned")

    def _input(
        self, number: int, name: str, parts: list[Antecedent]
    ) -> tuple[FuzzyVariable, dict[Antecedent, list[Clause]]]:
        """The variable, and the clauses for each combination of its conditions that a rule asks."""
        encoding, column = self._data.encodings.get(name), self._columns[number]
        if encoding and encoding.labels:
            sets = [c for part in parts for c in part if isinstance(c, Labels)]
            sets = sorted(sets, key=sort_key) or [Labels(number, (1,), False)]
            names = UniqueNames()
            terms = {s: self._set_term(s, encoding.labels, names) for s in sets}
            variable = FuzzyVariable(
                name, tuple(terms.values()), (0.0, len(encoding.labels)), encoding=encoding
            )
            return variable, {
                part: [Clause(name, terms[s].name) for s in sets if s in part] for part in parts
            }
        partition = _Partition(name, column.corners, self._samples[number])
        partition.add_edges(parts, self._terms)
        phrases = {part: list(partition.clauses(part)) for part in parts}
        domain = self._domains[number]
        return FuzzyVariable(name, partition.terms(domain), domain, encoding=encoding), phrases

    def _set_term(self, condition: Labels, labels: Sequence[str], names: UniqueNames) -> Term:
        column = self._columns[condition.column]
        chosen = [labels[code - 1] for code in condition.codes]
        others = [labels[code - 1] for code in column.codes if code not in condition.codes]
        if not condition.negated or len(others) <= 2:
            name = " or ".join(others if condition.negated else chosen)
        else:
            name = "neither " + " nor ".join(chosen) if len(chosen) > 1 else f"not {chosen[0]}"
        points, code = [], 0
        for degree, run in groupby(column.degrees_of(condition).tolist()):
            first, code = code, code + len(list(run))
            points += [(float(x), degree) for x in sorted({first, code - 1})]
        return Term(names.claim(name), PointSet(tuple(points)))

    def _class_output(
        self, number: int, rule_set: RuleSet
    ) -> tuple[FuzzyVariable, Sequence[str], Floats]:
        labels = self._data.labels or ()
        _, classes, weights = map(np.array, zip(*rule_set.rules, strict=True))
        # Only the differences between the base weights count, and FML needs them above 0.
        weights[: len(labels)] += 0.1 - weights[: len(labels)].min()
        highest = np.bincount(classes, weights).max() / _HEIGHT
        gain = roundest(highest, 1.5 * highest)
        # Laplace's rule of succession: no class is ruled out more firmly than the rows allow.
        floor = 1 / (len(self._data) + 2) / (len(labels) - 1 or 1)
        scoring = Classes(labels, gain=gain, floor=roundest(floor, 1.1 * floor))
        output = class_output(self._data.target_names[number], scoring, SNorm.BSUM)
        return output, labels, weights / gain

    def _number_output(
        self, number: int, rule_set: RuleSet
    ) -> tuple[FuzzyVariable, Sequence[str], Floats]:
        values, names = self._data.targets[:, number], term_names(settings.OUTPUT_TERMS)
        _, concluded, weights = map(np.array, zip(*rule_set.rules, strict=True))
        low, high = float(values.min()), float(values.max())
        leeway = min(0.05 * rule_set.error, 0.1 * np.diff(rule_set.positions).min())
        terms = tuple(
            Term(names[term], Singleton(roundest(max(x - leeway, low), min(x + leeway, high), x)))
            for term, x in enumerate(rule_set.positions.clip(low, high).tolist())
            if term in concluded
        )
        output = FuzzyVariable(
            self._data.target_names[number],
            terms,
            round_outwards(low, high),
            default=shorten(values.mean(), high - low),
            is_output=True,
            accumulation=SNorm.BSUM,
        )
        return output, names, weights * (_HEIGHT / np.bincount(concluded, weights).max())


class _Partition:
    """The terms of one numeric input. `sample` is some of its values, in order."""

    def __init__(self, name: str, corners: Floats, sample: Floats) -> None:
        self._name, self._corners, self._sample = name, corners, sample
        self._below = np.searchsorted(sample, corners, side="right") / len(sample)
        self._edges: list[Edge] = []
        self._names: Sequence[str] = ()
        self._sides: dict[str, Term] = {}

    def add_edges(self, parts: list[Antecedent], wanted: int | None) -> None:
        """The rules' edges, and more where a name would otherwise stretch over most rows."""
        edges = self._edges = next(iter(partitions_of(parts).values()), [])
        asked = {tuple(sorted(c.edge for c in part if isinstance(c, Side))) for part in parts}
        while len(self._corners) > 1 and len(edges) + 1 < (wanted or settings.MOST_TERMS):
            walls = [Edge(0, 0, 0), *edges, Edge(0, *[len(self._corners) - 1] * 2)]
            tops = [(a.high, b.low) for a, b in pairwise(walls) if (a, b) not in asked]
            first, last = max(tops, key=self._share)
            share, is_outer = self._share((first, last)), first == 0 or last == walls[-1].low
            is_short = len(edges) + 1 < (wanted or settings.USUAL_TERMS)
            least = -1 if wanted else settings.ROOMY_TERM if is_short else settings.WIDEST_TERM
            if share <= least or not (is_short or is_outer):
                break
            thirds = [0.15, 0.45] if is_short and not edges and wanted != 2 else [0.35, 0.65]
            aims = self._below[first] + np.multiply(thirds, self._below[last] - self._below[first])
            low, high = np.searchsorted(self._below, aims).clip(first, last).tolist()
            low = min(low, last - 1)
            edges.append(Edge(edges[0].column if edges else 0, low, max(high, low + 1)))
            edges.sort()
        self._names = self._term_names(bool(wanted))

    def _share(self, top: tuple[int, int]) -> float:
        """Of the rows, on a term's top; less than none if there is no room for an edge."""
        first, last = top
        return float(self._below[last] - self._below[first] * (first > 0)) if first < last else -1

    def _term_names(self, is_wanted: bool) -> Sequence[str]:
        """Named by where they lie among the rows, unless the user has asked for so many."""
        count = len(self._edges) + 1
        if len(self._corners) == 2 and np.isin(self._sample, self._corners).all():
            return [*map(exactly, self._corners)]
        if is_wanted or not 2 < count <= settings.MOST_TERMS:
            return term_names(count)
        # How far from the median each inner term lies, by its top and by its whole outline.
        ranks = self._below[[(*a[1:], *b[1:]) for a, b in pairwise(self._edges)]]
        offsets = (np.clip(0.5, ranks[:, 1], ranks[:, 2]) + ranks.mean(axis=1)) / 2 - 0.5
        middle = int(np.abs(offsets).argmin())
        has_medium = bool(abs(offsets[middle]) <= _MEDIUM)
        lows = 1 + (middle if has_medium else int((offsets < 0).sum()))
        highs = count - lows - has_medium
        return [*_graded("low", lows)[::-1], *["medium"] * has_medium, *_graded("high", highs)]

    def clauses(self, part: Antecedent) -> Iterator[Clause]:
        sides = sorted((self._edges.index(c.edge), c.above) for c in part if isinstance(c, Side))
        names, last = self._names, len(self._edges) - 1
        if len(sides) == 2 and sides[0][0] + 1 == sides[1][0]:
            yield Clause(self._name, names[sides[1][0]])
            return
        for place, above in sides:
            if place == (last if above else 0):
                yield Clause(self._name, names[place + above])
            elif place == (0 if above else last):
                yield Clause(self._name, names[place + (not above)], Modifier.NOT)
            else:
                name = f"at_least_{names[place + 1]}" if above else f"at_most_{names[place]}"
                opposite = (FallingRamp if above else RisingRamp)(*self._ends(self._edges[place]))
                self._sides[name] = Term(name, opposite, complement=True)
                yield Clause(self._name, name)

    def terms(self, domain: tuple[float, float]) -> tuple[Term, ...]:
        """From left to right, the sides that the rules ask for among them."""
        if not self._edges:
            return (Term(self._names[0], Rectangle(*domain)),)
        ends = [self._ends(edge) for edge in self._edges]
        inner = (
            Triangle(a, b, d) if b == c else Trapezoid(a, b, c, d)
            for (a, b), (c, d) in pairwise(ends)
        )
        terms = map(Term, self._names, [FallingRamp(*ends[0]), *inner, RisingRamp(*ends[-1])])
        return tuple(sorted([*terms, *self._sides.values()], key=self._middle))

    def _middle(self, term: Term) -> float:
        assert isinstance(term.shape, Parametric)
        xs = np.append(self._sample, self._corners)
        degrees = abs(term.complement - np.interp(xs, term.shape.positions, term.shape.corners))
        return float(np.average(xs, weights=degrees))

    def _ends(self, edge: Edge) -> tuple[float, float]:
        return float(self._corners[edge.low]), float(self._corners[edge.high])


def _graded(word: str, count: int) -> list[str]:
    """From the mildest to the strongest."""
    return [grade + word for grade in ("fairly_",) * (count > len(_GRADES)) + _GRADES][:count]
