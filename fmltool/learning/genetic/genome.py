"""A system as a vector of genes, and the way back."""

import numpy as np

from fmltool.common.arrays import Floats, Ints
from fmltool.engine import Variants
from fmltool.learning.genetic.rule_genes import make_pool, rule_table, without_spares
from fmltool.learning.genetic.scope import Scope
from fmltool.learning.genetic.start import inputs_by_relevance
from fmltool.learning.genetic.term_genes import TermGenes
from fmltool.learning.task import Dataset
from fmltool.model import FuzzySystem

_MOST_SPARES = {True: 200, False: 16}  # by whether the start was built from the data
_EXTRA_SPARES = 4  # so that parents can hold different new rules when the rule base is full


class Genome:
    """The genes are the numbers that the engine evaluates, except that slopes are inverted."""

    def __init__(
        self, start: FuzzySystem, scope: Scope, data: Dataset | None, most_rules: int
    ) -> None:
        self.system, self.scope = start, scope
        room = min(max(most_rules - len(start.rules), 0), _MOST_SPARES[scope.built])
        ranked_inputs = inputs_by_relevance(data) if data else ()
        self.pool = make_pool(start, scope, ranked_inputs, room + _EXTRA_SPARES)
        open_rules = frozenset(np.flatnonzero(self.pool.is_open).tolist())
        is_classifier = bool(data and data.labels)
        self.variants = Variants(self.pool.system, scores=is_classifier, conditions=open_rules)
        self.terms = TermGenes(start, self.variants, scope, data)
        self.rules = rule_table(start, self.pool, self.variants, self.terms, scope, most_rules)
        self.start = np.array(self.variants.numbers)
        self.start[self.terms.rates] **= -1
        is_open = self.rules.is_open
        self.start[self.rules.conditions[is_open]] = self.rules.patterns[is_open]

    def numbers_of(self, genes: Floats) -> Floats:
        """What the engine needs to evaluate one candidate or many."""
        if not (rates := self.terms.rates):
            return genes
        numbers, unchanged = genes.copy(), genes[..., rates] == self.start[rates]
        numbers[..., rates] = np.where(
            unchanged, self.variants.numbers[rates], 1 / genes[..., rates]
        )
        return numbers

    def system_of(self, genes: Floats) -> FuzzySystem:
        with_spares = self.variants.system_of(self.numbers_of(genes))
        return without_spares(with_spares, self.system, self.pool, self.scope)

    def live_rules(self, genes: Floats) -> Ints:
        return np.flatnonzero(genes[self.rules.weights] > 0)

    def genes_of_rule(self, rule: int) -> Ints:
        rules = self.rules
        genes = np.concatenate([rules.weights[[rule]], rules.choices[rule], rules.conditions[rule]])
        return np.asarray(genes[genes >= 0])

    def genes_of_variable(self, variable: int) -> Ints:
        table = self.terms.table
        ranges = table.genes[slice(*table.of_variable[variable])]
        return np.concatenate([np.arange(first, stop) for first, stop in ranges])
