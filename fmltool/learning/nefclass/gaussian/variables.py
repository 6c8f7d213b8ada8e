"""A network's terms as named words, in the user's units."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.optimize import linear_sum_assignment

from fmltool.common.arrays import Floats, Ints
from fmltool.learning.nefclass.gaussian.network import Network
from fmltool.learning.nefclass.gaussian.rows import Rows
from fmltool.learning.nefclass.layout import NO_TERM, RuleTable
from fmltool.learning.partitions import domain_of, term_names
from fmltool.learning.rounding import shorten
from fmltool.learning.task import Dataset
from fmltool.model import FuzzyVariable, Gaussian, Interval, Term

_MARGIN = 0.25


def in_words(
    network: Network, rows: Rows, data: Dataset, terms: int | None
) -> tuple[list[FuzzyVariable], RuleTable]:
    """The inputs, and the rules as picks of their terms.

    Each input has exactly `terms` terms or, with None, only those that the rules use.
    """
    centers = rows.means + rows.deviations * network.centers
    sigmas = rows.deviations / np.sqrt(network.precisions)
    variables, picks = [], np.full_like(network.rules.picks, NO_TERM)
    for column, (name, users) in enumerate(zip(data.input_names, network.used.T, strict=True)):
        used, places = np.unique(network.rules.picks[users, column], return_inverse=True)
        names = term_names(terms or _vocabulary_size(len(used)))
        words = _nearest_words(network.centers[used, column], len(names))
        learned = zip(words.tolist(), centers[used, column], sigmas[used, column], strict=True)
        shapes = {word: _short(c, sigma, rows.deviations[column]) for word, c, sigma in learned}
        ends = np.append(data.inputs[:, column], [shape.center for shape in shapes.values()])
        domain = _roomy_domain(ends)
        if terms or not shapes:
            shapes.update(_spare_terms(shapes, len(names), domain))
        order = sorted(shapes)
        variables.append(
            FuzzyVariable(name, tuple(Term(names[word], shapes[word]) for word in order), domain)
        )
        picks[users, column] = np.searchsorted(order, words)[places]
    return variables, RuleTable(picks, network.rules.classes)


def _roomy_domain(values: Floats) -> Interval:
    """Gaussians go on past the domain, so it only decides which rows are warned of as far out."""
    left, right = domain_of(values, _MARGIN)
    return max(left, 0.0) if values.min() >= 0 else left, right


def _vocabulary_size(used: int) -> int:
    """An odd number, so that "medium" is there. An input that no rule looks at needs one word."""
    return max(used | 1, 3) if used else 1


def _nearest_words(centers: Floats, count: int) -> Ints:
    """A different word for each standard centre. Least squares keeps them in their order."""
    usual_places = np.linspace(-1, 1, count) * math.sqrt((count - 1) / 2)
    words: Ints = linear_sum_assignment(np.subtract.outer(centers, usual_places) ** 2)[1]
    return words


def _spare_terms(
    shapes: dict[int, Gaussian], count: int, domain: Interval
) -> Iterator[tuple[int, Gaussian]]:
    """The words that no rule uses, spread evenly between the others."""
    known = sorted(shapes)
    marks = [domain[0], *(shapes[word].center for word in known), domain[1]]
    sigma = (domain[1] - domain[0]) / (count + 1)
    for word in sorted(set(range(count)) - set(known)):
        yield word, _short(float(np.interp(word, [-1, *known, count], marks)), sigma, sigma)


def _short(center: float, sigma: float, deviation: float) -> Gaussian:
    return Gaussian(shorten(center, min(sigma, deviation)), shorten(sigma, sigma))
