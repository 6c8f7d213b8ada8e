import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from places import SAMPLES

from fmltool import formats
from fmltool.cli import main
from fmltool.model import (
    Classes,
    Clause,
    FuzzySystem,
    FuzzyVariable,
    Rule,
    RuleBase,
    Singleton,
    Term,
    Trapezoid,
)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run the command in a folder of samples, and check its exit status."""
    shutil.copytree(SAMPLES, tmp_path, dirs_exist_ok=True)
    shutil.copytree(Path(__file__).with_name("data"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0, stdin=None):
        result = CliRunner().invoke(main, list(map(str, words)), stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def sorter(tmp_path):
    """Make a classifier that calls x up to 4 small, from 6 on big, and nothing between."""

    def make(labels=("small", "big"), marked=True, shape=None):
        sizes = (Term("low", Trapezoid(0, 0, 2, 4)), Term("high", Trapezoid(6, 8, 10, 10)))
        terms = tuple(
            Term(name, shape(place) if shape else Singleton(place))
            for place, name in enumerate(("small", "big"), 1)
        )
        classes = Classes(labels) if marked else None
        size = FuzzyVariable(
            "size", terms, (0, 3), is_output=True, defuzzifier="LM", classes=classes
        )
        rules = tuple(
            Rule((Clause("x", condition.name),), (Clause("size", conclusion.name),))
            for condition, conclusion in zip(sizes, terms, strict=True)
        )
        system = FuzzySystem((FuzzyVariable("x", sizes, (0, 10)), size), (RuleBase(rules),))
        formats.save(system, tmp_path / "sorter.fml")
        return tmp_path / "sorter.fml"

    return make
