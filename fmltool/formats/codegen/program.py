"""The language-neutral program that a system is lowered to, and running it without a compiler.

A program is constant tables and functions. The functions are in the subset of Python that
`model.formulas` keeps to, with `if`, `for … in range(…)`, `break` and arrays, as in `x: float[3]`,
which start at 0. A variable is real unless it is annotated or counts a loop, and a string on its
own is a comment (or, if it is empty, a blank line). `minimum`, `maximum` and `rank` take only
degrees, which may be compared as integers.
"""

import ast
import inspect
import math
import operator
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from textwrap import dedent, indent
from typing import Any, Literal, NamedTuple, NoReturn

import numpy as np

from fmltool.common.text import UniqueNames
from fmltool.engine import Flag
from fmltool.errors import ConversionError
from fmltool.model import Encoding, Interval, formulas

Precision = Literal["single", "double", "fixed"]

ONE = 32767
"""In fixed point: the degree 1, and the right end of a domain. The left end is −ONE."""
FLAGS = {
    "OUTSIDE": int(Flag.OUTSIDE),
    "BLANK": int(Flag.BLANK),
    "NO_RULE_FIRES": int(Flag.NO_RULE_FIRES),
}
INTEGERS = {
    "int8": range(-(2**7), 2**7),
    "int16": range(-(2**15), 2**15),
    "uint16": range(2**16),
    "int32": range(-(2**31), 2**31),
    "uint32": range(2**32),
}
# The functions whose names a variable and a label could spell.
_OWN_NAMES = ["self_test", "is_blank", "between_feet", "term_degree", "log_of", "not_a_number"]
_OWN_NAMES += [f"log_{norm.__name__}" for norm in formulas.NORMS.values()]

# An offset is a position counted from the left end of its domain, so it runs from 0 to 2 ONE.
_FIXED_POINT = """
def fraction(a: uint16, b: uint16) -> uint16:
    "a * b / 65536"
    return uint16(widened(a, b) >> 16)
def stretched(a: int32, b: uint16) -> uint16:
    "The same for a greater a, where the result fits."
    return uint16(uint16(a >> 16) * b + fraction(uint16(a), b))
def scaled(a: int32, b: uint16) -> int32:
    "The same for any a."
    return int32(int16(a >> 16)) * b + fraction(uint16(a), b)
def times(p: float, q: float) -> float:
    "The product of two degrees, rounded up so that small ones survive."
    return int16((widened(uint16(p), uint16(uint16(q) * 2)) + 65535) >> 16)
def added(p: float, q: float) -> float:
    return p + q if p < 32767 - q else 32767
def within(offset: int32) -> uint16:
    return uint16(0 if offset < 0 else 65534 if offset > 65534 else offset)
def centroid(moment: int32, mass: int32) -> float:
    "The position at the offset 32768 * moment / mass, by long division."
    if (moment >> 1) >= mass:
        return 32767
    rest: uint32 = uint32(0 if moment < 0 else moment)
    offset: uint16 = 0
    for k in range(16):
        offset = uint16(offset * 2)
        if rest >= uint32(mass):
            rest -= uint32(mass)
            offset += 1
        rest *= 2
    return int16(int32(within(offset)) - 32767)
"""


def refuse(what: str, hint: str | None = None) -> NoReturn:
    raise ConversionError(f"no code can be generated for {what}", hint=hint)


def refuse_fixed(what: str) -> NoReturn:
    refuse(f"{what} in fixed point", "use single precision")


def identifier(text: str, *, leading: bool = True) -> str:
    """ASCII letters and digits between single underscores, as all the languages allow."""
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    name = "_".join(re.findall("[A-Za-z0-9]+", plain)) or "x"
    return f"x{name}" if leading and name[0].isdigit() else name


def block(*parts: str) -> str:
    return "\n".join(filter(None, (dedent(part).strip("\n").rstrip() for part in parts)))


