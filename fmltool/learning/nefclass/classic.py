"""NEFClass (Nauck and Kruse, 1995): triangles, the minimum over a rule, the maximum over a class.

Rules are selected, then pruned and tuned in turn. Pruning matters because one value outside
one triangle gives a rule the strength 0, so long rules recognise few rows besides their own.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from fmltool.checks.coverage import find_covered, find_gaps
from fmltool.common.arrays import Floats, Ints
from fmltool.learning.methods import NefclassOptions
from fmltool.learning.nefclass.classifier import (
    CANDIDATE_ROWS,
    NO_TERM,
    LabelledRows,
    RuleArray,
    affordable_rows,
    classifier,
    default_rule_count,
    inner_peaks,
    labelled_rows,
    notes_on,
    select_rules,
)
from fmltool.learning.task import Fit, Task
from fmltool.learning.variables import domain_of, shorten, term_names
from fmltool.model import FuzzyVariable, Interval, Term, Trapezoid, Triangle

_PRUNING_ROUNDS = 3
_SQUARED_ERROR_WEIGHT = 0.5
LEARNING_RATE = 0.05
_ROWS_A_PASS = 200
_PATIENCE = 5
_PROPOSALS = 16  # so many missed rows propose a rule for each free slot


@dataclass(frozen=True)
class Triangles:
    """The outermost terms are shoulders. Their outer feet stay where they are."""

    corners: Floats  # inputs × terms × (left foot, peak, right foot)

    @classmethod
    def even(cls, samples: LabelledRows, terms: int) -> "Triangles":
        """Evenly spaced over each input's values, but for outliers."""
        usual = samples.inputs == samples.without_outliers()
        spans = (domain_of(x[kept]) for x, kept in zip(samples.inputs.T, usual.T, strict=True))
        marks = [0, *inner_peaks(terms), 1]
        knots = (np.interp(marks, (0, 1), span) for span in spans)
        return cls(np.array([_rounded(sliding_window_view(each, 3)) for each in knots]))

    def degrees(self, inputs: Floats) -> Floats:
        """Inputs × terms × rows, with a last term that is 1 throughout: `NO_TERM` indexes it."""
        left, peak, right = self.corners.transpose(2, 0, 1)[..., None]
        xs = inputs.T[:, None, :]
        rising, falling = (xs - left) / (peak - left), (right - xs) / (right - peak)
        rising[:, 0] = falling[:, -1] = 1
        degrees = np.ones((len(left), left.shape[1] + 1, len(inputs)))
        np.maximum(np.minimum(rising, falling), 0, out=degrees[:, :-1])
        return degrees


def fit(task: Task, options: NefclassOptions) -> Fit:
    data, everything = labelled_rows(task, options.rules)
    random = np.random.default_rng(task.seed)
    count = options.rules or default_rule_count(everything)
    width = max(count, len(data.input_names) * options.terms)
    samples = everything.at_most(affordable_rows(width), random)
    triangles = Triangles.even(samples, options.terms)
    proposers = samples.at_most(CANDIDATE_ROWS, random)
    degrees = triangles.degrees(proposers.inputs)
    strengths = partial(_strengths, degrees=degrees)
    rules = select_rules(proposers, _best_terms(degrees), strengths, options.selection, count)

    def keep_going(missed: float) -> bool:
        task.progress.record(missed, of=options.generations)
        return not task.progress.stopped

    if not options.prune:
        triangles = _tuned(triangles, rules, samples, options.generations, random, keep_going)
    else:
        for passes in np.array_split(range(options.generations), _PRUNING_ROUNDS):
            if task.progress.stopped:
                break
            degrees = triangles.degrees(samples.inputs)
            rules = _refilled(degrees, _pruned(degrees, rules, samples), samples, count, random)
            triangles = _tuned(triangles, rules, samples, len(passes), random, keep_going)
        rules = _pruned(triangles.degrees(samples.inputs), rules, samples)
    domains = map(domain_of, data.inputs.T)
    inputs = list(map(_variable, data.input_names, triangles.corners, domains))
    system = classifier(data, inputs, rules, threshold=options.threshold)
    return Fit(system, notes=notes_on(data, everything, samples, rules.classes))


def _variable(name: str, corners: Floats, domain: Interval | None = None) -> FuzzyVariable:
    """The shoulders reach out to the ends of the domain, if that is wider than the corners."""
    first, *inner, last = corners.tolist()
    left, right = min([first[0], *(domain or ())]), max([last[2], *(domain or ())])
    shapes = (
        Trapezoid(left, left, first[1], first[2]),
        *(Triangle(*points) for points in inner),
        Trapezoid(last[0], last[1], right, right),
    )
    terms = tuple(map(Term, term_names(len(shapes)), shapes))
    return FuzzyVariable(name, terms, domain=(left, right))


