"""Every view of a system that was learned from labels, dates and blanks."""

import json
import math
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from matplotlib.text import Text
from places import SAMPLES, WORKLOADS
from sklearn import metrics

import fmltool
from fmltool.learning.scores import Ranking
from fmltool.views.curves import terms_in_words
from fmltool.views.description import describe

pytestmark = pytest.mark.filterwarnings("ignore::fmltool.FmlWarning")


@pytest.fixture(scope="module")
def table():
    random, count = np.random.default_rng(0), 600
    soil = random.choice(["clay", "loam", "sand"], count)
    rain, days = random.uniform(0, 100, count).round(), random.integers(0, 700, count)
    sown = np.datetime64("2020-01-06") + days
    merit = 2.0 * (soil == "loam") + rain / 25 + 2 * (days % 7 == 6) + random.normal(0, 0.5, count)
    rain[::9] = np.nan
    crop = np.array(["poor", "fair", "rich"])[np.digitize(merit, [2, 4])]
    columns = {"soil": soil, "rain": rain, "sown": sown, "noise": random.random(count)}
    return pl.DataFrame(columns | {"crop": crop}, nan_to_null=True)


@pytest.fixture(scope="module")
def system(table):
    return fmltool.learn(table).system


@pytest.fixture
def scored(run, system, table, tmp_path):
    system.save(tmp_path / "crop.fml")
    table.write_csv(tmp_path / "crop.csv")
    result = run("score", tmp_path / "crop.fml", tmp_path / "crop.csv", "--rules", "--json")
    return json.loads(result.stdout)


def test_scores_agree_with_scikit_learn(scored, system, table):
    score, right, given = scored["outputs"]["crop"], table["crop"], system.predict(table)["crop"]
    labels = sorted(score["labels"])
    shares = np.column_stack([system.class_scores(table)["crop"][label] for label in labels])
    precision, recall, *_ = metrics.precision_recall_fscore_support(right, given)
    assert [score["precision"][label] for label in labels] == pytest.approx(precision)
    assert [score["recall"][label] for label in labels] == pytest.approx(recall)
    assert score["balanced_accuracy"] == pytest.approx(
        metrics.balanced_accuracy_score(right, given)
    )
    assert score["auc"] == pytest.approx(metrics.roc_auc_score(right, shares, multi_class="ovr"))
    assert score["log_loss"] == pytest.approx(metrics.log_loss(right, shares))


@pytest.mark.parametrize(("levels", "tolerance"), [(10_000, 1e-12), (400, 0.005)])
def test_the_auc_adds_up_over_chunks_in_bounded_memory(levels, tolerance):
    random = np.random.default_rng(0)
    scores = random.random(5000).round(3)
    members, ranking = random.random(5000) < scores, Ranking(levels)
    for part in np.array_split(np.arange(5000), 9):
        ranking.add(scores[part], members[part])
    assert len(ranking._levels) <= levels
    assert ranking.auc == pytest.approx(metrics.roc_auc_score(members, scores), abs=tolerance)


def test_support_and_confidence_follow_from_the_strengths(scored, system, table):
    for entry, rule, degrees in zip(
        scored["rules"], system.rules, system.strengths(table).T, strict=True
    ):
        agrees = (table["crop"] == rule.conclusions[0].term).to_numpy()
        assert entry["support"] == pytest.approx(degrees.mean())
        assert entry["confidence"]["crop"] == pytest.approx(degrees @ agrees / degrees.sum())
        assert entry["overall"]["crop"] == pytest.approx(agrees.mean())


def test_gaussian_rules_divide_the_rows(run, tmp_path):
    fruit = SAMPLES / "fruit.csv"
    fmltool.learn(fruit, method="nefclass-m").system.save(tmp_path / "fruit.fml")
    scored = json.loads(run("score", tmp_path / "fruit.fml", fruit, "--rules", "--json").stdout)
    assert sum(rule["rows"] for rule in scored["rules"]) == scored["outputs"]["fruit"]["rows"]


def test_the_page_has_odds_encodings_and_importance(system, table):
    page = describe(system, table)
    rule = next(rule for rule in system.rules if not rule.always_fires)
    assert f"×{math.exp(system.by_name['crop'].classes.gain * rule.weight):.3g}" in page
    assert page.count("ALWAYS crop is") == 3
    assert "1 = clay, 2 = loam, 3 = sand" in page
    assert "the weekday of sown" in page
    assert "a blank or a new label counts as an average training row" in page
    assert "1 = fair, 2 = poor, 3 = rich" in page
    assert "singleton" not in page
    assert "BSUM" not in page
    assert f"a blank counts as {system.encodings['rain'].fill:g}" in page
    read = {c.variable for rule in system.rules if not rule.always_fires for c in rule.conditions}
    assert {*page.split("Unused inputs  ")[1].split(", ")} == {*system.encoded_names} - read
    assert page.split("Importance")[1].splitlines()[1].split()[0] in ("rain", "soil")
    assert "confidence" not in describe(system, table.drop("crop"))