def nested(header: str, *body: str) -> str:
    """The body, under the last line of the header."""
    header = block(header)
    last = header.splitlines()[-1]
    return f"{header}\n{indent(block(*body), ' ' * (len(last) - len(last.lstrip()) + 4))}"


class ConstantTable(NamedTuple):
    """Numbers, or rows of them. `kind` is float or one of `INTEGERS`."""

    rows: Sequence[Any]
    kind: str
    comment: str
    row_names: Sequence[str]

    @property
    def shape(self) -> tuple[int, ...]:
        return np.shape(self.rows)


@dataclass
class Port:
    """An input or output, as a caller sees it."""

    name: str
    span: Interval | None
    unit: str = ""
    labels: dict[str, float] = field(default_factory=dict)
    encoding: Encoding | None = None
    needed: bool = True
    default: float = 0.0
    method: str = "no rule concludes on it"  # how an output is computed
    sampled: bool = False
    has_area: bool = False  # then sampling can stand in for a closed form


class LoweredProgram:
    """`infer(inputs, outputs)` returns the flags. With `details`, it fills a third array too."""

    def __init__(self, precision: Precision) -> None:
        self.precision, self.fixed = precision, precision == "fixed"
        self.inputs: list[Port] = []
        self.outputs: list[Port] = []
        self.details: list[tuple[str, str, str]] = []  # kind, variable and label or term
        self.constants: dict[str, float] = {}
        self.labels: dict[tuple[str, str], str] = {}  # the constant for a variable's label
        self.tables: dict[str, ConstantTable] = {}
        self.functions: dict[str, ast.FunctionDef] = {}
        self._names = UniqueNames([*vars(formulas), *FLAGS, *_OWN_NAMES], key=str.lower)
        self.undefined = "{0} == nan" if self.fixed else "{0} != {0}"
        self.one, self.zero = self.degree(1), self.degree(0)
        if self.fixed:
            self.define(_FIXED_POINT)

    def name(self, owner: str, *words: str) -> str:
        """A new name. Its fixed last or middle word keeps it apart from every keyword."""
        parts = [identifier(owner), *(identifier(word, leading=False) for word in words)]
        return self._names.claim("_".join(part[:40].rstrip("_") for part in parts))

    def degree(self, value: float) -> float:
        return round(value * ONE) if self.fixed else float(value)

    def position(self, span: Interval | None, x: float) -> float:
        """A variable's value as the program holds it. In fixed point it stays within the span."""
        if not self.fixed or span is None:
            return float(x)
        return round(formulas.clamp((x - span[0]) / (span[1] - span[0]), 0, 1) * 2 * ONE) - ONE

    def number(self, value: float) -> float:
        """An amount that is already in the program's units."""
        return round(value) if self.fixed else float(value)

    def table(
        self, owner: str, word: str, rows: Sequence[Any], comment: str, names: Iterable[str] = ()
    ) -> str:
        values = np.array(rows)
        kind = "float"
        if values.dtype.kind != "f":
            low, high = int(values.min()), int(values.max())
            fitting = (kind for kind, held in INTEGERS.items() if low in held and high in held)
            if (kind := next(fitting, "uint32")) == "uint32":
                refuse_fixed(f"the numbers of {owner!r}")
        name = self.name(owner, word)
        self.tables[name] = ConstantTable(values.tolist(), kind, comment, list(names))
        return name

    def call(self, formula: formulas.Formula, *arguments: object) -> str:
        """A call of one of `model.formulas`. The simplest are written out."""
        name = formula.__name__
        simplest = {
            "minimum": "minimum({}, {})",
            "maximum": "maximum({}, {})",
            "product": "times({}, {})",
            "unbounded_sum": "added({}, {})",
            "complement": f"({self.one} - ({{}}))",
        }
        if name in simplest:
            return simplest[name].format(*arguments)
        self._include(name)
        return f"{name}({', '.join(map(str, arguments))})"

    def _include(self, name: str) -> None:
        if name not in self.functions and inspect.isfunction(formula := vars(formulas).get(name)):
            function = _Formula(self.fixed, name).visit(ast.parse(inspect.getsource(formula)))
            for used in names_in(function):
                self._include(used)
            self.define(ast.unparse(function))

    def define(self, source: str) -> None:
        module = ast.parse(dedent(source))
        for function in (module if self.fixed else _FloatingPoint().visit(module)).body:
            assert isinstance(function, ast.FunctionDef)
            _drop_unread(function)
            self.functions[function.name] = function

    def reachable(self, roots: Iterable[str]) -> list[ast.FunctionDef]:
        """These functions and all that they call, each after those that it calls."""
        found: dict[str, ast.FunctionDef] = {}

        def visit(name: str) -> None:
            if name in self.functions and name not in found:
                for used in names_in(self.functions[name]):
                    visit(used)
                found[name] = self.functions[name]

        for root in roots:
            visit(root)
        return list(found.values())

    def runner(self) -> Callable[[Sequence[float]], list[float]]:
        """From inputs to outputs and details, in the arithmetic of the target.

        In fixed point, a number that does not fit its variable raises an OverflowError.
        """
        real: Any = {"single": single, "double": float, "fixed": int}[self.precision]
        scope: dict[str, Any] = {"nan": -ONE - 1 if self.fixed else math.nan, **FLAGS}
        for name, held in INTEGERS.items():
            scope[name] = lambda x, low=held.start, end=held.stop: (x - low) % (end - low) + low
        scope |= {name: real(value) for name, value in self.constants.items()} | {"real": real}
        scope |= {"minimum": min, "maximum": max, "rank": operator.pos, "widened": operator.mul}
        for function in (math.exp, math.log, math.sqrt):
            scope[function.__name__] = lambda x, function=function: real(function(x))
        for name, table in self.tables.items():
            convert = np.frompyfunc(real if table.kind == "float" else int, 1, 1)
            scope[name] = convert(np.array(table.rows, object)).tolist()
        for definition in self.reachable(["infer"]):
            copy = ast.parse(ast.unparse(definition))
            emulated = _Emulation(self.fixed, definition, scope).visit(copy)
            exec(compile(ast.fix_missing_locations(emulated), "<generated>", "exec"), scope)

        def run(inputs: Sequence[float]) -> list[float]:
            results = [[0.0] * len(each) for each in (self.outputs, self.details) if each]
            scope["infer"]([*map(real, inputs)], *results)
            return [float(value) for each in results for value in each]

        return run


