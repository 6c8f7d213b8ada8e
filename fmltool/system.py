"""The public `System`: the model, with the conveniences of the layers above it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fmltool.common.files import PathLike, replacing
from fmltool.common.text import counted, listed
from fmltool.engine import Engine, Outside, RowCaller
from fmltool.errors import FormatError, InputError
from fmltool.model import FuzzySystem, Interval, Rule, Variable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from fmltool.building import Declaration
    from fmltool.engine.parameters import Parameters
    from fmltool.views.explanation import Explanation
    from fmltool.views.explorer import InlineViewer


class System(FuzzySystem):
    """A fuzzy system: immutable, picklable and safe to share between threads.

    The examples of its methods use `tipper = fmltool.load("samples/tipper.fml")`.
    """

    @classmethod
    def of(cls, model: FuzzySystem) -> Self:
        """A `System` with the parts of a plain model."""
        return cls(**{part.name: getattr(model, part.name) for part in fields(model)})

    def __call__(self, values: Mapping[str, Any] | None = None, /, **named: Any) -> dict[str, Any]:
        """The outputs for one value of each input. A classifier gives a label, or None.

        >>> round(tipper(food=8, service=3)["tip"], 2)
        13.01
        """
        if values is None:
            return self._call_row(named)
        return self._call_row(
            _merged(values, named) if named or type(values) is not dict else values
        )

    def predict(
        self, table: Any, *, outside: Outside | None = None, threads: int | None = None
    ) -> dict[str, NDArray[Any]]:
        """The outputs for each row of a DataFrame or mapping (by name) or array (inputs last).

        Grids keep their shape. `outside` overrides `with_outside`: "hold" the degrees that terms
        have at the nearer end of the domain, "clip" the input itself to the domain, "extend" every
        formula, or "refuse" the call.

        >>> tipper.predict({"food": [8, 2], "service": [3, 9]})["tip"].shape
        (2,)
        """
        return self._engine(outside).predict(table, threads=threads)

    def class_scores(self, table: Any) -> dict[str, dict[str, NDArray[Any]]]:
        """For each class output and each of its labels, each row's score: a share or a probability.

        >>> fruit = fmltool.learn("samples/fruit.csv", method="nefclass").system
        >>> list(fruit.class_scores([[150, 75, 12]])["fruit"])
        ['apple', 'lemon', 'mandarin']
        """
        return self._engine().predict_scores(table)

    def degrees(self, table: Any) -> dict[str, dict[str, NDArray[Any]]]:
        """For each input and each of its terms, the degree in each row.

        >>> tipper.degrees({"food": [8, 2], "service": [3, 9]})["food"]["delicious"].shape
        (2,)
        """
        return self._engine().degrees(table)

    def strengths(self, table: Any) -> NDArray[Any]:
        """How strongly each of `rules` fires, as rows × rules, without the rules' weights.

        >>> tipper.strengths({"food": [8, 2], "service": [3, 9]}).shape
        (2, 3)
        """
        return self._engine().strengths(table)

    def explain(self, values: Mapping[str, Any] | None = None, /, **named: Any) -> "Explanation":
        """Which rules fire for these inputs, and how they lead to the outputs.

        >>> "service is good" in str(tipper.explain(food=8, service=3))
        True
        """
        from fmltool.views.explanation import explain

        return explain(self._engine(), _merged({} if values is None else values, named))

    def plot(
        self,
        values: Mapping[str, Any] | None = None,
        *,
        surface: Sequence[str] = (),
        original: FuzzySystem | None = None,
        only: Sequence[str] = (),
        ax: "Axes | None" = None,
    ) -> "Figure":
        """Draw the terms; with `values`, one inference; with `surface`, outputs over inputs.

        `original` adds another system's terms as dashes, and `only` names the variables to draw.
        `ax` takes a picture of one panel: one variable's terms, or a surface of one output.

        >>> tipper.plot(surface=["food", "service"]).savefig("surface.svg")
        """
        from fmltool.views.plots import plot

        return plot(self, values, surface=surface, original=original, only=only, ax=ax)

    def describe(self, on: Any = None, *, target: str | None = None, format: str = "text") -> str:
        """What `fmltool show` prints, uncut, as "text", "markdown" or "latex".

        `on` is a table, as for `learn`. It adds each rule's support and each input's importance.

        >>> "support" in tipper.describe("samples/tipper.csv")
        True
        """
        from fmltool.views.description import describe

        return describe(self, on, target=target, format=format)

    def with_rules(self, rules: str | Iterable[str], *, replacing: str | int | None = None) -> Self:
        """A copy with more rules, as `build` takes them, or with these in the place of one.

        >>> len(tipper.with_rules("if food is delicious then tip is average with 0.5").rules)
        4
        """
        from fmltool import editing

        return editing.checked(self, editing.with_rules(self, rules, replacing))

    def without_rules(self, *rules: str | int | Rule | Iterable[str | int | Rule]) -> Self:
        """A copy without these rules, given by name or by the number that `show` prints.

        >>> len(tipper.without_rules("rule1", 3).rules)
        1
        """
        from fmltool import editing

        return editing.checked(self, editing.without_rules(self, rules))

    def with_term(self, variable: str, term: str, shape: Any, *, complement: bool = False) -> Self:
        """A copy in which a term has this shape, as `build` takes it. A new term is added.

        >>> tipper.with_term("food", "fair", (2, 5, 8)).by_name["food"].term("fair").shape(3.5)
        0.5
        """
        from fmltool import editing

        return editing.checked(self, editing.with_term(self, variable, term, shape, complement))

    def without_term(self, variable: str, term: str, *, prune: bool = False) -> Self:
        """A copy without a term. One that is in use is an error, unless `prune` removes its users.

        >>> len(tipper.without_term("tip", "cheap", prune=True).rules)
        2
        """
        from fmltool import editing

        return editing.checked(self, editing.without_parts(self, [(variable, term)], prune))

    def with_variables(self, *changed: "Variable | Declaration") -> Self:
        """A copy in which these variables replace their namesakes. The rules stay.

        A declaration such as `Input(...)` must have the terms that the rules name.

        >>> food = fmltool.Input("food", (0, 5), ["rancid", "delicious"])
        >>> tipper.with_variables(food).by_name["food"].domain
        (0.0, 5.0)
        """
        if all(isinstance(variable, Variable) for variable in changed):
            return super().with_variables(*cast(tuple[Variable, ...], changed))
        from fmltool import editing

        return editing.checked(self, editing.with_variables(self, changed))

    def with_new_variables(self, *added: "Variable | Declaration") -> Self:
        """A copy with more variables. TSK terms get a slope of 0 for a new input.

        >>> tipper.with_new_variables(fmltool.Input("wait", (0, 60), ["short", "long"])).input_names
        ('food', 'service', 'wait')
        """
        from fmltool import editing

        return editing.checked(self, editing.with_new_variables(self, added))

    def without_variables(self, *names: str, prune: bool = False) -> Self:
        """A copy without these variables. `prune` is as for `without_term`.

        >>> tipper.without_variables("food", prune=True).input_names
        ('service',)
        """
        from fmltool import editing

        return editing.checked(
            self, editing.without_parts(self, [(name, None) for name in names], prune)
        )

    def with_domain(self, variable: str, domain: Interval, *, stretch: bool = False) -> Self:
        """A copy in which a variable has this domain. With `stretch`, its terms follow.

        >>> round(tipper.with_domain("food", (0, 100), stretch=True)(food=80, service=3)["tip"], 2)
        13.01
        """
        from fmltool import editing

        return editing.checked(self, editing.with_domain(self, variable, domain, stretch))

    def with_methods(
        self,
        *,
        and_method: str | None = None,
        or_method: str | None = None,
        activation: str | None = None,
        accumulation: str | None = None,
        defuzzifier: str | None = None,
        combination: str | None = None,
        output: str | None = None,
    ) -> Self:
        """A copy with other methods: the first three for all rules, the others for the outputs.

        `output` names the only one to change.

        >>> tipper.with_methods(defuzzifier="MOM").by_name["tip"].defuzzifier == "MOM"
        True
        """
        from fmltool import editing

        return editing.checked(
            self,
            editing.with_methods(
                self,
                output,
                and_method=and_method,
                or_method=or_method,
                activation=activation,
                accumulation=accumulation,
                defuzzifier=defuzzifier,
                combination=combination,
            ),
        )

    def renamed(self, names: Mapping[str, str]) -> Self:
        """A copy with new names for variables, and for terms, which are given as VARIABLE.TERM.

        >>> print(tipper.renamed({"tip": "bonus", "service.good": "fine"}).rules[1])
        if service is fine then bonus is average
        """
        from fmltool import editing

        return editing.checked(self, editing.renamed(self, names))

    def parameters(self) -> NDArray[np.float64]:
        """Every tunable number: those of the terms, variable by variable, then the rules' weights.

        >>> tipper.with_parameters(tipper.parameters()) == tipper
        True
        """
        return np.array(self._parameters.start)

    def parameter_names(self) -> tuple[str, ...]:
        """A name for each of `parameters`: VARIABLE.TERM.PARAMETER or RULE.weight.

        >>> tipper.parameter_names()[-1]
        'rule3.weight'
        """
        return self._parameters.names

    def parameter_bounds(self) -> NDArray[np.float64]:
        """A row for each of `parameters`, with the lowest and the highest value worth trying.

        >>> tipper.parameter_bounds()[-1].tolist()
        [0.0, 1.0]
        """
        return self._parameters.bounds.copy()

    def with_parameters(self, vector: ArrayLike) -> Self:
        """A copy with these `parameters`. It is quick, since it reuses this system's program.

        Any finite vector gives a valid system: crossed corners are sorted, widths stay positive
        and weights stay between 0 and 1.

        >>> tipper.with_parameters(tipper.parameters() / 2).rules[0].weight
        0.5
        """
        first, _ = vars(self).get("_origin", (self, None))  # so that copies form no chain
        state, values = first._parameters.applied(vector)
        system = object.__new__(type(self))
        vars(system).update(state, _origin=(first, values))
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
        settings. Nothing is written unless it reads back with the same outputs. A name that ends
        in .html gives the rule viewer as one page.

        >>> tipper.save("copy.fml")
        []
        """
        from fmltool.formats import save

        options = {"dialect": dialect, "htsk": htsk, "layout": layout, "epsilon": epsilon}
        options |= {"precision": precision, "self_test": self_test}
        if Path(path).suffix.lower() != ".html":
            return save(self, path, strict=strict, sample_shapes=sample_shapes, **options)
        from fmltool.views.explorer import standalone_page

        if strict or sample_shapes or any(value is not None for value in options.values()):
            raise FormatError("the rule viewer takes no options", file=path)
        page, notes = standalone_page(self)
        with replacing(path) as stream:
            stream.write(page.encode())
        return list(notes)

    def viewer(self, height: int = 560) -> "InlineViewer":
        """The rule viewer, with its sliders, for a notebook to show. `height` is in pixels.

        >>> tipper.viewer(height=400).height
        400
        """
        from fmltool.views.explorer import InlineViewer, standalone_page

        return InlineViewer(standalone_page(self)[0], height)

    def _engine(self, outside: Outside | None = None) -> Engine:
        if outside not in self._engines:
            if outside is None and "_origin" in vars(self):  # it comes from `with_parameters`
                first, values = vars(self)["_origin"]
                self._engines[outside] = first._parameters.engine(self, first._engine(), values)
            else:
                self._engines[outside] = Engine(self, outside=outside, lazy=True)
        return self._engines[outside]

    @cached_property
    def _engines(self) -> dict[Outside | None, Engine]:
        return {}

    @cached_property
    def _parameters(self) -> "Parameters":
        from fmltool.engine.parameters import Parameters

        return Parameters(self)

    @cached_property
    def _call_row(self) -> RowCaller:
        return self._engine().row_caller()

    def __str__(self) -> str:
        from fmltool.views.description import as_text

        return as_text(self)

    def __repr__(self) -> str:
        inputs, outputs = listed(self.input_names, 6), listed(self.output_names, 6)
        return f"<System {self.name!r}: {inputs} -> {outputs}; {counted(len(self.rules), 'rule')}>"

    def _repr_html_(self) -> str:
        from fmltool.views.description import as_html

        return as_html(self)


def build(
    variables: Iterable["Declaration | Variable"],
    rules: str | Iterable[str],
    *,
    name: str = "system",
    and_method: str = "MIN",
    or_method: str = "MAX",
    activation: str = "MIN",
) -> System:
    """A system from its variables and its rules, one to a line or to an item.

    The variables of another system serve too. The three methods are FML's keywords, in any case.

    >>> heat = fmltool.Input("heat", (0, 40), ["cold", "hot"])
    >>> fan = fmltool.Output("fan", (0, 9), ["slow", "fast"])
    >>> system = build([heat, fan], "if heat is very hot then fan is fast with 0.8")
    >>> round(system(heat=30)["fan"], 2)
    5.41
    """
    from fmltool.building import built

    return System.of(built(variables, rules, name, and_method, or_method, activation))


def _merged(values: Mapping[str, Any], named: dict[str, Any]) -> dict[str, Any]:
    try:
        return {**values, **named}
    except TypeError:
        message = f"inputs are given by name, not as {type(values).__name__}"
        raise InputError(message, hint="use keywords or a mapping, or predict for arrays") from None
