"""Other people's files."""

from dataclasses import replace

import numpy as np
import pytest
from fml.documents import assert_valid, read
from places import corpus, needs_reference, right_values

from fmltool import FmlError, formats
from fmltool.engine import Engine
from fmltool.formats import fml
from fmltool.model import AxisVariable, FuzzyVariable, Parametric, Role

pytestmark = [needs_reference, pytest.mark.filterwarnings("ignore::fmltool.FmlWarning")]


def each(*expectations):
    return pytest.mark.parametrize("path", corpus(*expectations), ids=lambda path: path.name)


def assert_right_outputs(system, path):
    table = right_values(path)
    found = Engine(system).predict({k: v for k, v in table.items() if k in system.input_names})
    for output in system.outputs:
        right, share = table[output.name], 1e-9
        if isinstance(output, FuzzyVariable):
            share = 1e-5 if output.defuzzifier in ("LM", "RM", "MOM") else 1e-6
        domain = getattr(output, "domain", None)
        extent = domain[1] - domain[0] if domain else max(1, np.ptp(right))
        np.testing.assert_allclose(found[output.name], right, rtol=0, atol=share * extent)


@each("evaluates")
def test_gives_the_right_outputs_also_after_strict_conversion(path):
    system = formats.load(path)
    assert_right_outputs(system, path)
    data = fml.write(system, strict=True).data
    assert_valid(data)
    assert_right_outputs(read(data), path)


@each("no rules")
def test_loads_and_converts_without_rules(path, tmp_path):
    system = formats.load(path)
    with pytest.raises(FmlError, match="no rules"):
        Engine(system)
    formats.save(system, tmp_path / "valid.fml", strict=True)
    assert_valid((tmp_path / "valid.fml").read_bytes())
    assert formats.load(tmp_path / "valid.fml").input_names == system.input_names


@each("faulty", "not well-formed")
def test_is_refused_with_a_line(path):
    with pytest.raises(FmlError) as refusal:
        formats.load(path)
    assert (refusal.value.file, bool(refusal.value.line)) == (str(path), True)


def shifted(variable):
    def moved(shape):
        if not isinstance(shape, Parametric):
            return shape
        pairs = zip(shape.parameters, shape.roles, strict=True)
        return shape.with_parameters(*(x + 0.5 * (role == Role.POSITION) for x, role in pairs))

    return replace(variable, terms=tuple(replace(t, shape=moved(t.shape)) for t in variable.terms))


@each("evaluates", "no rules")
def test_saving_keeps_every_line_that_did_not_change(path):
    system = formats.load(path)
    assert fml.write(system).data == path.read_bytes()
    tuned = system.with_variables(
        *(shifted(variable) for variable in system.variables if isinstance(variable, AxisVariable))
    )
    data = fml.write(tuned).data
    assert read(data) == tuned
    pairs = zip(path.read_bytes().splitlines(), data.splitlines(), strict=True)
    assert all(b"param1" in new.lower() for old, new in pairs if old != new)