def single(value: float) -> np.float32:
    """The nearest finite number in single precision."""
    return np.float32(min(max(value, -3.4028234e38), 3.4028234e38))


def names_in(node: ast.AST) -> list[str]:
    return list(dict.fromkeys(each.id for each in ast.walk(node) if isinstance(each, ast.Name)))


def type_of(annotation: ast.expr | None) -> tuple[str, int]:
    """A type's name, and an array's size or 0. A parameter may be Given, Filled or Indexes."""
    kind, _, size = ast.unparse(annotation or ast.Name("float")).rstrip("]").partition("[")
    return kind, int(size or 0)


def variables_of(function: ast.FunctionDef) -> dict[str, tuple[str, int]]:
    """The type of each local variable, and its size if it is an array, in order of appearance."""
    found: dict[str, tuple[str, int]] = {}
    statements = (node for node in ast.walk(function) if isinstance(node, ast.stmt))
    for node in sorted(statements, key=lambda node: node.lineno):
        match node:
            case ast.For(target=ast.Name(name)):
                found[name] = "int", 0
            case ast.AnnAssign(ast.Name(name), annotation):
                found[name] = type_of(annotation)
            case ast.Assign([ast.Name(name)]):
                found.setdefault(name, ("float", 0))
    given = {argument.arg for argument in function.args.args}
    return {name: kind for name, kind in found.items() if name not in given}


