"""Crossover and mutation of one child's terms. They leave the constraints to the caller."""

from fmltool.common.arrays import Floats
from fmltool.engine.compiling import kernel
from fmltool.learning.genetic.chance import Mistakes, pick, roll, signed_stride, spin, stride
from fmltool.learning.genetic.term_genes import TermTable


@kernel
def blend(genes: Floats, partner: Floats, terms: TermTable, variable: int, share: float) -> None:
    """Move the ranges of a variable's terms this share of the way to the partner's."""
    for term in range(terms.of_variable[variable, 0], terms.of_variable[variable, 1]):
        for gene in range(terms.genes[term, 0], terms.genes[term, 1]):
            if share == 1:
                genes[gene] = partner[gene]
            else:
                genes[gene] += share * (partner[gene] - genes[gene])


@kernel
def pull(genes: Floats, terms: TermTable, variable: int, mistakes: Mistakes, dice: Floats) -> None:
    """Move the range of one term towards a row that the parents get wrong."""
    row, column = spin(dice, mistakes.wheel), terms.columns[variable]
    value = mistakes.rows[row, column]
    # Of an output's terms, the one to move is that which gave the wrong answer.
    answer = value - miss_of(mistakes, row, column)
    term = terms.of_variable[variable, 0] + nearest_term(genes, terms, variable, answer)
    middle = (genes[terms.tops[term, 0]] + genes[terms.tops[term, 1]]) / 2
    way = value - middle if answer == value else value - answer
    _shift(genes, terms, term, way * stride(dice) / 2)


@kernel
def wander(genes: Floats, terms: TermTable, variable: int, dice: Floats) -> None:
    """Move the range of one term at random, where no rows show the way."""
    term = terms.of_variable[variable, 0] + pick(dice, count_terms(terms, variable))
    _shift(genes, terms, term, signed_stride(dice) * terms.steps[terms.tops[term, 0]])


@kernel
def change_edge(genes: Floats, terms: TermTable, term: int, dice: Floats) -> None:
    """Move one number of a term, or a whole edge: two neighbouring corners."""
    first, stop = terms.genes[term, 0], terms.genes[term, 1]
    gene, share = first + pick(dice, stop - first), signed_stride(dice)
    for _ in range(stop - first):
        if terms.steps[gene] == 0:
            gene = gene + 1 if gene + 1 < stop else first
    genes[gene] += share * terms.steps[gene]
    neighbour = gene + 1 if gene - first < (stop - first) / 2 else gene - 1
    is_edge = neighbour < stop and terms.is_position[gene] and terms.is_position[neighbour]
    if is_edge and roll(dice) < 0.3:
        genes[neighbour] += share * terms.steps[neighbour]


@kernel
def count_terms(terms: TermTable, variable: int) -> int:
    return int(terms.of_variable[variable, 1] - terms.of_variable[variable, 0])


@kernel
def nearest_term(genes: Floats, terms: TermTable, variable: int, value: float) -> int:
    """The term, counted within its variable, whose top is nearest to a value."""
    first, stop = terms.of_variable[variable, 0], terms.of_variable[variable, 1]
    nearest, least = 0, 1e308
    for term in range(first, stop):
        away = max(genes[terms.tops[term, 0]] - value, value - genes[terms.tops[term, 1]])
        if away < least and terms.genes[term, 0] < terms.genes[term, 1]:
            nearest, least = term - first, away
    return nearest


@kernel
def miss_of(mistakes: Mistakes, row: int, column: int) -> float:
    """By how much the answer falls short of a target column. An input misses nothing."""
    target = column - (mistakes.rows.shape[1] - mistakes.misses.shape[1])
    return float(mistakes.misses[row, target]) if target >= 0 else 0.0


@kernel
def _shift(genes: Floats, terms: TermTable, term: int, way: float) -> None:
    for gene in range(terms.genes[term, 0], terms.genes[term, 1]):
        if terms.is_position[gene] and terms.steps[gene] > 0:
            genes[gene] += way
