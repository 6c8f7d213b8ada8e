"""What `pyproject.toml` declares is what the package imports. `check.sh` tries real installs."""

import ast
import re
import sys
import tomllib

from places import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]
OPTIONAL = [*EXTRAS["hdf5"], *EXTRAS["sklearn"], *EXTRAS["torch"]]

# The modules that are not named after their distributions.
DISTRIBUTIONS = {
    "PIL": "pillow",
    "chardetng_py": "chardetng-py",
    "dateutil": "python-dateutil",
    "mpl_toolkits": "matplotlib",
    "sklearn": "scikit-learn",
}


def imported_modules():
    for path in (ROOT / "fmltool").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.level == 0:
                yield node.module


def test_each_dependency_is_imported_and_each_import_is_declared():
    packages = {module.partition(".")[0] for module in imported_modules()}
    foreign = packages - sys.stdlib_module_names - {"fmltool"}
    declared = {re.match(r"[\w-]+", line)[0] for line in PROJECT["dependencies"] + OPTIONAL}
    assert {DISTRIBUTIONS.get(package, package) for package in foreign} == declared


def test_each_dependency_has_a_lower_bound():
    requirements = PROJECT["dependencies"] + OPTIONAL + EXTRAS["dask"]
    assert [line for line in requirements if ">=" not in line] == []
