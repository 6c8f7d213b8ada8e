"""`help()` is enough: parameters are explicit, and the examples run."""

import doctest
from dataclasses import fields
from inspect import Parameter, signature

import pytest
from places import SAMPLES

import fmltool
from fmltool import System
from fmltool.formats.registry import BY_SUFFIX, FML
from fmltool.learning.methods import METHODS as METHODS_BY_NAME
from fmltool.learning.plan import make_plan

FUNCTIONS = [fmltool.load, fmltool.learn, fmltool.build, fmltool.from_arrays, fmltool.approximate]
FUNCTIONS += [fmltool.rule_table]
METHODS = ["__call__", *(name for name in vars(System) if name[0] != "_" and name != "of")]


@pytest.mark.parametrize(
    "function", FUNCTIONS + [getattr(System, name) for name in METHODS], ids=lambda f: f.__name__
)
def test_the_example_runs(function, tmp_path, monkeypatch):
    (tmp_path / "samples").symlink_to(SAMPLES)
    monkeypatch.chdir(tmp_path)
    names = {
        **function.__globals__,
        "fmltool": fmltool,
        "tipper": fmltool.load("samples/tipper.fml"),
    }
    (example,) = doctest.DocTestFinder().find(function, globs=names)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert (failed, attempted > 0) == (0, True)


def keywords(function):
    parameters = signature(function).parameters.values()
    return {each.name for each in parameters if each.kind == Parameter.KEYWORD_ONLY}


@pytest.mark.parametrize(("function", "action"), [(fmltool.load, "read"), (System.save, "write")])
def test_every_option_of_a_format_is_a_parameter(function, action):
    options = {name for each in (FML, *BY_SUFFIX.values()) for name in each.options(action)}
    assert keywords(function) >= options


def test_every_option_of_a_method_is_a_parameter():
    options = {each.name for method in METHODS_BY_NAME.values() for each in fields(method.options)}
    assert keywords(fmltool.learn) >= options | keywords(make_plan) - {"as_repeats"}
