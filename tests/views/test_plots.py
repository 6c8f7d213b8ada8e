import subprocess
import sys
import warnings
from dataclasses import replace

import numpy as np
import pytest
from lxml import etree
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text
from places import ROOT, SAMPLES

import fmltool
from fmltool.learning.task import Generation
from fmltool.model import Classes, FuzzyVariable, Singleton, Term, Trapezoid
from fmltool.views.curves import term_curves
from fmltool.views.plots import plot, plot_history, save_figure
from fmltool.views.plots.figures import fonts_for

TIPPER = SAMPLES / "tipper.fml"


@pytest.fixture(scope="module")
def tipper():
    return fmltool.load(TIPPER)


def texts(figure):
    return {text.get_text() for text in figure.findobj(Text)}


@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_each_format_gives_the_same_bytes_twice(run, tmp_path, suffix, start):
    paths = [tmp_path / f"{name}.{suffix}" for name in "ab"]
    for path in paths:
        assert run("plot", TIPPER, "--only", "food", "-o", path).exit_code == 0
    assert paths[0].read_bytes().startswith(start)
    assert paths[0].read_bytes() == paths[1].read_bytes()


def test_a_term_does_not_repeat_the_name_of_its_variable(tipper):
    food = tipper.by_name["food"]
    terms = tuple(replace(term, name=f"food_{term.name}") for term in food.terms)
    assert {"rancid", "delicious"} <= texts(plot(tipper.with_variables(replace(food, terms=terms))))


def test_terms_carry_names_and_units(tipper):
    figure = plot(tipper)
    assert {"food (marks)", "output tip (per cent)", "rancid", "generous"} <= texts(figure)
    xs, degrees = figure.axes[0].lines[0].get_data()
    assert np.nan_to_num(degrees) == pytest.approx(np.interp(xs, [2, 7], [1, 0]))


def test_an_inference_marks_the_output_on_the_clipped_sets(tipper):
    *_, total, mark = plot(tipper, {"food": 8, "service": 3}).axes[-1].lines
    assert total.get_ydata().max() == pytest.approx(2 / 3)
    assert mark.get_xdata()[0] == tipper(food=8, service=3)["tip"]


def test_a_surface_over_one_input_holds_the_other(tipper):
    xs, tips = plot(tipper, {"food": 8}, surface="service").axes[0].lines[0].get_data()
    assert tips == pytest.approx(
        tipper.predict({"service": xs, "food": np.full(len(xs), 8)})["tip"]
    )


def test_a_surface_over_two_inputs_has_the_first_across(tipper):
    grid = plot(tipper, surface=["food", "service"]).axes[1].collections[0].get_array()
    assert grid[30, 80] == pytest.approx(tipper(food=8, service=3)["tip"])


def test_a_tuned_system_lies_over_its_original(tipper, gappy_tipper):
    tuned = fmltool.load(gappy_tipper)
    assert len(plot(tuned, original=tipper, only=["service"]).axes[0].lines) == 6
    figure = plot(tuned, original=tipper, surface=["food", "service"])
    assert {"original", "tuned", "change", "no rule fires"} <= texts(figure)


@pytest.mark.filterwarnings("ignore::fmltool.FmlWarning")
@pytest.mark.parametrize(
    "probe", ["tsukamoto_s", "tsk_order1", "anya_mamdani", "chain_forward", "singletons_COG"]
)
def test_each_kind_of_inference_is_titled_with_its_answer(probe):
    system = fmltool.load(ROOT / f"tests/data/probes/{probe}.fml")
    values = dict.fromkeys(system.input_names, 0.4)
    answer = system.explain(values).answer(system.output_names[-1])
    assert plot(system, values).axes[-1].get_title().startswith(answer)


@pytest.mark.filterwarnings("ignore::fmltool.FmlWarning")
@pytest.mark.parametrize("value", [1e308, -np.inf, np.nan])
def test_a_value_that_no_axis_can_hold(value):
    fan = fmltool.load(SAMPLES / "fan.fml")
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        figure = plot(fan, {"temperature": value, "humidity": 50})
        figure.draw_without_rendering()
    assert figure.axes[0].get_xlim() == (10, 40)


