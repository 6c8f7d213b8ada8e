"""scikit-learn estimators around `fmltool.learn`. Nothing else needs scikit-learn."""

import warnings
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fmltool.common.arrays import Floats
from fmltool.common.text import UniqueNames
from fmltool.errors import FmlError, FmlWarning, LearningError
from fmltool.learning import learn
from fmltool.learning.classes import spelled_as
from fmltool.learning.examples import FEWEST_ROWS
from fmltool.learning.methods import METHODS
from fmltool.system import System

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import check_random_state
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "fmltool.sklearn needs scikit-learn: pip install 'scikit-learn>=1.6'"
    ) from error

__all__ = ["FitError", "FuzzyClassifier", "FuzzyRegressor"]


class FitError(LearningError, ValueError):
    """A fault in the data or the parameters, of the type that scikit-learn expects."""


class _FuzzyEstimator(BaseEstimator):  # type: ignore[misc]
    system_: System
    _classifies: ClassVar[bool]

    def __init__(
        self,
        method: str | None = None,
        *,
        system: System | None = None,
        terms: int | None = None,
        rules: int | None = None,
        population: int | None = None,
        generations: int | None = None,
        options: Mapping[str, Any] | None = None,
        threads: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.method = method
        self.system = system
        self.terms = terms
        self.rules = rules
        self.population = population
        self.generations = generations
        self.options = options
        self.threads = threads
        self.random_state = random_state

    def _learn(self, rows: Floats, targets: Sequence[NDArray[Any]], names: Sequence[str]) -> None:
        inputs = self._input_names()
        unique = UniqueNames(inputs)
        names = self.system.output_names if self.system else [*map(unique.claim, names)]
        if len(names) != len(targets):
            raise FitError(f"y has {len(targets)} columns, and the system {len(names)} outputs")
        table = dict(zip((*inputs, *names), (*rows.T, *targets), strict=True))
        request = {**self.get_params(deep=False), **(self.options or {})}
        del request["options"]
        request["method"] = self._method()
        request["seed"] = _seed(request.pop("random_state"))
        try:
            result = learn(table, inputs=None if self.system else inputs, target=names, **request)
        except FmlError as error:
            raise FitError(error.message, hint=error.hint) from None
        if result.stopped:
            raise KeyboardInterrupt  # so that Ctrl-C ends a search, and not only one of its fits
        self.system_, self.history_ = System.of(result.system), result.history

    def _method(self) -> str:
        """Left to itself, `learn` would choose by the data, not by the kind of estimator."""
        if self.system and self._classifies:
            fitting = ["ga"]
        else:
            fitting = [name for name, way in METHODS.items() if way.classifies == self._classifies]
        if self.method is None:
            return "nefclass-m" if "nefclass-m" in fitting else "ga"
        if self.method not in fitting:
            message = f"{self.method!r} is no method for {type(self).__name__}"
            raise FitError(message, hint=f"choose {' or '.join(fitting)}")
        return self.method

    def _input_names(self) -> list[str]:
        if hasattr(self, "feature_names_in_"):
            return [name.strip() for name in self.feature_names_in_]
        count = self.n_features_in_
        if not self.system:
            return [f"x{place}" for place in range(1, count + 1)]
        if count != len(self.system.input_names):
            inputs = ", ".join(self.system.input_names)
            raise FitError(f"X has {count} columns, and the system's inputs are {inputs}")
        return list(self.system.input_names)

    def _columns(self, table: Any) -> dict[str, Floats]:
        check_is_fitted(self)
        rows = validate_data(self, table, reset=False, dtype=np.float64)
        return dict(zip(self._input_names(), rows.T, strict=True))


class FuzzyRegressor(RegressorMixin, _FuzzyEstimator):  # type: ignore[misc]
    """Learns a fuzzy system with the method "ga" (the default), "tsk" or "mbgd-rda".

    `system` is one to tune. `terms`, `rules`, `population`, `generations` and `threads` are those
    of `fmltool.learn`, `options` holds any further ones, and `random_state` is the seed. After
    `fit`, `system_` is the learned `fmltool.System`, and `history_` has the error at each step.

    >>> X, y = [[x] for x in range(20)], [x**2 for x in range(20)]
    >>> FuzzyRegressor("tsk", rules=3).fit(X, y).score(X, y) > 0.99
    True
    """

    _classifies = False

    def fit(self, X: Any, y: Any) -> Self:  # noqa: N803
        names = _names_of(y)
        rows, y = validate_data(
            self, X, y, dtype=np.float64, multi_output=True, ensure_min_samples=FEWEST_ROWS
        )
        targets = np.asarray(y, dtype=np.float64).reshape(len(rows), -1).T
        numbered = [f"y{place}" for place in range(1, len(targets) + 1)]
        self._learn(rows, list(targets), names or (["y"] if y.ndim == 1 else numbered))
        self._target_shape = y.shape[1:]
        return self

    def predict(self, X: Any) -> Floats:  # noqa: N803
        columns = self._columns(X)
        # Nearly every fold of a cross-validation has a row outside the training domain.
        with warnings.catch_warnings(action="ignore", category=FmlWarning):
            outputs = self.system_.predict(columns, threads=self.threads)
        return np.column_stack(list(outputs.values())).reshape(-1, *self._target_shape)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class FuzzyClassifier(ClassifierMixin, _FuzzyEstimator):  # type: ignore[misc]
    """Learns a classifier with "nefclass-m" (the default) or "nefclass", or tunes `system`.

    The parameters are those of `FuzzyRegressor`. Where no rule fires, the probabilities are the
    classes' shares of the training rows.

    >>> X, y = [[x] for x in range(20)], ["small"] * 10 + ["large"] * 10
    >>> FuzzyClassifier().fit(X, y).predict([[2], [17]]).tolist()
    ['small', 'large']
    """

    _classifies = True

    def fit(self, X: Any, y: Any) -> Self:  # noqa: N803
        names = _names_of(y)
        rows, y = validate_data(self, X, y, dtype=np.float64, ensure_min_samples=FEWEST_ROWS)
        check_classification_targets(y)
        self.classes_, numbers = np.unique(y, return_inverse=True)
        self.class_prior_ = np.bincount(numbers) / len(numbers)
        self._learn(rows, [np.array(self._labels())[numbers]], names or ["class"])
        return self

    def predict_proba(self, X: Any) -> Floats:  # noqa: N803
        """Each class's share of the score, as rows × `classes_`."""
        columns = self._columns(X)
        scores = self.system_.class_scores(columns).get(self.system_.output_names[0], {})
        if not scores:
            raise FitError("the system is no classifier: its output must consist of singletons")
        spelling = spelled_as(list(scores), self._labels())
        shares = np.column_stack([scores[spelling[label]] for label in self._labels()])
        shares[~(shares.sum(axis=1) > 0)] = self.class_prior_
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    def predict(self, X: Any) -> NDArray[Any]:  # noqa: N803
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def _labels(self) -> list[str]:
        """The classes as text. It is quoted where a table would take it for blank, or trim it."""
        texts = [str(label) for label in self.classes_]
        return (
            texts if all(text and text == text.strip() for text in texts) else [*map(repr, texts)]
        )


def _names_of(y: Any) -> list[str]:
    """The names that a Series or DataFrame gives its targets."""
    names = list(getattr(y, "columns", [getattr(y, "name", None)]))
    return (
        [n.strip() for n in names] if all(isinstance(n, str) and n.strip() for n in names) else []
    )


def _seed(random_state: Any) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))