def _best_terms(degrees: Floats) -> Ints:
    """Rows × inputs: the term that matches best."""
    return np.asarray(degrees[:, :-1].argmax(axis=1).T)


def _strengths(antecedents: Ints, degrees: Floats) -> Floats:
    """Rules × rows."""
    strengths = np.ones((len(antecedents), degrees.shape[2]))
    for column, of_input in zip(antecedents.T, degrees, strict=True):
        np.minimum(strengths, of_input[column], out=strengths)
    return strengths


def _fired(rules: RuleArray, degrees: Floats, samples: LabelledRows) -> tuple[Floats, Floats]:
    """The rules' strengths (rules × rows), and the classes' scores (classes × rows)."""
    strengths = _strengths(rules.antecedents, degrees)
    of_classes = (strengths[rules.classes == label] for label in range(len(samples.sizes)))
    return strengths, np.array([own.max(axis=0, initial=0) for own in of_classes])


class _RuleSlot:
    """The slot of one rule of a class, given the scores that all other rules make."""

    def __init__(self, scores: Floats, label: int, samples: LabelledRows) -> None:
        self.own = scores[samples.classes, np.arange(len(samples))]
        self.rival = np.where(samples.one_hot, 0, scores).max(axis=0)
        self.members = samples.one_hot[label]

    def cost(self, strength: Floats | float) -> float:
        """The share of rows missed with this rule. The squared error decides between equals."""
        own = np.maximum(self.own, strength * self.members)
        rival = np.maximum(self.rival, strength * ~self.members)
        squared_error = (1 - own) ** 2 + rival**2
        return float(((own <= rival) + _SQUARED_ERROR_WEIGHT * squared_error).mean())


def _evaluate(triangles: Triangles, rules: RuleArray, samples: LabelledRows) -> tuple[float, float]:
    """The cost, and the share of rows that are wrong or unrecognised."""
    empty = _RuleSlot(_fired(rules, triangles.degrees(samples.inputs), samples)[1], 0, samples)
    return empty.cost(0.0), float(np.mean(empty.own <= empty.rival))


def _tuned(
    triangles: Triangles,
    rules: RuleArray,
    samples: LabelledRows,
    passes: int,
    random: Generator,
    keep_going: Callable[[float], bool],
) -> Triangles:
    """The best triangles of all passes: the heuristic follows no gradient, and can do harm."""
    best, (least_cost, missed), last_gain = triangles, _evaluate(triangles, rules, samples), 0
    for number in range(passes):
        moving = Triangles(triangles.corners.copy())
        for row in random.permutation(len(samples))[:_ROWS_A_PASS]:
            learn_row(moving, rules, samples.inputs[row], samples.classes[row])
        triangles = Triangles(np.array(list(map(_constrained, triangles.corners, moving.corners))))
        cost, now_missed = _evaluate(triangles, rules, samples)
        if cost < least_cost:
            best, least_cost, missed, last_gain = triangles, cost, now_missed, number
        if not keep_going(missed) or number - last_gain >= _PATIENCE:
            break
    return best


def learn_row(triangles: Triangles, rules: RuleArray, values: Floats, target: int) -> None:
    degrees = triangles.degrees(values[None])[np.arange(len(values)), rules.antecedents, 0]
    strengths = degrees.min(axis=1)
    scores = np.zeros(rules.classes.max() + 1)
    np.maximum.at(scores, rules.classes, strengths)
    errors = strengths * (1 - strengths) * ((rules.classes == target) - scores[rules.classes])
    for rule in np.flatnonzero(errors):
        column = degrees[rule].argmin()
        term = rules.antecedents[rule, column]
        _move(triangles.corners[column], term, values[column], errors[rule])


def _move(corners: Floats, term: int, value: float, error: float) -> None:
    """Widen a term and pull it towards the value or, for a negative error, do the opposite.

    The step is refused if a corner would pass its own neighbour, or its like in the next term.
    """
    left, peak, right = corners[term].tolist()
    start, end, last = corners[0, 0], corners[-1, 2], len(corners) - 1
    widening = LEARNING_RATE * error * (right - left)
    shift = widening if value > peak else -widening
    moved = (
        start if term == 0 else left + shift - widening,
        peak + shift,
        end if term == last else right + shift + widening,
    )
    corners[term] = moved
    if not _in_order(corners):
        corners[term] = left, peak, right


def _in_order(corners: Floats) -> bool:
    return bool((corners[:, 1:] > corners[:, :-1]).all() and (corners[1:] > corners[:-1]).all())


