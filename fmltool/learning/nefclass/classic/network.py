"""Rules of triangular terms as arrays: the minimum over a rule, the maximum over a class."""

from dataclasses import dataclass

import numpy as np

from fmltool.common.arrays import Floats, Ints
from fmltool.learning.nefclass.layout import RuleTable
from fmltool.learning.nefclass.samples import Samples
from fmltool.learning.nefclass.selection import inner_peaks
from fmltool.learning.partitions import domain_of, term_names
from fmltool.model import FuzzyVariable, Interval, Term, Trapezoid, Triangle

_SQUARED_ERROR_WEIGHT = 0.5


@dataclass(frozen=True)
class Partitions:
    """The outermost terms are shoulders. Their outer feet stay where they are."""

    corners: Floats  # inputs × terms × (left foot, peak, right foot)

    @classmethod
    def even(cls, samples: Samples, terms: int) -> "Partitions":
        """Evenly spaced over each input's values, but for strays."""
        usual = samples.inputs == samples.inputs.clip(*samples.fences())
        spans = (domain_of(x[kept]) for x, kept in zip(samples.inputs.T, usual.T, strict=True))
        marks = [0, *inner_peaks(terms), 1]
        knots = np.array([np.interp(marks, (0, 1), span) for span in spans])
        return cls(np.lib.stride_tricks.sliding_window_view(knots, 3, axis=1).copy())

    def degrees(self, inputs: Floats) -> Floats:
        """Inputs × terms × rows, with a last term that is 1 throughout: `NO_TERM` picks it."""
        left, peak, right = self.corners.transpose(2, 0, 1)[..., None]
        xs = inputs.T[:, None, :]
        rising, falling = (xs - left) / (peak - left), (right - xs) / (right - peak)
        rising[:, 0] = falling[:, -1] = 1
        degrees = np.ones((len(left), left.shape[1] + 1, len(inputs)))
        np.maximum(np.minimum(rising, falling), 0, out=degrees[:, :-1])
        return degrees


def variable_of(name: str, corners: Floats, domain: Interval | None = None) -> FuzzyVariable:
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


def proposals(degrees: Floats) -> Ints:
    """Rows × inputs: the term that matches best."""
    return np.asarray(degrees[:, :-1].argmax(axis=1).T)


def strengths_of(picks: Ints, degrees: Floats) -> Floats:
    """Rules × rows."""
    strengths = np.ones((len(picks), degrees.shape[2]))
    for column, of_input in zip(picks.T, degrees, strict=True):
        np.minimum(strengths, of_input[column], out=strengths)
    return strengths


def class_scores(strengths: Floats, classes: Ints, count: int) -> Floats:
    """Classes × rows."""
    return np.array([strengths[classes == k].max(axis=0, initial=0) for k in range(count)])


def cost_of(own: Floats, rival: Floats) -> Floats:
    """The share of rows missed, from the scores of their own class and of the best other.

    The squared error tells apart rule bases that miss equally many.
    """
    squared_error = (1 - own) ** 2 + rival**2
    costs: Floats = ((own <= rival) + _SQUARED_ERROR_WEIGHT * squared_error).mean(axis=-1)
    return costs


def own_and_rival(scores: Floats, samples: Samples) -> tuple[Floats, Floats]:
    own = scores[samples.classes, np.arange(len(samples))]
    return own, np.where(samples.one_hot, 0, scores).max(axis=0)


def judged(partitions: Partitions, rules: RuleTable, samples: Samples) -> tuple[float, float]:
    """The cost, and the share of rows that are wrong or unrecognised."""
    strengths = strengths_of(rules.picks, partitions.degrees(samples.inputs))
    own, rival = own_and_rival(class_scores(strengths, rules.classes, len(samples.sizes)), samples)
    return float(cost_of(own, rival)), float(np.mean(own <= rival))
