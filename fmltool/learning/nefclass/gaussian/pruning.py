"""Dropping the inputs and conditions that do not earn their place."""

from dataclasses import replace

import numpy as np

from fmltool.common.arrays import Floats, Ints
from fmltool.learning.nefclass.gaussian.descent import surprise
from fmltool.learning.nefclass.gaussian.network import Network, relative
from fmltool.learning.nefclass.gaussian.rows import Rows
from fmltool.learning.nefclass.layout import NO_TERM

_RELATIVE_PRICE = 0.3
_HIGHEST_PRICE = 1.0
_FEWEST_ROWS_A_RULE = 3
"""Rules with fewer have them by heart, so the rows cannot tell what a single rule needs."""


def pruned(network: Network, rows: Rows) -> Network:
    """Drop what saves less cross-entropy than its price. Each rule keeps a condition.

    The price of a condition is a part of the mean cross-entropy for each one.
    """
    pruner = _Pruner(network, rows)
    for column in np.argsort(pruner.precisions.sum(axis=0), kind="stable"):
        pruner.try_without_input(int(column))
    if len(rows) >= _FEWEST_ROWS_A_RULE * len(network.rules):
        pruner.rescale()
        for rule in range(len(network.rules)):
            pruner.shorten(rule)
    return replace(network.with_picks(pruner.picks), log_weights=pruner.log_weights)


class _Pruner:
    """A rule that loses a condition fires more, so its weight falls by as much as the condition
    used to take from it on the rows for which it speaks.
    """

    def __init__(self, network: Network, rows: Rows) -> None:
        self.columns = rows.inputs.T.copy()
        self.picks, self.log_weights = network.rules.picks.copy(), network.log_weights.copy()
        self.centers = network.by_condition(network.centers)
        self.precisions = network.by_condition(network.precisions)
        self.right = rows.one_hot[network.rules.classes]
        self.logs = network.log_strengths(rows.powers)
        self.rescale()
        self.loss = float(surprise(self.own, self.total).sum())
        self.price = min(_RELATIVE_PRICE * self.loss / network.used.sum(), _HIGHEST_PRICE)
        shares = self.strengths / self.total
        self.speaks_for = shares / shares.sum(axis=1, keepdims=True)

    def rescale(self) -> None:
        self.logs -= self.logs.max(axis=0)
        self.strengths = relative(self.logs.copy())
        self.own, self.total = self._sums(self.strengths)

    def try_without_input(self, column: int) -> None:
        used = self.picks != NO_TERM
        users = used[:, column]
        if not users.any() or (used[users].sum(axis=1) == 1).any():
            return
        gains = _penalties(
            self.columns[column], self.centers[:, column], self.precisions[:, column]
        )
        usual = np.einsum("rn,rn->r", gains, self.speaks_for)
        logs = self.logs + gains - usual[:, None]
        loss = float(surprise(*self._sums(relative(logs.copy()))).sum())
        if loss - self.loss <= self.price * users.sum():
            self.picks[:, column] = NO_TERM
            self.log_weights -= usual
            self.logs, self.loss = logs, loss

    def shorten(self, rule: int) -> None:
        """Rank the conditions by what each saves alone, and cut the list where that pays most."""
        columns: Ints = np.flatnonzero(self.picks[rule] != NO_TERM)
        gains = _penalties(
            self.columns[columns], self.centers[rule, columns], self.precisions[rule, columns]
        )
        usual = gains @ self.speaks_for[rule]
        gains -= usual[:, None]
        order = np.argsort(self._losses(rule, gains), kind="stable")[:-1]
        cuts = np.vstack([np.zeros(gains.shape[1]), gains[order]]).cumsum(axis=0)
        cut = int(np.argmin(self._losses(rule, cuts) - self.price * np.arange(len(cuts))))
        self.picks[rule, columns[order[:cut]]] = NO_TERM
        self.log_weights[rule] -= usual[order[:cut]].sum()
        self.own, self.total = self._sums_with(rule, cuts[cut])

    def _losses(self, rule: int, changes: Floats) -> Floats:
        losses: Floats = surprise(*self._sums_with(rule, changes)).sum(axis=-1)
        return losses

    def _sums_with(self, rule: int, changes: Floats) -> tuple[Floats, Floats]:
        """Each row's own and total score, if this rule's logs changed so."""
        added = np.exp((self.logs[rule] + changes).clip(-20, 20)) - self.strengths[rule]
        # Taking a strength away again can leave rounding errors below 0.
        total = np.maximum(self.total + added, 1e-12)
        return (self.own + added * self.right[rule]).clip(0, total), total

    def _sums(self, strengths: Floats) -> tuple[Floats, Floats]:
        return (strengths * self.right).sum(axis=0), strengths.sum(axis=0)


def _penalties(values: Floats, centers: Floats, precisions: Floats) -> Floats:
    """Conditions × rows: what each takes from the log of its rule's strength."""
    return precisions[:, None] / 2 * (values - centers[:, None]) ** 2
