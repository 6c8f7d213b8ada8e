"""docs/diagnostics.md lists exactly the codes that the source can report."""

import ast
import re

from places import ROOT

MAKERS = {"error", "warning", "note", "report", "UnreadableError", "violation"}


def codes_in_source():
    """A code is the literal first argument of a function that makes diagnostics."""
    for path in (ROOT / "fmltool").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            match node:
                case ast.Call(
                    func=ast.Name(id=maker) | ast.Attribute(attr=maker),
                    args=[ast.Constant(value=str(code)), _, *_],
                ) if maker in MAKERS and " " not in code:
                    yield code
                case ast.Call(func=ast.Name(id="Diagnostic"), args=[_, ast.Constant(code), *_]):
                    yield code


def test_every_code_is_listed_once_with_an_example():
    page = (ROOT / "docs/diagnostics.md").read_text(encoding="utf-8")
    row = re.compile(r"^\| `([a-z-]+)` \| (?:error|warning|note|either) \| .+ \|$", re.M)
    assert sorted(row.findall(page)) == sorted(set(codes_in_source()))