def test_a_classifier_shows_its_scores_and_regions(tipper):
    labels = ("low", "fair", "high")
    terms = tuple(
        Term(term.name, Singleton(10 * at)) for at, term in enumerate(tipper.outputs[0].terms)
    )
    tip = replace(tipper.outputs[0], terms=terms, defuzzifier="LM", classes=Classes(labels))
    classifier, values = tipper.with_variables(tip), {"food": 8, "service": 3}
    assert str(classifier.explain(values)).endswith(
        "fair 66.7%, low 33.3%, high 0.0%\n\ntip = fair"
    )
    spikes = plot(classifier, values).axes[-1].collections[-1].get_offsets()
    assert spikes.ravel().tolist() == pytest.approx([0, 1 / 3, 10, 2 / 3])
    regions = plot(classifier, surface=["food", "service"]).axes[0].collections[0].get_array()
    assert (regions[30, 80], regions[100, 100]) == (1, 2)


def test_a_narrow_term_in_a_placeholder_domain_is_seen():
    variable = FuzzyVariable("x", (Term("t", Trapezoid(1, 1.001, 2, 3.4e38)),), (0, 3.4e38))
    xs, (degrees,) = term_curves(variable)
    assert (xs[0], xs[-1], degrees.max()) == (1, 2, 1)


@pytest.mark.filterwarnings("ignore::fmltool.FmlWarning")
@pytest.mark.parametrize("name", [r"$\nosuch{$", "--><script>x</script>", "_hidden"])
def test_names_are_only_text(tipper_naming, tmp_path, name):
    figure = plot(fmltool.load(tipper_naming(name)), only="service")
    save_figure(figure, tmp_path / "terms.svg")
    assert name in texts(figure)
    assert not etree.parse(tmp_path / "terms.svg").findall(".//{*}script")


@pytest.mark.skipif(bool(fonts_for({"溫"})[1]), reason="no Chinese font is installed")
def test_chinese_names_find_a_font(tmp_path):
    with warnings.catch_warnings(action="error"):
        figure = plot(fmltool.load(SAMPLES / "watering.fml"), only="氣溫")
        save_figure(figure, tmp_path / "terms.pdf")
    assert "溫暖" in texts(figure)


def test_without_a_font_there_is_one_hint(run, tmp_path, monkeypatch):
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    (hint,) = run(
        "plot", SAMPLES / "watering.fml", "-o", tmp_path / "terms.png"
    ).stderr.splitlines()
    assert "fonts-noto-cjk" in hint


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-o", "terms.jpg"], "end it in .png, .svg or .pdf"),
        (["-o", "a.png", "--surface", "fod"], "did you mean 'food'"),
        (["-o", "a.png", "--surface", "food,service,tip"], "one or two inputs"),
        (["-o", "a.png", "--only", "tips"], "did you mean 'tip'"),
        (["-o", "a.png", "food=1"], "service"),
        (
            ["-o", "a.png", "--surface", "food", "--original", SAMPLES / "fan.fml"],
            "of the original",
        ),
    ],
)
def test_faults_are_told_and_nothing_is_written(run, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    result = run("plot", TIPPER, *words)
    assert result.exit_code == 1
    assert message in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("errors", "lines", "scale"),
    [
        ([(9, 20, np.inf), (0.1, 5, 40)], 3, "log"),
        ([(2, 2, 2), (0, 0, 0)], 1, "linear"),
        ([(np.inf,) * 3], 1, "linear"),
        ([], 1, "linear"),
    ],
)
def test_history(errors, lines, scale):
    figure = plot_history([Generation(step, *each) for step, each in enumerate(errors)])
    assert (len(figure.axes[0].lines), figure.axes[0].get_yscale()) == (lines, scale)
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_it_draws_on_given_axes(tipper):
    figure = Figure()
    terms, surface, inference = figure.subplots(1, 3)
    assert plot(tipper, only=["food"], ax=terms) is figure
    plot(tipper, surface=["food", "service"], ax=surface)
    plot(tipper, {"food": 8, "service": 3}, ax=inference)
    assert "rancid" in texts(terms)
    assert surface.get_ylabel().startswith("service")
    assert inference.get_title().startswith("tip = 13.01")
    with pytest.raises(fmltool.FmlError, match="axes for each of 'food'"):
        plot(tipper, ax=terms)


def test_pyplot_knows_a_figure_until_it_is_saved(tipper, tmp_path):
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    figure = plot(tipper, only=["food"])
    assert pyplot.gcf() is figure
    figure.savefig(tmp_path / "terms.svg")
    assert not pyplot.fignum_exists(figure.number)


def test_pyplot_may_be_imported_afterwards_and_holds_only_the_last_figures():
    script = """if True:
        import fmltool
        figures = [fmltool.plot_history([]) for _ in range(18)]
        import matplotlib.pyplot as plt
        assert [plt.figure(number) for number in plt.get_fignums()] == figures[2:]
    """
    subprocess.run([sys.executable, "-c", script], check=True)