def _constrained(old: Floats, new: Floats) -> Floats:
    """One input's corners, with each term's move if that opens no gap and covers no term."""
    corners, moved = old, np.flatnonzero((old != new).any(axis=1))
    new = _rounded(new) if len(moved) else new
    for term in moved:
        trial = corners.copy()
        trial[term] = new[term]
        variable = _variable("", trial)
        if _in_order(trial) and not find_gaps(variable) and not find_covered(variable):
            corners = trial
    return corners


def _rounded(corners: Floats) -> Floats:
    """One input's corners as numbers that are short enough to read."""
    span = corners[-1, 2] - corners[0, 0]
    return np.array([[shorten(x, span, digits=4) for x in term] for term in corners])


def _pruned(degrees: Floats, rules: RuleArray, samples: LabelledRows) -> RuleArray:
    """Try each rule without each of its conditions, and keep what does no worse."""
    antecedents = rules.antecedents.copy()
    strengths, scores = _fired(rules, degrees, samples)
    for rule, label in enumerate(rules.classes):
        strengths[rule] = 0
        scores[label] = strengths[rules.classes == label].max(axis=0)
        slot = _RuleSlot(scores, label, samples)
        antecedents[rule], strengths[rule] = _shortened(antecedents[rule], degrees, slot)
        scores[label] = np.maximum(scores[label], strengths[rule])
    distinct, _ = RuleArray(antecedents, rules.classes).distinct()
    return _without_redundant_rules(degrees, distinct, samples)


def _refilled(
    degrees: Floats, rules: RuleArray, samples: LabelledRows, count: int, random: Generator
) -> RuleArray:
    """Fill the slots that pruning has freed: rows that are still missed propose rules again."""
    _, scores = _fired(rules, degrees, samples)
    quota = count // len(samples.sizes)
    for label in np.tile(np.arange(len(samples.sizes)), quota):
        if len(rules) >= count or np.sum(rules.classes == label) >= quota:
            continue
        if proposal := _best_proposal(degrees, _RuleSlot(scores, label, samples), random):
            antecedent, strength = proposal
            rules = RuleArray(
                np.vstack([rules.antecedents, antecedent]), np.append(rules.classes, label)
            )
            scores[label] = np.maximum(scores[label], strength)
    return rules


def _without_redundant_rules(degrees: Floats, rules: RuleArray, samples: LabelledRows) -> RuleArray:
    """Drop the rules without which the others do no worse. Each class keeps one."""
    strengths, scores = _fired(rules, degrees, samples)
    kept = np.ones(len(rules), dtype=np.bool_)
    for rule in np.argsort(strengths.sum(axis=1), kind="stable"):
        label, kept[rule] = rules.classes[rule], False
        same_class = kept & (rules.classes == label)
        scores[label] = strengths[same_class].max(axis=0, initial=0)
        slot = _RuleSlot(scores, label, samples)
        kept[rule] = not same_class.any() or slot.cost(strengths[rule]) < slot.cost(0.0)
        scores[label] = np.maximum(scores[label], strengths[rule] * kept[rule])
    return rules.take(np.flatnonzero(kept))


def _best_proposal(
    degrees: Floats, slot: _RuleSlot, random: Generator
) -> tuple[Ints, Floats] | None:
    """The best of the shortened rules that missed rows propose, if it is worth more than a row."""
    missed = random.permutation(np.flatnonzero(slot.members & (slot.own <= slot.rival)))
    shortened = (
        _shortened(antecedent, degrees, slot)
        for antecedent in _best_terms(degrees[..., missed[:_PROPOSALS]])
    )
    limit = slot.cost(0.0) - 1 / degrees.shape[2]
    gainful = [proposal for proposal in shortened if slot.cost(proposal[1]) < limit]
    return min(gainful, key=lambda proposal: slot.cost(proposal[1]), default=None)


def _shortened(antecedent: Ints, degrees: Floats, slot: _RuleSlot) -> tuple[Ints, Floats]:
    """A rule's antecedent and strengths. The conditions that suit its class least go first."""
    antecedent = antecedent.copy()
    columns = np.flatnonzero(antecedent != NO_TERM)
    conditions = degrees[columns, antecedent[columns]]
    own, others = (conditions[:, rows].mean(axis=1) for rows in (slot.members, ~slot.members))
    order = np.argsort(own - others, kind="stable")
    ones = np.ones(degrees.shape[2])
    untried = np.minimum.accumulate(np.vstack([ones, conditions[order[::-1]]]))[::-1]
    kept, cost = ones, slot.cost(untried[0])
    for step, index in enumerate(order, 1):
        is_only = np.count_nonzero(antecedent != NO_TERM) == 1
        if not is_only and (trial := slot.cost(np.minimum(kept, untried[step]))) <= cost:
            antecedent[columns[index]], cost = NO_TERM, trial
        else:
            kept = np.minimum(kept, conditions[index])
    return antecedent, kept
