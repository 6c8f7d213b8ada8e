"""Printing a program as a JavaScript module or as Python, whose callers use names and labels."""

import ast
import json
from collections.abc import Sequence
from typing import Any, ClassVar

from fmltool.formats.codegen.printer import TIGHTEST, Printer, indented
from fmltool.formats.codegen.program import FLAGS, Port
from fmltool.model import Part


def _marked(port: Port) -> str | None:
    return port.encoding.column if port.encoding and port.encoding.part == Part.ENTRY else None


def _signature(function: ast.FunctionDef) -> str:
    return f"{function.name}({', '.join(each.arg for each in function.args.args)})"


class _ScriptPrinter(Printer):
    """Both begin with `INPUTS` and `OUTPUTS`, which their few lines of interface read."""

    constant: ClassVar[str]
    interface: ClassVar[str]
    detail: ClassVar[str]

    def global_name(self, name: str) -> str:
        return name

    def place(self, index: int, port: Port) -> str:
        return port.name

    def label(self, port: Port, label: str) -> str:
        return label

    def usage(self) -> list[str]:
        kinds = {kind for kind, _, _ in self.program.details}
        return [
            "evaluate(inputs) gives the outputs by name, from the inputs by name.",
            "flags(inputs) says what is unusual about them.",
            *(f"{kind}(inputs) gives the {kind}, by variable and name." for kind in sorted(kinds)),
        ]

    def data(self, value: Any) -> str:
        raise NotImplementedError

    def body(self) -> list[list[str]]:
        program = self.program
        inputs = [[p.name, p.needed, [*p.labels], _marked(p)] for p in program.inputs]
        outputs = [[p.name, [*map(list, p.labels.items())]] for p in program.outputs]
        lists: dict[str, tuple[Sequence[object], str]] = {
            "INPUTS": (inputs, "Name, whether it is used, labels, and whose blanks it marks"),
            "OUTPUTS": (outputs, "Name, and each class with its number"),
            "DETAILS": ([*map(list, program.details)], "What a third array of infer holds"),
        }
        constants = FLAGS | {k: x for k, x in program.constants.items() if k in self.used}
        parts = [[self.constant.format(name, self.literal(x)) for name, x in constants.items()]]
        for name, (rows, comment) in lists.items():
            parts.append(self._list(name, comment, indented(f"{self.data(row)}," for row in rows)))
        parts += [self._list(name, t.comment, self.rows(t)) for name, t in self.tables.items()]
        kinds = sorted({kind for kind, _, _ in program.details})
        details = ([self.detail.replace("KIND", kind).strip()] for kind in kinds)
        return [*parts, *map(self.function, self.functions), [self.interface.strip()], *details]

    def _list(self, name: str, comment: str, rows: list[str]) -> list[str]:
        return [*self.comment(comment), self.constant.format(name, "\n".join(["[", *rows, "]"]))]

    def call(self, name: str, arguments: Sequence[ast.expr]) -> str:
        if name == "real":
            return self.expression(arguments[0], TIGHTEST)
        return super().call(name, arguments)


