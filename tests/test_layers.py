"""Imports point down the layers of the package, and never round in a circle."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import fmltool

PACKAGE = Path(fmltool.__file__).parent
LAYERS = [
    {"common", "errors"},
    {"model"},
    {"engine"},
    {"tables"},
    {"formats"},
    {"checks"},
    {"learning"},
    {"views"},
    {"building", "editing"},
    {"system"},
    {"api"},
    {"designer"},
    {""},  # the package itself
    {"cli", "sklearn"},
    {"__main__"},
]
HEIGHTS = {part: height for height, layer in enumerate(LAYERS) for part in layer}
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def imported_by(path):
    """The package's modules that a file imports, also inside functions and for annotations."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            submodules = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in submodules)


IMPORTS = {name: MODULES.keys() & imported_by(path) for name, path in MODULES.items()}


def height_of(module):
    return HEIGHTS[f"{module}.".split(".")[1]]


def test_no_import_points_up():
    upward = [
        (importer, imported)
        for importer, imports in IMPORTS.items()
        for imported in imports
        if height_of(imported) > height_of(importer)
    ]
    assert upward == []


def test_there_is_no_cycle():
    assert set(TopologicalSorter(IMPORTS).static_order()) == set(MODULES)
