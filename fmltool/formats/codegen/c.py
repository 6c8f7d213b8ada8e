"""Printing a program as one C99 header, which is also C++ and an Arduino include."""

import ast
from collections import defaultdict
from collections.abc import Sequence
from typing import ClassVar

from fmltool.formats.codegen.printer import TIGHTEST, CompiledPrinter, indented
from fmltool.formats.codegen.program import (
    FLAGS,
    INTEGERS,
    ONE,
    ConstantTable,
    LoweredProgram,
    names_in,
    type_of,
)

_FLASH_READERS = {"float": "float", "8": "byte", "16": "word", "32": "dword"}


class CPrinter(CompiledPrinter):
    title = "C99"
    precisions = ("single", "double", "fixed")
    words: ClassVar = {"and": "&&", "or": "||", "not": "!", "nan": "NAN"}
    head_marks, brackets = ("/*", " *", " */"), "{}"

    def __init__(self, program: LoweredProgram, name: str) -> None:
        super().__init__(program, name)
        self.ranks = program.precision == "single"
        ranged = (node for f in self.functions for node in ast.walk(f) if isinstance(node, ast.For))
        limits = [n.value for f in ranged for n in ast.walk(f.iter) if isinstance(n, ast.Constant)]
        sizes = [size for table in self.tables.values() for size in table.shape]
        sizes += [size for f in self.functions for _, size in self.locals(f).values()]
        self._index = "int_fast8_t" if max([0, *limits, *sizes]) < 127 else "int"  # type: ignore[type-var, operator]

    def loop(self, counter: str, start: ast.expr, end: ast.expr, body: list[str]) -> list[str]:
        first, limit = f"{counter} = {self.expression(start)}", self.expression(end, 3)
        if isinstance(end, ast.Subscript):  # a compiler would read the flash again in each round
            first, limit = f"{first}, {counter}_end = {limit}", f"{counter}_end"
        return [f"for ({self._index} {first}; {counter} < {limit}; {counter}++) {{", *body, "}"]

    def usage(self) -> list[str]:
        name = self.name
        ends = f"The macros that end in _MIN and _MAX give what {-ONE} and {ONE} stand for."
        return [
            f"  {name}_real inputs[{name}_INPUTS] = {{...}}, outputs[{name}_OUTPUTS];",
            f"  int flags = {name}_evaluate(inputs, outputs);",
            *[ends] * self.program.fixed,
            *self.scores_usage(),
            "It keeps no state, and needs no heap. On an AVR, its tables stay in flash.",
        ]

    def body(self) -> list[list[str]]:
        program, name = self.program, self.name
        real = {"single": "float", "double": "double", "fixed": "int16_t"}[program.precision]
        includes = ["#include <stdint.h>", *["#include <math.h>"] * (not program.fixed)]
        if program.precision == "double":
            error = '#error "double is too short here: generate this file in single precision"'
            includes += ["#include <float.h>", "#if DBL_MANT_DIG < 53", error, "#endif"]
        sizes = len(program.inputs), len(program.outputs), len(program.details)
        counts = zip(("INPUTS", "OUTPUTS", "SCORES"), sizes, strict=True)
        macros: dict[str, object] = {key: size for key, size in counts if size}
        macros |= FLAGS
        macros |= {key: self.literal(value) for key, value in program.constants.items()}
        for port in (*program.inputs, *program.outputs):
            if port.span and program.fixed:
                for end, x in zip(("MIN", "MAX"), port.span, strict=True):
                    macros[program.name(port.name, end)] = float(x)
        values = (f"({x})" if "-" in str(x) else x for x in macros.values())
        return [
            [f"#ifndef FMLTOOL_{name}_H", f"#define FMLTOOL_{name}_H"],
            includes,
            [f"typedef {real} {name}_real;"],
            [f"#define {name}_{key} {x}" for key, x in zip(macros, values, strict=True)],
            self._flash(),
            *(self._table(*each) for each in self.tables.items()),
            self._primitives(),
            *map(self.function, self.functions),
            ["#endif"],
        ]

    def _primitives(self) -> list[str]:
        name, real = self.name, f"{self.name}_real"
        used = self.used if self.ranks else {word.removesuffix("imum") for word in self.used}
        lines = [
            "#ifdef __AVR__",
            "/* Degrees are not negative, so their bits compare as they do, and much faster. */",
            f"static inline int32_t {name}_rank({real} degree) {{",
            "    union { float real; int32_t bits; } same = {degree};",
            "    return same.bits;",
            "}",
            "#else",
            f"#define {name}_rank(degree) (degree)",
            "#endif",
        ] * (self.ranks and bool(used & {"rank", "minimum", "maximum"}))
        lines += [
            f"static inline uint32_t {name}_widened(uint16_t a, uint16_t b) {{",
            "#ifdef __AVR__",
            '    __asm__("" : "+r"(a), "+r"(b)); /* or else it multiplies all 32 bits */',
            "#endif",
            "    return (uint32_t)a * b;",
            "}",
        ] * ("widened" in used)
        for word in ("min", "max", "minimum", "maximum"):
            a, b = (x if len(word) == 3 else f"{name}_rank({x})" for x in "ab")
            header = f"static inline {real} {name}_{word}({real} a, {real} b) {{"
            choice = f"    return {a} {'<' if word.startswith('min') else '>'} {b} ? a : b;"
            lines += [header, choice, "}"] * (word in used)
        return lines

    def _flash(self) -> list[str]:
        kinds = sorted({table.kind for table in self.tables.values()})
        readers = {}
        for kind in kinds:
            read = f"pgm_read_{_FLASH_READERS[kind.lstrip('uint')]}(&(x))"
            readers[f"#define {self._reader(kind)}(x)"] = f"(({self._type(kind)}){read})"
        return [
            "#ifdef __AVR__",
            "#include <avr/pgmspace.h>",
            f"#define {self.name}_FLASH PROGMEM",
            *(f"{macro} {read}" for macro, read in readers.items()),
            "#else",
            f"#define {self.name}_FLASH",
            *(f"{macro} (x)" for macro in readers),
            "#endif",
        ] * bool(kinds)

    def _reader(self, kind: str) -> str:
        return f"{self.name}_{kind.upper()}"

    def _type(self, kind: str) -> str:
        if kind in ("int", "Indexes"):
            return self._index
        return f"{kind}_t" if kind in INTEGERS else f"{self.name}_real"

    def _table(self, name: str, table: ConstantTable) -> list[str]:
        sizes = "".join(f"[{size}]" for size in table.shape)
        declared = f"static const {self._type(table.kind)} {self.global_name(name)}{sizes}"
        start = f"{declared} {self.name}_FLASH = {{"
        return [*self.comment(table.comment), start, *self.rows(table), "};"]

    def heading(self, function: ast.FunctionDef) -> list[str]:
        parameters, by_type = [], defaultdict(list)
        for each in function.args.args:
            kind, size = type_of(each.annotation)
            declared = f"{self._type(kind)} {each.arg}{'[]' * bool(size)}"
            parameters.append("const " * (kind == "Given") + declared)
        for name, (kind, size) in self.locals(function).items():
            by_type[self._type(kind)].append(f"{name}[{size}] = {{0}}" if size else name)
        declarations = [f"{kind} {', '.join(names)};" for kind, names in by_type.items()]
        if function.name == "infer" and "inputs" not in names_in(function):
            declarations.append("(void)inputs;")
        kind, _ = type_of(function.returns)
        returned = kind if kind == "int" else self._type(kind)
        signature = f"{self.global_name(function.name)}({', '.join(parameters) or 'void'})"
        return [f"static inline {returned} {signature} {{", *indented(declarations)]

    def literal(self, value: float) -> str:
        is_single = isinstance(value, float) and self.program.precision == "single"
        return super().literal(value) + "f" * is_single

    def reference(self, name: str) -> str:
        return f"({-ONE} - 1)" if name == "nan" and self.program.fixed else super().reference(name)

    def call(self, name: str, arguments: Sequence[ast.expr]) -> str:
        if name == "real" or name in INTEGERS:
            return f"({self._type(name)}){self.expression(arguments[0], TIGHTEST)}"
        if name in ("abs", "exp", "log", "sqrt"):
            suffix = "f" * (self.program.precision == "single")
            return f"{name.replace('abs', 'fabs')}{suffix}({self.expression(arguments[0])})"
        return super().call(name, arguments)

    def element(self, name: str, indexes: Sequence[str]) -> str:
        element = super().element(name, indexes)
        table = self.tables.get(name)
        return f"{self._reader(table.kind)}({element})" if table else element
