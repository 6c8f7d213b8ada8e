"""Exact names, classes and projections: version 2, and the files of earlier releases."""

import csv
import re
from dataclasses import dataclass, replace

import pytest
from click.testing import CliRunner
from fml.documents import HEATER, assert_valid, codes, edited, findings, read, written
from places import ROOT, SAMPLES

import fmltool
from fmltool import Input, Output
from fmltool.cli import main
from fmltool.formats import fml
from fmltool.formats.fml import extensions
from fmltool.model import Classes, Gaussian, Term

RELEASED = sorted(path.with_suffix("") for path in (ROOT / "tests/data/released").glob("*.csv"))
CLASSIFIER = ROOT / "tests/data/released/classifier.fml"
WORDS = ["low", "very high"]


def shared_names():
    variables = [Input("food", (0, 10), WORDS), Input("service", (0, 10), WORDS)]
    rules = ["if service is low then tip is low", 'if food is "very high" then tip is "very high"']
    return fmltool.build([*variables, Output("tip", (0, 30), WORDS)], rules, name="my tipper")


def assert_released_outputs(system, path):
    with path.with_name(f"{path.name}.csv").open(encoding="utf-8") as table:
        rows = list(csv.DictReader(table))
    found = system.predict(
        {name: [float(row[name]) for row in rows] for name in system.input_names}
    )
    for name, values in found.items():
        right = [row[name] for row in rows]
        if values.dtype.kind == "f":
            assert values == pytest.approx(list(map(float, right)), rel=1e-7)
        else:
            assert [label or "unrecognised" for label in values] == right


@pytest.mark.filterwarnings("ignore::fmltool.FmlWarning")
@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.name)
def test_released_files_keep_their_outputs_and_are_saved_without_foreign_elements(path, tmp_path):
    system = fmltool.load(path)
    assert_released_outputs(system, path)
    system.save(tmp_path / "again.fml")
    assert_released_outputs(fmltool.load(tmp_path / "again.fml"), path)
    saved = (tmp_path / "again.fml").read_text(encoding="utf-8")
    assert_valid(saved)
    assert "<fmltool:" not in saved
    if path.suffix == ".fml":
        ours = r"\s*<fmltool:extensions.*</fmltool:extensions>|\s*<\?fmltool-v2[^>]*>"
        original = path.read_text(encoding="utf-8")
        assert re.sub(ours, "", saved) == re.sub(ours, "", original, flags=re.DOTALL)


def test_version_2_keeps_its_meaning():
    records = """
      <?fmltool-v2 {"system": "my heater"}?>
      <?fmltool-v2 {"variable": "air", "name": "air ?\\u003e", "terms": {"cold": "low"}}?>
      <?fmltool-v2 {"variable": "power",
                    "classes": {"labels": {"high": "on", "low": "off"}, "threshold": 0.5}}?>
      <?fmltool-v2 {"columns": ["p", "q"]}?>
      <?fmltool-v2 {"component": {"variable": "air", "offset": 1, "weights": [2, 0.5]}}?>
    </fuzzySystem>"""
    text = re.sub(r'triangular(Shape param1="[04].0")[^/]*', r"singleton\1", HEATER)
    system = read(edited(text, "</fuzzySystem>", records))
    assert (system.name, system.input_names) == ("my heater", ("p", "q"))
    assert str(system.rules[0]) == "if air ?> is low then power is high"
    assert system.outputs[0].classes == Classes(("off", "on"), 0.5)
    assert system.projection.components[0] == fmltool.model.Component("air ?>", 1, (2, 0.5))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("-v2", "-v3"),
        ('{"variable"', "{variable"),
        ('{"variable"', '{"colour": 1, "variable"'),
        ('"variable": "kind_of_fruit"', '"variable": "kind"'),
        ('"threshold": 0.6', '"threshold": "high"'),
        ('"threshold": 0.6', '"threshold": 1' + "0" * 400),
        ('"threshold"', '"line"'),
        ('"lemon": "lemon"', '"lime": "lemon"'),
        ('"lemon": "lemon"', '"lemon": 5'),
        ('"lemon": "lemon"', '"lemon": ' + "[" * 5000),
    ],
    ids=range(10),
)
def test_a_damaged_or_later_record_is_an_error_with_its_line(old, new):
    text = edited(written(read(CLASSIFIER.read_bytes())), old, new)
    (fault,) = findings(text)
    assert fault.code == "bad-extension"
    assert "<?fmltool-v" in text.splitlines()[fault.line - 1]


