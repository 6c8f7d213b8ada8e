"""The scalar formulas, and the records of the shapes that name them."""

import ast
import inspect
from dataclasses import fields
from itertools import product

import numpy as np
import pytest

from fmltool.engine import memberships
from fmltool.model import SHAPES, FuzzyVariable, Modifier, Role, SNorm, Term, TNorm, formulas
from fmltool.model.shapes import NEGLIGIBLE, Normal

FUNCTIONS = [
    node for node in ast.parse(inspect.getsource(formulas)).body if type(node) is ast.FunctionDef
]
SUBSET = (
    *(ast.Assign, ast.Return, ast.Name, ast.Load, ast.Store, ast.Constant, ast.Call, ast.IfExp),
    *(ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.UnaryOp, ast.USub),
    *(ast.Compare, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.BoolOp, ast.And, ast.Or),
)
LIBRARY = {"min": 2, "max": 2, "abs": 1, "exp": 1, "log": 1, "sqrt": 1}
each_shape = pytest.mark.parametrize("kind", SHAPES, ids=lambda kind: kind.__name__)


def example(kind):
    return kind(*[2.0 + 1.5 * place for place in range(len(kind.roles))])


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.name)
def test_a_formula_keeps_to_the_subset(function):
    names = [argument.arg for argument in function.args.args]
    plain = ", ".join(f"{name}: float" for name in names)
    assert (ast.unparse(function.args), ast.unparse(function.returns)) == (plain, "float")
    assert not function.decorator_list
    *assignments, last = function.body[bool(ast.get_docstring(function)) :]
    assert [type(each) for each in (*assignments, last)] == [ast.Assign] * len(assignments) + [
        ast.Return
    ]
    arities = LIBRARY | {each.name: len(each.args.args) for each in FUNCTIONS}
    known = {*names, *arities, *(each.targets[0].id for each in assignments)}
    for node in (node for statement in (*assignments, last) for node in ast.walk(statement)):
        assert isinstance(node, SUBSET), ast.unparse(node)
        if isinstance(node, ast.Call):
            assert len(node.args) == arities[node.func.id]
        elif isinstance(node, ast.Constant):
            assert type(node.value) in (int, float)
        elif isinstance(node, ast.Name) and node.id not in known:
            assert type(getattr(formulas, node.id)) is float


def test_every_keyword_has_a_formula():
    assert set(formulas.NORMS) == {*TNorm, *SNorm}
    assert set(formulas.HEDGES) == {*Modifier}


@pytest.mark.parametrize("norm", [*TNorm, *SNorm])
def test_a_norm_is_symmetric_and_has_its_neutral_element(norm):
    formula, degrees = formulas.NORMS[norm], (0.0, 1e-200, 0.3, 0.7, 1.0)
    for p, q in product(degrees, repeat=2):
        assert formula(p, q) == formula(q, p)
        assert formula(p, float(isinstance(norm, TNorm))) == pytest.approx(p, rel=1e-15, abs=0)


@each_shape
def test_the_engine_computes_the_formula(kind):
    shape, xs = example(kind), [-1e9, *np.linspace(-5, 15, 81).tolist(), 1e9]
    (degrees,) = memberships(FuzzyVariable("x", (Term("t", shape),), (0, 10)), xs)
    assert degrees == pytest.approx([kind.formula(x, *shape.parameters) for x in xs], abs=1e-14)


@each_shape
def test_the_outline_lies_on_the_curve(kind):
    shape = example(kind)
    handles = [
        1 / value if role == Role.RATE else value
        for value, role in zip(shape.parameters, kind.roles, strict=True)
    ]
    assert shape.outline()
    for weights, degree in shape.outline():
        x = float(np.dot(weights, handles))
        around = [kind.formula(x + step, *shape.parameters) for step in (-1e-9, 0, 1e-9)]
        assert min(abs(degree - each) for each in around) < 1.001 * NEGLIGIBLE


@pytest.mark.parametrize("kind", [kind for kind in SHAPES if kind.inverse])
@pytest.mark.parametrize("degree", [0.1, 0.5, 0.8])
def test_an_inverse_undoes_its_formula(kind, degree):
    parameters = example(kind).parameters
    x = kind.inverse(np.log(degree) if issubclass(kind, Normal) else degree, *parameters)
    assert kind.formula(x, *parameters) == pytest.approx(degree)


@each_shape
def test_a_record_names_each_parameter_once(kind):
    names = [field.name for field in fields(kind)]
    assert list(inspect.signature(kind.formula).parameters) == ["x", *names]
    for spelling in filter(None, (kind.fis, kind.fcl, kind.fll)):
        assert sorted(spelling.places) in ([], list(range(len(names))))
