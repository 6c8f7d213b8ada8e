"""How votes become an answer, and the derivatives of its negative log-likelihood.

A rule votes for its consequent with its weight times its strength. Class probabilities are the
softmax of the votes. A number is the centroid of singletons whose heights are the votes.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fmltool.common.arrays import Floats, Ints
from fmltool.learning.short_rules import settings
from fmltool.learning.short_rules.conditions import Antecedent, Degrees, TrainingRows


class Votes(NamedTuple):
    """Rules as arrays, base rules first."""

    strengths: Degrees  # rules × rows
    consequents: Ints
    weights: Floats
    positions: Floats  # of the output's terms; empty for classes


@dataclass(frozen=True)
class Slopes:
    """The loss near some votes, to the second order.

    `descent` and `curvature` (consequents × rows) are for a new vote on its own. `gradient` and
    `hessian` are for the present parameters, prior included.
    """

    descent: Degrees
    curvature: Degrees
    gradient: Floats
    hessian: Floats
    effects: Degrees  # consequents × rows: what a vote does to the answer
    jacobian: Degrees  # parameters × rows
    votes: Votes


class Softmax:
    """Classes. Each has a base rule, whose weight may be negative until the system is made.

    The prior holds the votes near 0, and the base rules near the classes' shares of the table.
    `classes` are the consequents that should each have a rule.
    """

    ridge = settings.CLASS_RIDGE

    def __init__(self, labels: Ints, count: int, row_weights: Floats) -> None:
        self.bases = self.classes = tuple(range(count))
        self._wanted = np.eye(count, dtype=np.float32)[:, labels].copy()
        self._row_weights = row_weights.astype(np.float32)
        self._weighted = self._wanted * self._row_weights
        self.size = float(row_weights.sum())
        self._log_priors = np.log((self._weighted.sum(axis=1, dtype=float) + 0.1) / self.size)

    def first_parameters(self) -> tuple[Floats, Floats]:
        return self._log_priors, np.zeros(0)

    def channels(self, votes: Votes) -> Degrees:
        """Channels × rules: what each rule adds to the sums from which the answer follows."""
        return np.array(np.equal.outer(self.bases, votes.consequents) * votes.weights, np.float32)

    def losses(self, sums: Degrees) -> Floats:
        """Of one or several sets of sums, channels × rows."""
        sums = sums - sums.max(axis=-2, keepdims=True)
        losses = np.log(np.exp(sums).sum(axis=-2)) - (sums * self._wanted).sum(axis=-2)
        return np.asarray(losses @ self._row_weights, float)

    def prior(self, weights: Floats) -> float:
        return float(self.ridge * np.square(self._offsets(weights)).sum() / 2)

    def error(self, loss: float) -> float:
        """The log loss."""
        return loss / self.size

    def slopes(self, votes: Votes) -> Slopes:
        sums = self.channels(votes) @ votes.strengths
        shares = np.exp(sums - sums.max(axis=0))
        shares /= shares.sum(axis=0)
        weighted = shares * self._row_weights
        descent = self._weighted - weighted
        strengths, classes, weights, _ = votes
        jacobian = strengths * weighted[classes]
        gradient = self.ridge * self._offsets(weights) - np.vecdot(strengths, descent[classes])
        hessian = _softmax_hessian(jacobian, classes, strengths, classes, shares)
        hessian += self.ridge * np.eye(len(weights))
        return Slopes(descent, weighted * (1 - shares), gradient, hessian, shares, jacobian, votes)

    def couplings(self, slopes: Slopes, strengths: Degrees, consequents: Ints) -> Floats:
        """The Hessian between the present parameters and the weights of new rules."""
        own = slopes.votes.consequents
        return _softmax_hessian(slopes.jacobian, own, strengths, consequents, slopes.effects)

    def moved(self, votes: Votes, step: Floats) -> Votes:
        weights, bases = votes.weights + step, len(self.bases)
        weights[bases:] = np.maximum(weights[bases:], settings.LEAST_VOTE)
        return votes._replace(weights=weights)

    def held(self, votes: Votes, step: Floats) -> Floats:
        """The parameters that a step would take past their bounds, as 1."""
        at_bound = (votes.weights <= settings.LEAST_VOTE) & (step < 0)
        return np.array(at_bound & (np.arange(len(step)) >= len(self.bases)), float)

    def distances_from_zero(self, votes: Votes) -> Floats:
        """How far each rule's parameter is from where the rule has no effect."""
        return votes.weights

    def exaggeration(self, rows: TrainingRows, antecedent: Antecedent, consequent: int) -> float:
        """A class has no degrees, so it cannot be overstated."""
        return 0.0

    def exaggerations(self, evidence: Degrees, support: Degrees) -> float:
        return 0.0

    def _offsets(self, weights: Floats) -> Floats:
        return np.append(weights[: len(self.bases)] - self._log_priors, weights[len(self.bases) :])