def test_a_new_field_needs_only_its_type():
    @dataclass(frozen=True)
    class Part:
        kind: fmltool.model.TNorm = fmltool.model.TNorm.MIN
        sizes: tuple[float, ...] | None = None
        words: dict[str, tuple[str, ...]] | None = None
        flag: bool = False

    part = Part(fmltool.model.TNorm.PROD, (1.0, 2.5), {"a": ("b",)}, flag=True)
    assert extensions.from_json(extensions.to_json(part), Part) == part
    assert extensions.to_json(Part()) == {}


@pytest.mark.parametrize("strict", [False, True])
def test_shared_term_names_are_kept_under_unique_ids(strict, tmp_path):
    system, path = shared_names(), tmp_path / "a.fml"
    notes = system.save(path, strict=strict)
    assert strict or notes == []
    assert_valid(path.read_bytes())
    assert "<term>service_low</term>" in path.read_text()
    loaded = fmltool.load(path)
    assert (loaded.name, loaded.variables) == ("my tipper", system.variables)
    assert "service is low" in str(loaded)
    assert "_low" not in str(loaded) + str(loaded.explain(food=1, service=1))
    loaded.save(tmp_path / "a.fll")
    assert "service is low" in (tmp_path / "a.fll").read_text()
    assert not [each for each in fmltool.validate(path, strict=True) if each.severity == "error"]


def test_a_changed_system_keeps_its_ids():
    text = written(shared_names())
    system = read(text)
    changed = system.with_variables(replace(system.by_name["tip"], default=5.0))
    assert written(changed) == edited(text, 'defaultValue="0"', 'defaultValue="5"')


@pytest.mark.parametrize("name", ["food_low", "service_low", "food", "brand new"])
def test_a_new_term_can_have_any_name(name):
    system = read(written(shared_names()))
    food = system.by_name["food"]
    changed = system.with_variables(replace(food, terms=(*food.terms, Term(name, Gaussian(5, 1)))))
    assert_valid(written(changed))
    assert read(written(changed)).variables == changed.variables


@pytest.mark.parametrize("codec", ["ISO-8859-1", "UTF-16"])
def test_records_survive_in_any_encoding_and_beside_comments(codec):
    text = written(shared_names()).replace("UTF-8", codec).replace("\n", "\r\n")
    comment = '<!-- <?fmltool-v2 {"system": "old"}?> -->'
    system = read(edited(text, "</fuzzySystem>", f"{comment}</fuzzySystem>").encode(codec))
    data = fml.write(replace(system, name="暖 氣")).data
    assert read(data).name == "暖 氣"
    assert comment in data.decode(codec)
    assert not re.search(r"[^\r]\n", data.decode(codec))


def test_a_record_counts_wherever_it_stands():
    text = written(shared_names())
    moved = edited(text, "</fuzzySystem>", "", "<?fmltool-v2", "</fuzzySystem><?fmltool-v2")
    system = read(moved)
    assert system == read(text)
    assert written(replace(system, name="other")).count("<?fmltool-v2") == 3


def test_two_terms_with_one_exact_name_are_an_error():
    text = edited(written(shared_names()), '"very high"', '"low"')
    assert "duplicate-term" in codes(text)


def test_learn_says_nothing_of_ids(tmp_path):
    table, out = tmp_path / "fruit.csv", tmp_path / "fruit.fml"
    header, rows = (SAMPLES / "fruit.csv").read_text().split("\n", 1)
    table.write_text(f"net {header}\n{rows}")
    result = CliRunner().invoke(main, ["learn", str(table), "-o", str(out), "--method=nefclass"])
    assert (result.exit_code, result.stderr) == (0, "")
    assert {*fmltool.load(out).inputs[0].term_index} <= {"low", "medium", "high"}
