"""`fmltool convert`"""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from fml.documents import HEATER, assert_valid, edited, read, shape, with_terms

from fmltool.cli import main


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.xml").write_text(HEATER.replace("warm", "quite warm"), encoding="utf-8")


def run(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def test_fml_stays_as_it_is():
    wrote, note = run("convert", "in.xml", "out.fml").stdout.splitlines()
    assert wrote == "wrote out.fml"
    assert "JFML cannot load a system that holds the foreign element <window>" in note
    assert Path("out.fml").read_bytes() == Path("in.xml").read_bytes()


def test_strict_reports_its_renames_and_its_check():
    report = run("convert", "in.xml", "in.xml", "--strict").stdout
    assert "'quite warm' → 'quite_warm'" in report
    assert "the very same system" in report
    assert_valid(Path("in.xml").read_bytes())


@pytest.mark.parametrize(
    "out", [["a.fis"], ["a.FLL"], ["a.fcl"], ["a.fml", "--dialect=pre-standard"]]
)
def test_another_format_gives_the_same_outputs(out):
    assert "largest difference" in run("convert", "in.xml", *out).stdout
    before, after = (run("infer", name, "air=14", "--json").stdout for name in ("in.xml", out[0]))
    assert json.loads(after) == pytest.approx(json.loads(before))


def test_the_switch_for_shapes_is_settled_by_strict_conversion():
    Path("in.xml").write_text(with_terms(shape("rightLinear", 0, 6), shape("leftLinear", 4, 10)))
    assert "--shapes" in run("convert", "in.xml", "out.fml", "--strict").stderr
    run("convert", "in.xml", "out.fml", "--strict", "--shapes", "classic")
    saved = Path("out.fml").read_text()
    assert saved.index("leftLinear") < saved.index("rightLinear")


@pytest.mark.parametrize(
    ("options", "inputs"), [([], ("a", "b (mm)")), (["--inputs", "b (mm),a"], ("b (mm)", "a"))]
)
def test_a_table_names_a_trained_model(options, inputs):
    np.savez("m.npz", centers=np.eye(2), sigmas=np.ones((2, 2)), coefficients=np.ones((2, 3)))
    Path("t.csv").write_text("id;a;b (mm);y\n7;0,5;2;1\n8;1,5;3;4\n9;0;1;2\n")
    run("convert", "m.npz", "m.fml", "--table", "t.csv", "--target", "y", *options)
    assert read(Path("m.fml").read_bytes()).input_names == inputs


def test_a_refusal_names_the_construct_and_its_line():
    Path("in.xml").write_text(edited(HEATER, '"MIN"', '"EPROD"'), encoding="utf-8")
    result = run("convert", "in.xml", "out.fml", "--dialect", "pre-standard")
    assert (result.exit_code, Path("out.fml").exists()) == (1, False)
    assert "in.xml:27: the pre-standard dialect cannot hold the and-method EPROD" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["out.onnx"], "no format has the suffix .onnx"),
        (["out.fis", "--strict"], "--strict does not apply"),
        (["out.fml", "--htsk"], "--htsk does not apply"),
        (["out.fml", "--rules", "4"], "--rules needs --approximate"),
    ],
)
def test_wrong_usage(arguments, message):
    result = run("convert", "in.xml", *arguments)
    assert (result.exit_code, message in result.stderr) == (2, True)
