"""Printing a program as Structured Text (IEC 61131-3): functions, and a block that calls them."""

import ast
from collections.abc import Sequence
from typing import ClassVar

from fmltool.formats.codegen.printer import CompiledPrinter, indented
from fmltool.formats.codegen.program import (
    FLAGS,
    INTEGERS,
    LoweredProgram,
    Port,
    names_in,
    type_of,
    variables_of,
)

# The names of the program's variables that are keywords or standard functions in this language.
_RESERVED = frozenset({"left", "right"})


class StructuredTextPrinter(CompiledPrinter):
    title = "Structured Text (IEC 61131-3)"
    precisions = ("single", "double")
    words: ClassVar = {
        **{word: word.upper() for word in ("and", "or", "min", "max", "abs", "exp", "sqrt")},
        "not": "NOT ",
        "==": "=",
        "!=": "<>",
        "log": "LN",
    }
    blocks: ClassVar = {
        "if": "IF {} THEN",
        "elif": "ELSIF {} THEN",
        "else": "ELSE",
        "end if": "END_IF;",
        "end function": "END_FUNCTION",
        "assign": "{} := {};",
        "break": "EXIT;",
        "choice": "SEL({0}, {2}, {1})",
        "comment": "(* {} *)",
    }
    head_marks, brackets = ("(*", " ", "*)"), ""

    def __init__(self, program: LoweredProgram, name: str) -> None:
        super().__init__(program, name)
        self._real = "REAL" if program.precision == "single" else "LREAL"
        self._pins = {id(port): program.name(port.name, "in") for port in program.inputs}
        self._pins |= {id(port): program.name(port.name, "out") for port in program.outputs}
        self._arrays: dict[str, str] = {}
        self._function = self.functions[0]  # the one that is being printed

    def entries(self) -> list[str]:
        self.program.define("""
            def not_a_number(zero: float) -> float:
                "The language has no literal for it."
                return zero / zero""")
        needed = any("nan" in names_in(each) for each in self.program.reachable(["infer"]))
        return ["not_a_number"] * needed + super().entries()

    def place(self, index: int, port: Port) -> str:
        return f"[{index}] {self._pins[id(port)]}, for {port.name}"

    def usage(self) -> list[str]:
        given = ", ".join(f"{self._pins[id(port)]} := ..." for port in self.program.inputs[:3])
        more = ", ..." * (len(self.program.inputs) > 3)
        return [
            f"  VAR fuzzy : {self.name}_block; END_VAR",
            f"  fuzzy({given}{more});",
            "Then read the outputs, and fuzzy.flags. The block keeps no state.",
            *["The named constants are outputs of the block."] * bool(self.program.constants),
            f"The function {self.name}_evaluate(inputs, outputs) does the same on arrays.",
            *self.scores_usage(),
        ]

    def body(self) -> list[list[str]]:
        program, real = self.program, self._real
        inputs = [self._pins[id(port)] for port in program.inputs]
        outputs = [self._pins[id(port)] for port in program.outputs]
        results = [*(f"{pin} : {real};" for pin in outputs), "flags : DINT;"]
        sizes = {"inputs": len(inputs), "outputs": len(outputs)}
        block = [
            f"FUNCTION_BLOCK {self.name}_block",
            *_section("VAR_INPUT", [f"{pin} : {real};" for pin in inputs]),
            *_section("VAR_OUTPUT", results + self._constants(program.constants)),
            *_section("VAR", [self._declared(name, "", size) for name, size in sizes.items()]),
            *indented(f"inputs[{k}] := {pin};" for k, pin in enumerate(inputs)),
            f"    flags := {self.name}_evaluate(inputs, outputs);",
            *indented(f"{pin} := outputs[{k}];" for k, pin in enumerate(outputs)),
            "END_FUNCTION_BLOCK",
        ]
        functions = [*map(self.function, self.functions)]
        types = indented(f"{name} : {array};" for name, array in self._arrays.items())
        return [["TYPE", *types, "END_TYPE"], *functions, block]

    def _constants(self, values: dict[str, float]) -> list[str]:
        return [
            f"{self.reference(name)} : {'DINT' if name in FLAGS else self._real} := {literal};"
            for name, literal in zip(values, map(self.literal, values.values()), strict=True)
        ]

    def _type(self, kind: str, *sizes: int) -> str:
        scalar = "DINT" if kind in (*INTEGERS, "int", "Indexes") else self._real
        ranges = ", ".join(f"0..{size - 1}" for size in sizes if size)
        return f"ARRAY[{ranges}] OF {scalar}" if ranges else scalar

    def _declared(self, name: str, kind: str, size: int) -> str:
        named = self._type(kind)
        if size:  # an array can be passed to a function only if its type has a name
            named = f"{self.name}_{size}_{named}S"
            self._arrays[named] = self._type(kind, size)
        return f"{self.reference(name)} : {named};"

    def heading(self, function: ast.FunctionDef) -> list[str]:
        self._function, used = function, names_in(function)
        named = FLAGS | self.program.constants
        constants = self._constants({name: named[name] for name in used if name in named})
        for name, table in self.tables.items():
            if name in used:
                declared = f"{self.global_name(name)} : {self._type(table.kind, *table.shape)} := ["
                constants += [*self.comment(table.comment), declared, *self.rows(table, ""), "];"]
        scalars, arrays = list[str](), list[str]()
        for each in function.args.args:
            kind, size = type_of(each.annotation)
            (arrays if size else scalars).append(self._declared(each.arg, kind, size))
        variables = [self._declared(name, *kind) for name, kind in variables_of(function).items()]
        returned = self._type(*type_of(function.returns))
        return [
            f"FUNCTION {self.global_name(function.name)} : {returned}",
            *_section("VAR_INPUT", scalars if scalars or arrays else ["ignored : BOOL;"]),
            *_section("VAR_IN_OUT", arrays),
            *_section("VAR", variables),
            *_section("VAR CONSTANT", constants),
        ]

    def statement(self, node: ast.stmt) -> list[str]:
        match node:
            case ast.Return(ast.expr() as value):
                result = ast.Name(self.global_name(self._function.name))
                early = node is not self._function.body[-1]
                return self.statement(ast.Assign([result], value)) + ["RETURN;"] * early
            case ast.AnnAssign(target, _, ast.expr() as value):
                return self.statement(ast.Assign([target], value))
            case ast.Assign(targets, ast.IfExp(test, yes, no)):
                # SEL would also compute the branch that is not taken, which may divide by 0.
                choice = ast.If(test, [ast.Assign(targets, yes)], [ast.Assign(targets, no)])
                return super().statement(choice)
            case ast.AugAssign(target, operator, value):
                return super().statement(ast.Assign([target], ast.BinOp(target, operator, value)))
        return super().statement(node)

    def loop(self, counter: str, start: ast.expr, end: ast.expr, body: list[str]) -> list[str]:
        """Some compilers skip a FOR loop of one round, so WHILE serves where that can happen."""
        first, limit = self.expression(start), self.expression(end)
        if first.isdigit() and limit.isdigit() and int(limit) > int(first) + 1:
            return [f"FOR {counter} := {first} TO {int(limit) - 1} DO", *body, "END_FOR;"]
        start_loop = [f"{counter} := {first};", f"WHILE {counter} < {limit} DO"]
        return [*start_loop, *body, f"    {counter} := {counter} + 1;", "END_WHILE;"]

    def literal(self, value: float) -> str:
        digits, _, exponent = super().literal(value).partition("e")
        return f"{digits}{'.0' * ('.' not in digits)}E{exponent}" if exponent else digits

    def reference(self, name: str) -> str:
        if name == "nan":
            return f"{self.global_name('not_a_number')}(0.0)"
        return f"the_{name}" if name in _RESERVED else super().reference(name)

    def call(self, name: str, arguments: Sequence[ast.expr]) -> str:
        if name == "real":
            return f"DINT_TO_{self._real}({self.expression(arguments[0])})"
        return super().call(name, arguments)

    def element(self, name: str, indexes: Sequence[str]) -> str:
        return f"{self.reference(name)}[{', '.join(indexes)}]"


def _section(keyword: str, lines: list[str]) -> list[str]:
    return indented([keyword, *indented(lines), "END_VAR"]) if lines else []
