"""The public `System`: the model, with the conveniences of the layers above it."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Protocol, Self, runtime_checkable

from numpy.typing import NDArray

from fmltool.common.files import PathLike
from fmltool.engine import Engine, Outside, RowCaller
from fmltool.errors import InputError, ModelError
from fmltool.model import FuzzySystem, Variable
from fmltool.model.diagnostics import raise_errors
from fmltool.model.faults import find_faults

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from fmltool.views.explanation import Explanation


@runtime_checkable
class Declaration(Protocol):
    """A variable as `build` takes it, such as `Input` or `Output`."""

    def declare(self, inputs: Sequence[str]) -> Variable:
        """The variable of the model, in a system with these inputs."""


class System(FuzzySystem):
    """A fuzzy system: immutable, picklable and safe to share between threads.

    The examples of its methods use `tipper = fmltool.load("samples/tipper.fml")`.
    """

    @classmethod
    def of(cls, model: FuzzySystem) -> Self:
        """A `System` with the parts of a plain model."""
        return cls(**{part.name: getattr(model, part.name) for part in fields(model)})

    def __call__(
        self, values: Mapping[str, float] | None = None, /, **named: float
    ) -> dict[str, Any]:
        """The outputs for one value of each input. A classifier gives a label, or None.

        >>> round(tipper(food=8, service=3)["tip"], 2)
        13.01
        """
        return self._call_row(named if values is None else _merged(values, named))

    def predict(
        self, table: Any, *, outside: Outside = "hold", threads: int | None = None
    ) -> dict[str, NDArray[Any]]:
        """The outputs for each row of a DataFrame or mapping (by name) or 2-D array (in order).

        `outside` says what an input outside its domain does: "hold" the degrees that terms have
        at the nearer end, "extend" every formula, or "refuse" the call.

        >>> tipper.predict({"food": [8, 2], "service": [3, 9]})["tip"].shape
        (2,)
        """
        return self._engine(outside).predict(table, threads=threads)

    def class_scores(self, table: Any) -> dict[str, dict[str, NDArray[Any]]]:
        """For each class output and each of its labels, the share of the score in each row.

        >>> fruit = fmltool.learn("samples/fruit.csv", method="nefclass").system
        >>> list(fruit.class_scores([[150, 75, 12]])["fruit"])
        ['apple', 'lemon', 'mandarin']
        """
        return self._engine("hold").class_scores(table)

    def explain(
        self, values: Mapping[str, float] | None = None, /, **named: float
    ) -> "Explanation":
        """Which rules fire for these inputs, and how they lead to the outputs.

        >>> "service is good" in str(tipper.explain(food=8, service=3))
        True
        """
        from fmltool.views.explanation import explain

        return explain(self._engine("hold"), _merged({} if values is None else values, named))

    def plot(
        self,
        values: Mapping[str, float] | None = None,
        *,
        surface: Sequence[str] = (),
        original: FuzzySystem | None = None,
        only: Sequence[str] = (),
    ) -> "Figure":
        """Draw the terms; with `values`, one inference; with `surface`, outputs over inputs.

        `original` adds another system's terms as dashes, and `only` names the variables to draw.

        >>> tipper.plot(surface=["food", "service"]).savefig("surface.svg")
        """
        from fmltool.views.plots import plot

        return plot(self, values, surface=surface, original=original, only=only)

    def with_variables(self, *changed: Variable | Declaration) -> Self:
        """A copy in which these variables replace their namesakes. The rules stay.

        A declaration such as `Input(...)` must have the terms that the rules name.

        >>> food = fmltool.Input("food", (0, 5), ["rancid", "delicious"])
        >>> tipper.with_variables(food).by_name["food"].domain
        (0.0, 5.0)
        """
        inputs = [variable.name for variable in self.inputs]
        variables = [v.declare(inputs) if isinstance(v, Declaration) else v for v in changed]
        system = super().with_variables(*variables)
        if any(isinstance(variable, Declaration) for variable in changed):
            for name in sorted({*self.output_names} ^ {*system.output_names}):
                message = f"{name!r} cannot change between an input and an output"
                raise ModelError(message, hint="build the system anew")
            raise_errors(find_faults(system), self.file)
        return system

    def save(
        self,
        path: PathLike,
        *,
        strict: bool = False,
        dialect: str | None = None,
        sample_shapes: bool = False,
        htsk: bool | None = None,
        layout: Literal["grid", "scatter"] | None = None,
        epsilon: float | None = None,
        precision: Literal["single", "double", "fixed"] | None = None,
        self_test: bool | None = None,
    ) -> list[str]:
        """Write the system in the format that the suffix names; return notes on what differs.

        `strict` asks for schema-valid FML, and `dialect` chooses one of FML, FCL or .fis.
        `sample_shapes` turns bells and sigmoids, which FML lacks, into point sets. `precision` and
        `self_test` are for generated code (.h, .js, .py, .st), and the other options are PyTSK's
        settings. Nothing is written unless it reads back with the same outputs.

        >>> tipper.save("copy.fml")
        []
        """
        from fmltool.formats import save

        options = {"dialect": dialect, "htsk": htsk, "layout": layout, "epsilon": epsilon}
        options |= {"precision": precision, "self_test": self_test}
        return save(self, path, strict=strict, sample_shapes=sample_shapes, **options)

    def _engine(self, outside: Outside) -> Engine:
        if outside not in self._engines:
            self._engines[outside] = Engine(self, outside=outside)
        return self._engines[outside]

    @cached_property
    def _engines(self) -> dict[Outside, Engine]:
        return {}

    @cached_property
    def _call_row(self) -> RowCaller:
        return self._engine("hold").row_caller()

    def __str__(self) -> str:
        from fmltool.views.description import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from fmltool.views.description import as_html

        return as_html(self)


def _merged(values: Mapping[str, float], named: dict[str, float]) -> dict[str, float]:
    try:
        return {**values, **named}
    except TypeError:
        message = f"inputs are given by name, not as {type(values).__name__}"
        raise InputError(message, hint="use keywords or a mapping, or predict for arrays") from None
