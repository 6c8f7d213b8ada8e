"""`Function` terms. FML has no formulas, but a linear one is a first-order TSK term."""

import ast
import re
from collections.abc import Sequence

import numpy as np

from fmltool.common.arrays import Floats

_OPERAND = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|\w+")


def linear_coefficients(formula: str, inputs: Sequence[str]) -> tuple[float, ...] | None:
    """A slope for each input, then the constant; or None if the formula is not linear in them."""
    places = {name: place for place, name in enumerate(inputs)}
    words = _OPERAND.findall(formula)

    def value(node: ast.expr) -> Floats:
        match node:
            case ast.Constant(int(index)):
                word, result = words[index], np.zeros(len(inputs) + 1)
                result[places.get(word, -1)] = 1 if word in places else float(word)
                return result
            case ast.UnaryOp(ast.UAdd() | ast.USub() as sign, operand):
                return value(operand) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp(left, operator, right):
                return _combined(value(left), operator, value(right))
        raise ValueError(formula)

    # Python's parser sees each operand as its index, since a name may be one of its keywords.
    indexes = iter(range(len(words)))
    text = _OPERAND.sub(lambda _: f" {next(indexes)} ", formula)
    try:
        with np.errstate(all="ignore"):
            found = value(ast.parse(" ".join(text.split()), mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    return tuple((found + 0.0).tolist()) if np.isfinite(found).all() else None


def _combined(a: Floats, operator: ast.operator, b: Floats) -> Floats:
    match operator, bool(a[:-1].any()), bool(b[:-1].any()):
        case ast.Add(), _, _:
            return a + b
        case ast.Sub(), _, _:
            return a - b
        case ast.Mult(), _, False:
            return a * float(b[-1])
        case ast.Mult(), False, _:
            return b * float(a[-1])
        case ast.Div(), _, False:
            return a / float(b[-1])
    raise ValueError(operator)
