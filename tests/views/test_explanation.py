import json
import math
from dataclasses import replace

import numpy as np
import pytest
from places import EVALUATING_PROBES, ROOT, SAMPLES, right_values

import fmltool
from fmltool.engine import Engine
from fmltool.errors import InputError
from fmltool.views.usage import RuleUsage

pytestmark = pytest.mark.filterwarnings("ignore::fmltool.FmlWarning")
PROBE_FOLDER = ROOT / "tests/data/probes"


@pytest.fixture(scope="module")
def tipper():
    return fmltool.load(SAMPLES / "tipper.fml")


@pytest.mark.parametrize("path", EVALUATING_PROBES, ids=lambda path: path.stem)
def test_it_ends_in_the_output_that_inference_gives(path):
    system, columns = fmltool.load(path), right_values(path)
    supplied = [name for name in system.input_names if name in columns]
    count = len(columns[supplied[0]])
    for row in {0, count // 3, count // 2, count - 1}:
        values = {name: columns[name][row] for name in supplied}
        explanation = system.explain(values)
        assert explanation.outputs == system(values)
        assert json.loads(json.dumps(explanation.as_dict(), allow_nan=False))["outputs"] == system(
            values
        )
        last_lines = str(explanation).splitlines()[-len(system.outputs) :]
        printed = {name: float(text) for name, text in (line.split(" = ") for line in last_lines)}
        assert printed == pytest.approx(system(values), rel=1e-5)
        for firings in filter(None, explanation.firings.values()):
            assert sum(firing.share for firing in firings) == pytest.approx(1)


def test_degrees_and_ranked_rules(tipper):
    data = tipper.explain(food=8, service=3).as_dict()
    assert data["degrees"]["food"] == {"rancid": 0, "delicious": 1}
    assert data["degrees"]["service"] == pytest.approx(
        {"poor": 1 / 3, "good": 2 / 3, "excellent": 0}
    )
    assert [firing["rule"] for firing in data["fired"]["tip"]] == ["rule2", "rule1"]
    assert [firing["share"] for firing in data["fired"]["tip"]] == pytest.approx([2 / 3, 1 / 3])


def test_tsk_shares_and_values_add_up_to_the_output():
    explanation = fmltool.load(SAMPLES / "fan.fml").explain(temperature=28, humidity=60)
    total = sum(firing.share * firing.proposal for firing in explanation.firings["speed"])
    assert total == pytest.approx(explanation.outputs["speed"])


def test_shares_survive_underflow():
    explanation = fmltool.load(SAMPLES / "fan.fml").explain(temperature=1000, humidity=50)
    first, second, *_ = explanation.firings["speed"]
    assert (first.strength, first.share, second.share) == pytest.approx((0, 0.5, 0.5))
    assert not explanation.nearest


def test_an_else_part_fires_with_the_rest():
    system = fmltool.load(PROBE_FOLDER / "else_with_weight.fml")
    (firings,) = system.explain(dict.fromkeys(system.input_names, 0.5)).firings.values()
    assert sorted(firing.otherwise for firing in firings) == [False, True]
    assert sum(firing.strength for firing in firings) == pytest.approx(1)


@pytest.mark.parametrize(
    ("service", "rule", "clause", "edge"),
    [(5.5, "rule3", "service is excellent", 6), (4.25, "rule1", "service is poor", 4)],
)
def test_when_nothing_fires_it_names_the_nearest_rule(gappy_tipper, service, rule, clause, edge):
    with pytest.warns(fmltool.FmlWarning, match="no rule"):
        explanation = fmltool.load(gappy_tipper).explain(food=9, service=service)
    nearest = explanation.as_dict()["nearest"]["tip"]
    assert nearest["rule"] == rule
    assert nearest["blocked_by"] == [{"clause": clause, "degree": 0, "holds_at": edge}]
    assert f'blocked by "{clause}"' in str(explanation)


def test_a_strict_norm_blames_the_weakest_condition(tipper):
    base = replace(tipper.rule_bases[0], rules=tipper.rules[2:], and_method="BDIF")
    explanation = replace(tipper, rule_bases=(base,)).explain(food=5, service=6.6)
    assert '"service is excellent", whose degree 0.2 is too weak' in str(explanation)


def test_a_blank_input_is_explained(tipper):
    explanation = tipper.explain(food=math.nan, service=3)
    assert explanation.as_dict()["outputs"] == {"tip": None}
    assert "An input is not a number" in str(explanation)


@pytest.mark.parametrize("values", [{"food": 8}, {"food": [1, 2], "service": [3, 4]}])
def test_it_needs_one_value_for_each_input(tipper, values):
    with pytest.raises(InputError):
        tipper.explain(values)


def test_the_command_prints_the_same(run, tipper):
    printed = run("infer", SAMPLES / "tipper.fml", "food=8", "service=3", "--explain").stdout
    assert printed == f"{tipper.explain(food=8, service=3)}\n"


def test_rule_usage_weighs_errors_by_share(tipper):
    rows = np.array([[8, 3], [8, 5], [8, 5], [np.nan, 5]])
    truth = tipper.predict(rows)["tip"] + [3, 1, np.nan, 0]
    usage = RuleUsage(Engine(tipper))
    usage.add(rows[:1], {"tip": truth[:1]})
    usage.add(rows[1:], {"tip": truth[1:]})
    entries = usage.as_list()
    assert [entry["rows"] for entry in entries] == [1, 3, 0]
    assert [entry["support"] for entry in entries] == pytest.approx([1 / 12, 2 / 3, 0])
    errors = [entry["error"]["tip"] for entry in entries]
    assert errors == pytest.approx([3, math.sqrt((2 / 3 * 9 + 1) / (5 / 3)), None])
    assert str(usage).endswith("1 rule never fired on 4 rows.")


def test_the_aggregated_set_has_the_output_as_its_centroid(tipper):
    explanation = tipper.explain(food=8, service=3)
    ys, degrees = explanation.output_set("tip", np.linspace(0, 30, 30_001))
    assert ys @ degrees / degrees.sum() == pytest.approx(explanation.outputs["tip"], abs=1e-3)
    assert explanation.output_set("tip")[1].max() == pytest.approx(2 / 3)