def _target(node: ast.AST) -> str | None:
    """The variable that a statement sets, unless that is an element of an array."""
    target = node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", None)
    return target.id if isinstance(target, ast.Name) and not isinstance(node, ast.For) else None


def _drop_unread(function: ast.FunctionDef) -> None:
    """Remove assignments to variables that nothing else reads, which compilers warn of."""

    def read(node: ast.AST) -> set[str]:
        names = {node.id} if isinstance(node, ast.Name) else set()
        return names.union(*map(read, ast.iter_child_nodes(node))) - {_target(node)}

    def prune(body: list[ast.stmt], unread: set[str]) -> list[ast.stmt]:
        for node in body:
            if isinstance(node, ast.If | ast.For):
                node.body, node.orelse = prune(node.body, unread), prune(node.orelse, unread)
        full = [n for n in body if not isinstance(n, ast.If | ast.For) or n.body or n.orelse]
        return [node for node in full if _target(node) not in unread]

    while unread := variables_of(function).keys() - read(function):
        function.body = prune(function.body, unread)


class _Formula(ast.NodeTransformer):
    """Makes a formula's numbers real. In fixed point, it must be plain arithmetic on degrees."""

    def __init__(self, fixed: bool, name: str) -> None:
        self._fixed, self._title = fixed, f"the formula {name!r}"

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.body = node.body[bool(ast.get_docstring(node)) :]
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if self._fixed and node.id in ("exp", "log", "sqrt"):
            refuse_fixed(self._title)
        value = getattr(formulas, node.id, None)
        return self.visit_Constant(ast.Constant(value)) if isinstance(value, float) else node

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        assert isinstance(node.value, int | float)
        if self._fixed and node.value not in (0, 1):
            refuse_fixed(self._title)
        return ast.Constant(int(node.value) * ONE if self._fixed else float(node.value))

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        if not self._fixed or isinstance(node.op, ast.Sub):
            return node
        if isinstance(node.op, ast.Div):
            refuse_fixed(self._title)
        name = "times" if isinstance(node.op, ast.Mult) else "added"
        return ast.Call(ast.Name(name), [node.left, node.right], [])


class _FloatingPoint(ast.NodeTransformer):
    """In floating point, the operations of fixed point are plain arithmetic, on one type."""

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        match ast.unparse(node.func), node.args:
            case "times" | "scaled" | "stretched", [left, right]:
                return ast.BinOp(left, ast.Mult(), right)
            case "added", [left, right]:
                return ast.BinOp(left, ast.Add(), right)
            case "centroid", [left, right]:
                return ast.BinOp(left, ast.Div(), right)
            case "float" | "within", [value]:
                return value
        return node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Name("float") if node.id in INTEGERS else node


class _Emulation(ast.NodeTransformer):
    """Gives each literal the target's type and, in fixed point, checks each assignment."""

    def __init__(self, fixed: bool, function: ast.FunctionDef, scope: dict[str, Any]) -> None:
        self._fixed, self._scope, self._variables = fixed, scope, variables_of(function)

    def visit_arg(self, node: ast.arg) -> ast.arg:
        return ast.arg(node.arg)

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        if not isinstance(node.value, float):
            return node
        self._scope[f"_{node.value}"] = self._scope["real"](node.value)
        return ast.Name(f"_{node.value}", ast.Load())

    def _checked(self, node: ast.Assign | ast.AnnAssign | ast.AugAssign) -> list[ast.stmt]:
        self.generic_visit(node)
        name = _target(node) or ""
        kind, size = self._variables.get(name, ("", 0))
        if size:
            return ast.parse(f"{name} = [0] * {size}").body
        held = INTEGERS.get(kind, INTEGERS["int16"])
        check = f"if not {held.start} <= {name} < {held.stop}: raise OverflowError"
        return [node, *ast.parse(check).body] if kind and self._fixed else [node]

    visit_Assign = visit_AnnAssign = visit_AugAssign = _checked  # noqa: N815
