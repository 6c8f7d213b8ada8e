"""Asking for code: names, options, refusals and traces."""

import runpy

import pytest
from click.testing import CliRunner
from places import ROOT, SAMPLES

import fmltool
from fmltool.cli import main
from fmltool.engine import Engine
from fmltool.errors import ConversionError, FormatError
from fmltool.formats.codegen import generate

TIPPER = fmltool.load(SAMPLES / "tipper.fml")


def test_the_command_names_the_functions_after_the_file(tmp_path):
    path = tmp_path / "2 My-Tips.h"
    arguments = ["convert", str(SAMPLES / "tipper.fml"), str(path), "--precision", "fixed"]
    result = CliRunner().invoke(main, [*arguments, "--self-test"])
    assert "its names begin with x2_My_Tips_" in result.output
    text = path.read_text()
    for part in ("int x2_My_Tips_evaluate(", "int x2_My_Tips_self_test(void)", "0 to 30 per cent"):
        assert part in text
    assert all(str(rule) in text for rule in TIPPER.rules)


@pytest.mark.parametrize(
    ("probe", "precision", "cause"),
    [
        ("shape_gaussian", "fixed", "the curve of the term 't' of 'x' in fixed point"),
        ("defuzz_MOM", "fixed", "the defuzzifier MOM of 'y' in fixed point"),
        ("hedge_somewhat", "fixed", "the formula 'somewhat' in fixed point"),
        ("singleton_beside_area", "single", "both singletons and wider terms"),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_a_refusal_names_its_cause_and_writes_nothing(probe, precision, cause, tmp_path):
    system = fmltool.load(ROOT / f"tests/data/probes/{probe}.fml")
    with pytest.raises(ConversionError, match=cause):
        system.save(tmp_path / "code.h", precision=precision)
    assert list(tmp_path.iterdir()) == []


def test_too_coarse_a_precision_is_refused(tmp_path):
    far = fmltool.model.FuzzyVariable(
        "food",
        (
            fmltool.model.Term("rancid", fmltool.model.FallingRamp(1e6 + 0.21, 1e6 + 0.72)),
            fmltool.model.Term("delicious", fmltool.model.RisingRamp(1e6 + 0.33, 1e6 + 0.84)),
        ),
        (1e6, 1e6 + 1),
    )
    with pytest.raises(ConversionError, match="its error reaches"):
        TIPPER.with_variables(far).save(tmp_path / "code.h")
    TIPPER.with_variables(far).save(tmp_path / "code.h", precision="double")


def test_only_c_has_fixed_point(tmp_path):
    with pytest.raises(FormatError, match="JavaScript cannot have the precision 'fixed'"):
        TIPPER.save(tmp_path / "code.js", precision="fixed")


def test_code_cannot_be_loaded(tmp_path):
    TIPPER.save(tmp_path / "code.st")
    with pytest.raises(FormatError, match="is generated code"):
        fmltool.load(tmp_path / "code.st")


@pytest.mark.parametrize("name", ["tipper", "pendulum"])
def test_a_trace_has_the_degrees_and_strengths(name, tmp_path):
    system = fmltool.load(SAMPLES / f"{name}.fml")
    (tmp_path / "code.py").write_bytes(generate(system, "code.py", trace=True).data)
    code, row = runpy.run_path(str(tmp_path / "code.py")), [0.3, 2.5]
    inputs, trace = dict(zip(system.input_names, row, strict=True)), Engine(system).trace([row])
    assert [*code["strengths"](inputs)[""].values()] == pytest.approx(trace.strengths[:, 0])
    degrees = code["degrees"](inputs)
    for clause, (degree,) in trace.degrees.items():
        assert degrees[clause.variable][clause.term] == pytest.approx(degree)
