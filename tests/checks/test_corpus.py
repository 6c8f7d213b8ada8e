"""Other people's files."""

import numpy as np
import pytest
import xmlschema
from places import REFERENCE, corpus, needs_reference, right_values

import fmltool
from fmltool.engine import Engine, Flag

pytestmark = [needs_reference, pytest.mark.filterwarnings("ignore::fmltool.FmlWarning")]

FAULTS = {
    "history-irisMamdani-testMFs-Copy.xml": {"undefined-term": [91]},
    "history-TipperTsukamoto1.xml": {"no-terms": [23], "undefined-term": [41, 57, 77]},
    "ourFS.xml": {
        "no-output": [2],
        "duplicate-term": [18, 24, 30, 33, 36, 39, 42, 43, 46, 49],
        "missing-shape": [42],
        "input-in-consequent": [69],
    },
    "fireHomeSecurity.flc": {"not-well-formed": [72]},
    "sketch.txt": {"not-well-formed": [1]},
}


def error_lines(path, **options):
    lines = {}
    for each in fmltool.validate(path, **options):
        if each.severity == "error":
            lines.setdefault(each.code, []).append(each.line)
    return lines


@pytest.fixture(scope="module")
def reference():
    return xmlschema.XMLSchema(REFERENCE / "reference-schemas/ieee1855.xsd")


@pytest.mark.parametrize("path", corpus(), ids=lambda path: path.name)
def test_only_the_faulty_files_have_errors(path):
    is_faulty = path in corpus("faulty", "not well-formed")
    assert error_lines(path) == (FAULTS[path.name] if is_faulty else {})


@pytest.mark.parametrize("path", corpus("evaluates"), ids=lambda path: path.name)
def test_examples_fire_no_rule(path):
    engine = Engine(fmltool.load(path))
    examples = [each.example for each in fmltool.validate(path) if each.code == "no-rule-fires"]
    assert all(
        engine.evaluate(engine.rows_of(row)).flags[0] & Flag.NO_RULE_FIRES for row in examples
    )


@pytest.mark.parametrize("path", corpus("evaluates"), ids=lambda path: path.name)
def test_a_strict_copy_is_valid_and_gives_the_same_numbers(path, reference, tmp_path):
    system, copy = fmltool.load(path), tmp_path / "copy.fml"
    system.save(copy, strict=True)
    assert reference.is_valid(copy)
    assert error_lines(copy, strict=True) == {}
    inputs = {name: x for name, x in right_values(path).items() if name in system.input_names}
    before, after = system.predict(inputs), fmltool.load(copy).predict(inputs)
    np.testing.assert_allclose(list(after.values()), list(before.values()), rtol=1e-9, atol=1e-9)
