"""scikit-learn estimators around `fmltool.learn`. Nothing else needs scikit-learn."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fmltool.common.arrays import Floats
from fmltool.common.text import UniqueNames
from fmltool.errors import FmlError, FmlWarning, LearningError
from fmltool.learning import learn
from fmltool.learning.examples import FEWEST_ROWS
from fmltool.learning.variables import spelled_as
from fmltool.system import System

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import check_random_state
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, check_X_y, validate_data
except ImportError as error:
    raise ImportError(
        "fmltool.sklearn needs scikit-learn: pip install 'scikit-learn>=1.6'"
    ) from error

__all__ = ["FitError", "FuzzyClassifier", "FuzzyRegressor"]
_NUMBERS: dict[str, Any] = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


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

    def _checked(self, table: Any, y: Any) -> tuple[dict[str, Any], NDArray[Any]]:
        """The columns of X by their names, and y as an array."""
        checks = {"multi_output": not self._classifies, "ensure_min_samples": FEWEST_ROWS}
        if _is_frame(table):
            validate_data(self, table, y, skip_check_array=True)
            y = check_X_y(np.zeros((len(table), 1)), y, **checks)[1]
        else:
            table, y = validate_data(self, table, y, **_NUMBERS, **checks)
        return self._named(table), y

    def _named(self, table: Any) -> dict[str, Any]:
        columns = [table[name] for name in table.columns] if _is_frame(table) else table.T
        return dict(zip(self._input_names(), columns, strict=True))

    def _learn(
        self, inputs: dict[str, Any], targets: Sequence[Any], names: Sequence[str], weights: Any
    ) -> None:
        unique = UniqueNames(inputs)
        names = self.system.output_names if self.system else [*map(unique.claim, names)]
        if len(names) != len(targets):
            raise FitError(f"y has {len(targets)} columns, and the system {len(names)} outputs")
        table = inputs | dict(zip(names, targets, strict=True))
        # An array's columns are known by their places, so none may be left out.
        chosen = None if self.system or hasattr(self, "feature_names_in_") else list(inputs)
        request = {"inputs": chosen, **self.get_params(deep=False), **(self.options or {})}
        request |= {"cv": None, "as_repeats": True}
        if weights is not None:
            request["weights"] = np.asarray(weights)
        if not self.system:
            request["task"] = "classification" if self._classifies else "regression"
        del request["options"]
        request["seed"] = _seed(request.pop("random_state"))
        try:
            result = learn(table, target=names, **request)
        except FmlError as error:
            raise FitError(error.message, hint=error.hint) from None
        if result.stopped:
            raise KeyboardInterrupt  # so that Ctrl-C ends a search, and not only one of its fits
        self.system_, self.history_ = System.of(result.system), result.history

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

    def _columns(self, table: Any) -> dict[str, Any]:
        check_is_fitted(self)
        checks = {"skip_check_array": True} if _is_frame(table) else _NUMBERS
        return self._named(validate_data(self, table, reset=False, **checks))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:  # noqa: N803
        names = _names_of(y)
        inputs, y = self._checked(X, y)
        targets = np.asarray(y, dtype=np.float64).reshape(len(y), -1).T
        numbered = [f"y{place}" for place in range(1, len(targets) + 1)]
        self._learn(
            inputs, list(targets), names or (["y"] if y.ndim == 1 else numbered), sample_weight
        )
        self._target_shape = y.shape[1:]
        return self

    def predict(self, X: Any) -> Floats:  # noqa: N803
        columns = self._columns(X)
        with _only_label_warnings():
            outputs = self.system_.predict(columns, threads=self.threads)
        return np.column_stack(list(outputs.values())).reshape(-1, *self._target_shape)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class FuzzyClassifier(ClassifierMixin, _FuzzyEstimator):  # type: ignore[misc]
    """Learns a classifier with "ga" (the default), "nefclass-m" or "nefclass", or tunes `system`.

    The parameters are those of `FuzzyRegressor`. Where no rule fires, the probabilities are the
    classes' shares of the training rows.

    >>> X, y = [[x] for x in range(20)], ["small"] * 10 + ["large"] * 10
    >>> FuzzyClassifier().fit(X, y).predict([[2], [17]]).tolist()
    ['small', 'large']
    """

    _classifies = True

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:  # noqa: N803
        names = _names_of(y)
        inputs, y = self._checked(X, y)
        check_classification_targets(y)
        self.classes_, numbers = np.unique(y, return_inverse=True)
        self._learn(inputs, [np.array(self._labels())[numbers]], names or ["class"], sample_weight)
        sizes = np.bincount(numbers, None if sample_weight is None else np.asarray(sample_weight))
        self.class_prior_ = sizes / sizes.sum()
        return self

    def predict_proba(self, X: Any) -> Floats:  # noqa: N803
        """Each class's score, as rows × `classes_`. Under ga it is a calibrated probability."""
        columns = self._columns(X)
        with _only_label_warnings():
            scores = self.system_.class_scores(columns).get(self.system_.output_names[0], {})
        if not scores:
            raise FitError("the system is no classifier: its output must consist of singletons")
        spelling = spelled_as(list(scores), self._labels())
        shares = np.zeros((len(next(iter(scores.values()))), len(self.classes_)))
        for share, label in zip(shares.T, self._labels(), strict=True):
            if label in spelling:  # not if all its rows had the weight 0
                share[:] = scores[spelling[label]]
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


@contextmanager
def _only_label_warnings() -> Iterator[None]:
    """Nearly every fold of a cross-validation has a row outside the training domain."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?!.* does not know )", FmlWarning)
        yield


def _is_frame(table: Any) -> bool:
    return hasattr(table, "columns") and hasattr(table, "dtypes")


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