class JavaScriptPrinter(_ScriptPrinter):
    title = "JavaScript"
    precisions = ("double",)
    words: ClassVar = {
        **{word: f"Math.{word}" for word in ("min", "max", "abs", "exp", "log", "sqrt")},
        "and": "&&",
        "or": "||",
        "not": "!",
        "==": "===",
        "!=": "!==",
        "nan": "NaN",
    }
    blocks: ClassVar = Printer.blocks | {"comment": "// {}"}
    head_marks, constant, blank = ("", "//", ""), "const {} = {};", "null"
    interface = """
function run(given) {
    const has = (name) => Object.hasOwn(given, name);
    const isBlank = (value) => value == null || value !== value || String(value).trim() === "";
    const inputs = INPUTS.map(([name, used, labels, marked]) => {
        if (marked !== null && has(marked)) {
            return labels.indexOf(isBlank(given[marked]) ? "blank" : "filled") + 1;
        }
        if (used && !has(name)) throw new TypeError(`no value is given for ${name}`);
        if (!has(name) || isBlank(given[name])) return NaN;
        const label = String(given[name]).trim().normalize();
        const alike = labels.filter((each) => each.toLowerCase() === label.toLowerCase());
        if (labels.length) return labels.indexOf(alike.length === 1 ? alike[0] : label) + 1;
        if (isNaN(given[name])) throw new TypeError(`${name} is not a number`);
        return Number(given[name]);
    });
    const outputs = [], details = Array(DETAILS.length).fill(0);
    return { flags: infer(inputs, outputs, details), outputs, details };
}

export function evaluate(inputs) {
    const { outputs } = run(inputs);
    return Object.fromEntries(OUTPUTS.map(([name, classes], k) => {
        const found = classes.find(([, number]) => number === outputs[k]);
        return [name, classes.length ? found?.[0] ?? null : outputs[k]];
    }));
}

export function flags(inputs) {
    return run(inputs).flags;
}
"""
    detail = """
export function KIND(inputs) {
    const { details } = run(inputs), found = Object.create(null);
    DETAILS.forEach(([kind, variable, name], k) => {
        if (kind === "KIND") (found[variable] ??= Object.create(null))[name] = details[k];
    });
    return found;
}
"""

    def data(self, value: Any) -> str:
        return json.dumps(value).replace("<", "\\u003c")  # it may stand in a page's script

    def heading(self, function: ast.FunctionDef) -> list[str]:
        variables = ", ".join(
            f"{name} = Array({size}).fill(0)" if size else name
            for name, (_, size) in self.locals(function).items()
        )
        keyword = "export function" if function.name == "self_test" else "function"
        declarations = [f"    let {variables};"] if variables else []
        return [f"{keyword} {_signature(function)} {{", *declarations]


class PythonPrinter(_ScriptPrinter):
    title = "Python, for MicroPython and CPython"
    precisions = ("double", "single")
    words: ClassVar = {"and": "and", "or": "or", "not": "not ", "nan": 'float("nan")'}
    blocks: ClassVar = {
        "if": "if {}:",
        "elif": "elif {}:",
        "else": "else:",
        "end if": "",
        "for": "for {0} in range({1}, {2}):",
        "end for": "",
        "end function": "",
        "assign": "{} = {}",
        "update": "{0} {1}= {2}",
        "break": "break",
        "return": "return {}",
        "choice": "{1} if {0} else {2}",
        "comment": "# {}",
    }
    head_marks, constant, blank = ("", "#", ""), "{} = {}", "None"
    interface = """
def is_blank(value):
    return value is None or value != value or str(value).strip() == ""

def encoded(given, name, used, labels, marked):
    if marked is not None and marked in given:
        value = "blank" if is_blank(given[marked]) else "filled"
    else:
        value = given[name] if used else given.get(name)
    if is_blank(value):
        return float("nan")
    if not labels:
        return float(value)
    label = str(value).strip()
    if isinstance(value, float) and label.endswith(".0"):
        label = label[:-2]
    alike = [each for each in labels if each.lower() == label.lower()]
    label = alike[0] if len(alike) == 1 else label
    return labels.index(label) + 1 if label in labels else 0

def run(given):
    inputs = [encoded(given, *each) for each in INPUTS]
    outputs, details = [0.0] * len(OUTPUTS), [0.0] * len(DETAILS)
    return infer(inputs, *filter(None, (outputs, details))), outputs, details

def evaluate(inputs):
    results = {}
    for (name, classes), value in zip(OUTPUTS, run(inputs)[1]):
        labels = {number: label for label, number in classes}
        results[name] = labels.get(value) if classes else value
    return results

def flags(inputs):
    return run(inputs)[0]
"""
    detail = """
def KIND(inputs):
    found = {}
    for (kind, variable, name), value in zip(DETAILS, run(inputs)[2]):
        if kind == "KIND":
            found.setdefault(variable, {})[name] = value
    return found
"""

    def data(self, value: Any) -> str:
        return ascii(value)

    def folded(self, line: str) -> list[str]:
        *lines, last = super().folded(line)
        return [*(f"{each} \\" for each in lines), last]

    def body(self) -> list[list[str]]:
        library = ", ".join(name for name in ("exp", "log", "sqrt") if name in self.used)
        return [[f"from math import {library}"] * bool(library), *super().body()]

    def heading(self, function: ast.FunctionDef) -> list[str]:
        variables = self.locals(function).items()
        arrays = (f"{name} = [0.0] * {size}" for name, (_, size) in variables if size)
        return [f"def {_signature(function)}:", *indented(arrays)]