def test_terms_in_words():
    terms = {
        "low": fmltool.Trapezoid(0, 0, 100, 150),
        "mid": fmltool.Triangle(100, 150, 200),
        "high": fmltool.Trapezoid(150, 200, 300, 300),
        "near": fmltool.Gaussian(100, 10),
    }
    assert terms_in_words(fmltool.Input("x", (0, 300), terms).declare(["x"])) == [
        "100 or less, partly up to 150",
        "at 150, partly from 100 to 200",
        "200 or more, partly from 150",
        "at 100, over half from 88.2 to 112",
    ]


def test_names_stay_text_in_markdown_and_latex(tipper_naming):
    system = fmltool.load(tipper_naming(r"_a|<b>[c](d) $5% \x"))
    assert r"| \_a\|\<b\>\[c\](d) \$5% \\x |" in describe(system, format="markdown")
    latex = r"\_a\textbar{}\textless{}b\textgreater{}{[}c{]}(d) \$5\% \textbackslash{}x &"
    assert latex in describe(system, format="latex")
    with pytest.raises(fmltool.FmlError, match="no format"):
        describe(system, format="html")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_the_latex_compiles_and_fits_the_page(system, table, tipper_naming, tmp_path):
    odd = fmltool.load(tipper_naming(r"[Δθ]*é≥ \no{#$%&_^~ ---"))
    pages = [describe(system, table, format="latex"), describe(odd, format="latex")]
    pages.append(describe(fmltool.load(WORKLOADS / "mamdani-3125.fml"), format="latex"))
    document = [r"\documentclass{article}\begin{document}", *pages, r"\end{document}"]
    (tmp_path / "page.tex").write_text("\n\n".join(document), encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "page.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
    assert rb"Overfull \vbox" not in log


def test_an_explanation_says_how_blanks_counted(system):
    values = {"soil": "peat", "rain": None, "sown": "2021-04-04", "noise": 0.5}
    explanation = system.explain(values)
    assert explanation.outputs == system(values)
    assert explanation.as_dict()["blanks"] == {"soil": "peat", "rain": None}
    for words in ("soil = peat (unseen)", "rain is blank", "sown_weekday = Sun", "Probabilities"):
        assert words in str(explanation)


@pytest.mark.parametrize(
    "choices",
    [
        {},
        {"values": {"soil": "loam", "rain": None, "sown": "2021-04-04", "noise": 0}},
        {"surface": ["soil"], "values": {"sown": "2021-04-04"}},
        {"surface": ["rain", "soil"]},
    ],
)
def test_plots_name_the_labels(system, choices):
    assert {"clay", "loam", "sand"} <= {x.get_text() for x in system.plot(**choices).findobj(Text)}


def test_a_surface_holds_a_category_at_a_real_label(table):
    soil = pl.when(pl.col("noise") > 0.1).then("soil")
    system = fmltool.learn(table.with_columns(soil), generations=1).system
    assert "soil = clay" in system.plot(surface=["rain"]).get_suptitle()


def test_diff_compares_categories_by_label(system):
    soil = system.by_name["soil"]
    swapped = replace(soil.encoding, labels=("loam", "clay", "sand"))
    difference = fmltool.diff(system, system.with_variables(replace(soil, encoding=swapped)))
    assert [change.name for change in difference.changes] == ["soil: labels"]
    assert difference.gaps[0].at["soil"] in ("clay", "loam")


def test_diff_gives_the_terms_of_a_category_by_their_labels():
    system = fmltool.load(SAMPLES.parent / "tests/data/learned/ga-mixed-classes.fml")
    soil = system.by_name["soil"]
    shape = fmltool.PointSet(((0, 0.25), (1, 0), (2, 0), (3, 0), (4, 1)))
    terms = (replace(soil.terms[0], shape=shape), *soil.terms[1:])
    (change,) = fmltool.diff(system, system.with_variables(replace(soil, terms=terms))).changes
    assert (change.after, change.moved, change.degree) == ("sand, blank (0.25)", None, 1)


def test_it_validates_cleanly(system):
    assert fmltool.validate(system) == []
