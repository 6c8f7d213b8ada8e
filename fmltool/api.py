"""The functions of the top level that hand out systems."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from fmltool.common.files import PathLike
from fmltool.model import FuzzySystem
from fmltool.system import System

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from fmltool.learning.plan import Result
    from fmltool.learning.tsk.approximation import Approximation

ScalingChoice = Literal["standard", "minmax", "center"] | tuple[Any, Any] | None


def load(
    path: PathLike,
    *,
    encoding: str | None = None,
    dialect: str | None = None,
    shapes: Literal["jfml", "classic"] | None = None,
    tsk_constant: Literal["first", "last"] | None = None,
    table: Any = None,
    scaling: ScalingChoice = None,
    target_scaling: ScalingChoice = None,
    htsk: bool | None = None,
    layout: Literal["grid", "scatter"] | None = None,
    epsilon: float | None = None,
    batch_norm_epsilon: float | None = None,
) -> System:
    """Read a system from FML, .fis, .fcl or .fll, or a trained model from .npz, .mat or .pt.

    Four switches settle what a file leaves open: the `encoding` of text that is not Unicode, the
    `dialect` of FCL, and for FML the way that left and right `shapes` face and the place of the
    `tsk_constant`. The other options are for trained models, as in `from_arrays`.

    >>> load("samples/tipper.fml").input_names
    ('food', 'service')
    """
    arguments = locals().copy()
    from fmltool import formats

    return System.of(formats.load(**arguments))


def learn(
    table: Any = None,
    *,
    system: FuzzySystem | None = None,
    loss: Callable[[Any], Any] | None = None,
    method: Literal["ga", "tsk", "mbgd-rda", "nefclass", "nefclass-m"] | None = None,
    target: str | Sequence[str] | None = None,
    inputs: str | Sequence[str] | None = None,
    test: Any = None,
    task: Literal["classification", "regression"] | None = None,
    weights: Any = None,
    balanced: bool = False,
    cv: int | None = None,
    path: PathLike | None = None,
    seed: int = 0,
    threads: int | None = None,
    encoding: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    rules: int | None = None,
    terms: int | None = None,
    max_conditions: int | None = None,
    rising: str | Sequence[str] | None = None,
    falling: str | Sequence[str] | None = None,
    generations: int | None = None,
    population: int | None = None,
    crossover_rate: float | None = None,
    mutation_rate: float | None = None,
    tune: str | Sequence[str] | None = None,
    freeze: str | Sequence[str] | None = None,
    symmetric: bool | None = None,
    sum_to_one: bool | None = None,
    validation: float | None = None,
    refine: bool | None = None,
    executor: "Executor | None" = None,
    evaluations: int | None = None,
    vectorized: bool | None = None,
    callback: Callable[[Any], Any] | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    penalty: float | None = None,
    drop: Literal["rule", "mf", "membership", "none"] | None = None,
    keep: float | None = None,
    optimizer: Literal["adabound", "adam", "descent"] | None = None,
    components: int | None = None,
    prune: bool | None = None,
    threshold: float | None = None,
    selection: str | None = None,
    objective: str | None = None,
) -> "Result":
    """Learn a system from a table, or tune `system` on a table or on a `loss` to minimise.

    `table` and `test` are paths, DataFrames or mappings of columns. `target` and `inputs` name
    columns; by default they are the system's, or else the last column and all others but ids and
    free text. A target of text or of two values is a class, unless `task` says otherwise. `cv` is
    a number of folds to cross-validate in. `encoding` and `decimal` (the mark) settle what a text
    file leaves open. The default `method` is "ga", or "nefclass-m" for over 30 classes, for classes
    from 200 inputs or more, or with an option of its own. An option left at None gets the
    method's default, and `fmltool learn --help` describes each:

    - any method: `rules` and `generations`; all but tsk: `terms` for each input
    - ga: `population`, `crossover_rate`, `mutation_rate`, what to `tune` (terms, gains,
      consequents, rules, weights) and to `freeze`, whether to keep the system `symmetric` and its
      terms to `sum_to_one`, the `validation` share, and whether to `refine` by least squares
    - ga with a table: the rows' `weights` (a column's name, or numbers), and `balanced` classes
    - ga with a `loss`: the most `evaluations`, an `executor` that computes them in parallel or a
      `vectorized` loss that takes a whole generation, and a `callback` for each generation
    - ga without a system: `max_conditions` in a rule, the inputs in which the output is `rising`
      or `falling`, and a folder `path` for the best system of each size
    - mbgd-rda: `batch_size`, `learning_rate`, L2 `penalty`, what to `drop`, the chance to `keep`
      it, the `optimizer`, and the number of principal `components`
    - nefclass, nefclass-m: `prune`, `threshold`, rule `selection`; nefclass-m: `objective`

    >>> learn("samples/fruit.csv", method="nefclass").system(weight=150, width=75, sugar=12)
    {'fruit': 'apple'}
    """
    arguments = locals().copy()
    from fmltool import learning

    if callable(loss) and not vectorized:
        arguments["loss"] = partial(_on_system, loss)
    result = learning.learn(**arguments)
    front = tuple(replace(each, system=System.of(each.system)) for each in result.front)
    return replace(result, system=System.of(result.system), front=front)


def _on_system(loss: Callable[[System], float], model: FuzzySystem) -> float:
    return loss(System.of(model))


def from_arrays(
    arrays: Mapping[str, Any],
    *,
    table: Any = None,
    scaling: ScalingChoice = None,
    target_scaling: ScalingChoice = None,
    htsk: bool | None = None,
    layout: Literal["grid", "scatter"] | None = None,
    epsilon: float | None = None,
    batch_norm_epsilon: float | None = None,
) -> System:
    """A system from a trained TSK model: our own arrays, MBGD-RDA's or a PyTSK `state_dict`.

    The training `table` supplies names and domains. `scaling` and `target_scaling` say how its
    columns were scaled, by name or as (offsets, scales). The other options are PyTSK's settings.

    >>> arrays = {"centers": [[0], [1]], "sigmas": [[1], [1]], "coefficients": [[0, 0], [2, 0]]}
    >>> from_arrays(arrays)(x1=0.5)
    {'y': 1.0}
    """
    given = {name: value for name, value in locals().items() if value is not None}
    from fmltool.formats import trained

    return System.of(trained.from_arrays(**given | {"arrays": arrays}))


def approximate(system: FuzzySystem, *, rules: int | None = None, seed: int = 0) -> "Approximation":
    """Fit a Gaussian TSK system of at most `rules` rules (32 by default) to any other system.

    The result has the new `system`, and each output's `rmse` and `largest_error` on fresh points.

    >>> approximate(load("samples/tipper.fml"), rules=8).rmse["tip"] < 1
    True
    """
    from fmltool.learning.tsk import approximation

    fitted = approximation.approximate(system, rules=rules, seed=seed)
    return replace(fitted, system=System.of(fitted.system))
