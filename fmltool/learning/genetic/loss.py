"""How good a candidate is by the user's own measure, such as a simulation."""

import hashlib
import math
from collections.abc import Callable
from concurrent.futures import Executor

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.errors import LearningError
from fmltool.learning.genetic.chance import NO_MISTAKES, Mistakes
from fmltool.learning.genetic.genome import Genome
from fmltool.learning.genetic.objectives import Scores
from fmltool.learning.genetic.rows import count_silent
from fmltool.model import FuzzySystem


class LossObjective:
    """Calls the loss once for each different candidate, unless it is silent on some probe."""

    def __init__(
        self,
        genome: Genome,
        loss: Callable[[FuzzySystem], float],
        executor: Executor | None,
        probes: Floats,
    ) -> None:
        self._genome, self._loss, self._probes = genome, loss, probes
        self._map = executor.map if executor else map
        self._known: dict[bytes, float] = {}

    def score(self, candidates: Floats) -> Scores:
        keys = [hashlib.blake2b(genes.tobytes(), digest_size=16).digest() for genes in candidates]
        triples = zip(keys, candidates, self._answers_all(candidates), strict=True)
        fresh = {key: genes for key, genes, ok in triples if ok and key not in self._known}
        systems = [self._genome.system_of(genes) for genes in fresh.values()]
        self._known.update(zip(fresh, map(_as_loss, self._map(self._loss, systems)), strict=True))
        losses = np.array([self._known.get(key, math.inf) for key in keys])
        return Scores(losses, losses)

    def mistakes(self, genes: Floats) -> Mistakes:
        return NO_MISTAKES

    def _answers_all(self, candidates: Floats) -> list[bool]:
        if not len(self._probes):
            return [True] * len(candidates)
        answers = self._genome.variants.evaluate(self._genome.numbers_of(candidates), self._probes)
        return [silent == 0 for silent in count_silent(answers.flags)]


def _as_loss(result: float) -> float:
    """NaN counts as the worst."""
    try:
        loss = float(result)
    except (TypeError, ValueError):
        raise LearningError(f"the loss must return one number, not {result!r}") from None
    return math.inf if math.isnan(loss) else loss