def _softmax_hessian(
    weighted: Degrees, classes: Ints, strengths: Degrees, other_classes: Ints, shares: Degrees
) -> Floats:
    """Σ a b p_j ([j = k] − p_k) for rules a of class j and b of class k. `weighted` is a p_j."""
    same = (weighted @ strengths.T) * (classes[:, np.newaxis] == other_classes)
    return np.asarray(same - weighted @ (strengths * shares[other_classes]).T, float)


class Centroid:
    """A number. The parameters are the logarithms of the weights, and the terms' positions.

    The target is standardised. Each term stays near its first position, on its side of the mean,
    so its name stays apt, and whether a rule is true does not depend on the positions.
    """

    ridge = 1e-9
    classes = ()

    def __init__(
        self, target: Floats, row_weights: Floats, positions: Floats, unit: float, leniency: float
    ) -> None:
        self._unit = unit
        self.bases = (len(positions) // 2,)
        plays = settings.OUTPUT_PLAY * np.diff(positions)
        self._bounds = positions - np.append(0, plays), positions + np.append(plays, 0)
        self._target, self._positions = target.astype(np.float32), positions
        self._row_weights = (row_weights / row_weights.sum()).astype(np.float32)
        self.size = float(row_weights.sum())
        # A small table is no excuse for overstating, unless the user has put accuracy first.
        rows = max(self.size, settings.MOST_SAMPLE_SIZE / leniency**2)
        self._exaggeration_rate = settings.EXAGGERATION_PENALTY * rows / leniency**2

    def first_parameters(self) -> tuple[Floats, Floats]:
        return np.ones(1), self._positions

    def channels(self, votes: Votes) -> Degrees:
        return np.array(
            [votes.weights * votes.positions[votes.consequents], votes.weights], np.float32
        )

    def losses(self, sums: Degrees) -> Floats:
        residuals = sums[..., 0, :] / sums[..., 1, :] - self._target
        squares = np.asarray((residuals * residuals) @ self._row_weights, float)
        return np.asarray(self.size / 2 * np.log(squares + settings.NEGLIGIBLE_ERROR))

    def prior(self, weights: Floats) -> float:
        return float(settings.NUMBER_RIDGE * np.square(np.log(weights)).sum() / 2)

    def error(self, loss: float) -> float:
        """The RMSE."""
        return float(self._unit * np.exp(loss / self.size))

    def slopes(self, votes: Votes) -> Slopes:
        moment, mass = self.channels(votes) @ votes.strengths
        answers = moment / mass
        residuals = self._target - answers
        variance = (residuals * residuals) @ self._row_weights + settings.NEGLIGIBLE_ERROR
        scale = np.sqrt(self._row_weights * np.float32(self.size / variance))
        residuals *= scale
        scale /= mass
        effects = (votes.positions.astype(np.float32)[:, np.newaxis] - answers) * scale
        weighted = votes.strengths * votes.weights.astype(np.float32)[:, np.newaxis]
        of_term = np.arange(len(effects))[:, np.newaxis] == votes.consequents
        by_position = (of_term.astype(np.float32) @ weighted) * scale
        weighted *= effects[votes.consequents]
        jacobian = np.concatenate([weighted, by_position])
        count = len(votes.weights)
        ridges = np.append(np.full(count, settings.NUMBER_RIDGE), np.ones(len(effects)))
        gradient = -(jacobian @ residuals).astype(float)
        gradient[:count] += settings.NUMBER_RIDGE * np.log(votes.weights)
        hessian = jacobian @ jacobian.T + np.diag(ridges)
        descent = effects * residuals
        return Slopes(descent, effects * effects, gradient, hessian, effects, jacobian, votes)

    def couplings(self, slopes: Slopes, strengths: Degrees, consequents: Ints) -> Floats:
        return np.asarray(slopes.jacobian @ (strengths * slopes.effects[consequents]).T, float)

    def moved(self, votes: Votes, step: Floats) -> Votes:
        count = len(votes.weights)
        weights = votes.weights * np.exp(step[:count].clip(-2, 2))
        positions = (votes.positions + step[count:]).clip(*self._bounds)
        return votes._replace(weights=weights, positions=positions)

    def held(self, votes: Votes, step: Floats) -> Floats:
        count, (lows, highs) = len(votes.weights), self._bounds
        rooms = np.where(step[count:] < 0, votes.positions - lows, highs - votes.positions)
        return np.append(np.zeros(count), rooms < 0.1 * abs(step[count:]))

    def distances_from_zero(self, votes: Votes) -> Floats:
        """In the logarithm of a weight, dropping a rule is about a step of 1."""
        return np.ones_like(votes.weights)

    def exaggeration(self, rows: TrainingRows, antecedent: Antecedent, consequent: int) -> float:
        """The penalty for concluding a number far from the mean of the rule's rows."""
        distance = self._positions[consequent] - rows.mean(antecedent)
        return float(self._exaggeration_rate * np.square(distance))

    def exaggerations(self, evidence: Degrees, support: Degrees) -> Floats:
        """The same for many rules, from the sums over their rows, with the consequents last."""
        return self._exaggeration_rate * np.square(self._positions - evidence[..., -1:] / support)


Inference = Softmax | Centroid
