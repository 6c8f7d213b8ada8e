"""What both classifiers promise, seen through `fmltool.learn` and the saved file."""

import numpy as np
import pytest
from click.testing import CliRunner
from threadpoolctl import threadpool_limits

import fmltool
from fmltool.checks.coverage import find_covered, find_gaps
from fmltool.cli import main
from fmltool.errors import LearningError
from fmltool.learning.plan import make_plan
from fmltool.model import Gaussian, Singleton

pytestmark = pytest.mark.filterwarnings("ignore::fmltool.FmlWarning", "error::RuntimeWarning")
both_methods = pytest.mark.parametrize("method", ["nefclass", "nefclass-m"])


def table_of(rows, labels):
    return {**{f"x{n}": column for n, column in enumerate(rows.T)}, "kind": np.array(labels)}


def blobs(seed=0, labels=("a", "b", "c"), inputs=4, size=30):
    """Class k lies six deviations out along input k. Further inputs are noise."""
    classes = np.repeat(range(len(labels)), size)
    rows = np.random.default_rng(seed).normal(size=(len(classes), inputs))
    rows[range(len(rows)), classes] += 6
    return table_of(rows, np.array(labels)[classes])


def disc(seed, count):
    """A disc between two half planes, and two inputs of noise. No straight lines part them."""
    rows = np.random.default_rng(seed).uniform(-1, 1, (count, 4))
    sides = np.where(rows[:, 0] > 0, "right", "left")
    return table_of(rows, np.where(np.hypot(rows[:, 0], rows[:, 1]) < 0.6, "disc", sides))


def learn_gaussians(table, **options):
    return fmltool.learn(table, method="nefclass-m", **options)


def accuracy(system, table):
    return np.mean(system.predict(table)["kind"] == table["kind"])


def conditional_rules(system):
    return [rule for rule in system.rules if rule.conditions[0].modifier != "any"]


def saved(system, folder):
    system.save(folder / "classifier.fml")
    return fmltool.load(folder / "classifier.fml")


@pytest.mark.parametrize(("method", "bound"), [("nefclass", 0.83), ("nefclass-m", 0.96)])
def test_held_out_accuracy_on_curved_classes(method, bound):
    untuned, tuned = (
        np.mean(
            [
                accuracy(
                    fmltool.learn(disc(seed, 400), method=method, **options).system, disc(99, 2000)
                )
                for seed in range(3)
            ]
        )
        for options in ({"generations": 0}, {})
    )
    assert tuned > max(bound, untuned + 0.01)


@both_methods
def test_recognises_unseen_rows_through_a_schema_valid_file(method, tmp_path):
    system = saved(fmltool.learn(blobs(), method=method).system, tmp_path)
    assert accuracy(system, blobs(seed=1)) >= 0.95
    findings = fmltool.validate(tmp_path / "classifier.fml", strict=True)
    assert [finding for finding in findings if finding.severity == "error"] == []


@pytest.mark.parametrize(
    ("method", "conjunction", "accumulation"),
    [("nefclass", "MIN", "MAX"), ("nefclass-m", "PROD", "BSUM")],
)
def test_layout_uses_standard_keywords(method, conjunction, accumulation):
    system = fmltool.learn(blobs(), method=method, rules=6).system
    (output,), (base,) = system.outputs, system.rule_bases
    assert [term.shape for term in output.terms] == [Singleton(1), Singleton(2), Singleton(3)]
    assert (output.defuzzifier, output.default, output.accumulation) == ("LM", 0, accumulation)
    assert (base.kind, base.and_method, base.activation) == ("mamdani", conjunction, conjunction)


def test_weights_of_a_class_never_reach_the_bound_of_the_sum():
    rules = learn_gaussians(blobs(), rules=12).system.rules
    sums = [sum(r.weight for r in rules if r.conclusions[0].term == label) for label in "abc"]
    assert 0.9 < max(sums) <= 1


@both_methods
@pytest.mark.parametrize(
    "labels",
    [
        ("a b", "a_b", "<&\"'>"),
        ("01", "1", "1.0"),
        ("猫", "Ünï 😀", "x\ty"),
        ("x0", "kind", "rule1"),
    ],
)
def test_labels_survive_exactly(method, labels, tmp_path):
    table = blobs(labels=labels)
    system = saved(fmltool.learn(table, method=method, rules=3).system, tmp_path)
    assert set(system.outputs[0].classes.labels) == set(labels)
    assert accuracy(system, table) >= 0.95


@both_methods
def test_the_same_seed_gives_the_same_system_on_any_number_of_threads(method):
    table, systems = blobs(inputs=60, size=150), []
    for threads in (1, 2):
        with threadpool_limits(threads):
            result = fmltool.learn(table, method=method, rules=9, generations=8, threads=threads)
        systems.append((result.system.variables, result.system.rules, result.history))
    assert systems[0] == systems[1]


@both_methods
def test_rules_is_the_total_and_terms_is_for_each_input(method):
    system = fmltool.learn(blobs(), method=method, rules=7, terms=4, prune=False).system
    assert len(conditional_rules(system)) == 7
    assert {len(variable.terms) for variable in system.inputs} == {4}


@both_methods
def test_pruning_drops_noise_and_keeps_every_input_declared(method):
    system = fmltool.learn(blobs(inputs=20), method=method).system
    assert np.mean([len(rule.conditions) for rule in conditional_rules(system)]) <= 5
    assert len(system.inputs) == 20
    assert accuracy(system, blobs(seed=1, inputs=20)) >= 0.9


def test_rules_with_few_rows_each_all_keep_the_same_inputs():
    system = learn_gaussians(blobs(inputs=20, size=5), rules=6).system
    assert (
        len(
            {
                tuple(clause.variable for clause in rule.conditions)
                for rule in conditional_rules(system)
            }
        )
        == 1
    )


def test_unpruned_triangles_leave_wide_rows_unrecognised():
    system = fmltool.learn(blobs(inputs=30), method="nefclass", prune=False).system
    answers = system.predict(blobs(seed=1, inputs=30))["kind"]
    assert np.mean([answer is None for answer in answers]) > 0.5


@pytest.mark.parametrize("seed", range(4))
def test_tuned_triangles_keep_the_constraints(seed):
    random = np.random.default_rng(seed)
    rows = random.exponential(size=(120, 2))
    table = table_of(rows, np.where(rows[:, 0] + random.normal(0, 0.3, 120) > rows[:, 1], "a", "b"))
    start, tuned = (
        fmltool.learn(table, method="nefclass", terms=2 + seed, generations=passes).system
        for passes in (0, 30)
    )
    assert tuned.inputs != start.inputs
    for variable in tuned.inputs:
        assert (find_gaps(variable), find_covered(variable)) == ([], [])
        corners = [term.shape.parameters for term in variable.terms]
        assert all(list(points) == sorted(points) for points in corners)


@pytest.mark.parametrize("terms", [None, 7])
def test_gaussian_terms_are_numbered_by_rising_centre(terms):
    for variable in learn_gaussians(blobs(), rules=9, terms=terms).system.inputs:
        assert all(isinstance(term.shape, Gaussian) for term in variable.terms)
        centers = [term.shape.center for term in variable.terms]
        assert centers == sorted(centers)
        assert [term.name for term in variable.terms] == [
            f"level_{n + 1}" for n in range(len(centers))
        ]
        assert variable.domain[0] <= centers[0] <= centers[-1] <= variable.domain[1]


@pytest.mark.parametrize("objective", ["cross-entropy", "squared-error"])
def test_far_from_every_rule_the_scores_are_the_classes_priors(objective, tmp_path):
    table = {name: column[:75] for name, column in blobs(inputs=3).items()}
    system = saved(learn_gaussians(table, objective=objective).system, tmp_path)
    far = np.array([[40, 40, 40], [-40, -40, -40], [1e6, -1e6, 1e6]])
    scores = np.column_stack(list(system.class_scores(far)["kind"].values()))
    np.testing.assert_allclose(scores, [[0.4, 0.4, 0.2]] * 3, atol=0.01)
    assert len(set(np.float32(scores[0]))) == 3
    assert not fmltool.validate(tmp_path / "classifier.fml")
    assert system.class_scores(np.array([[0, 0, 6]]))["kind"]["c"][0] > 0.9


def test_the_number_of_rules_follows_the_data():
    rows = np.random.default_rng(0).uniform(-1, 1, (600, 2))
    crossed = table_of(rows, np.where(rows[:, 0] * rows[:, 1] > 0, "a", "b"))
    system = learn_gaussians({name: column[:300] for name, column in crossed.items()}).system
    assert accuracy(system, crossed) > 0.95
    assert len(conditional_rules(learn_gaussians(blobs()).system)) == 3


@pytest.mark.parametrize("objective", ["cross-entropy", "squared-error"])
@pytest.mark.parametrize("selection", ["clusters", "best-per-class"])
def test_four_hundred_inputs_are_no_trouble(selection, objective):
    random = np.random.default_rng(0)
    classes = np.tile(range(4), 16)
    rows = random.normal(size=(4, 400))[classes] + random.normal(size=(64, 400))
    train, test = (table_of(rows[part], classes[part]) for part in (slice(32), slice(32, None)))
    options = {"selection": selection, "objective": objective, "rules": 8, "generations": 20}
    result = fmltool.learn(train, method="nefclass-m", **options)
    assert np.mean(result.system.predict(test)["kind"] == test["kind"].astype(str)) >= 0.9
    assert result.history[-1].best < result.history[0].best


@pytest.mark.parametrize(("factor", "offset"), [(1e-12, 0), (1e100, 0), (1, 1.7e9)])
@both_methods
def test_units_do_not_matter(method, factor, offset):
    table = {n: x if n == "kind" else x * factor + offset for n, x in blobs().items()}
    assert accuracy(fmltool.learn(table, method=method, rules=3).system, table) >= 0.95


@both_methods
def test_one_mistyped_value_does_not_cost_its_input(method):
    table = blobs(labels=("a", "b"), inputs=2)
    table["x0"][0], table["x1"][1] = 99999, -99999
    system = fmltool.learn(table, method=method).system
    assert accuracy(system, blobs(seed=1, labels=("a", "b"), inputs=2)) >= 0.9


def test_a_threshold_leaves_doubtful_rows_unrecognised(tmp_path):
    table = blobs(labels=("a", "b"), inputs=2)
    system = saved(learn_gaussians(table, rules=2, threshold=0.9).system, tmp_path)
    line = np.linspace(0, 6, 61)
    answers = system.predict({"x0": line, "x1": 6 - line})["kind"]
    assert (answers[0], answers[-1]) == ("b", "a")
    assert None in list(answers[20:41])


@both_methods
def test_a_class_of_one_row_gets_a_rule_and_a_note(method):
    table = {name: column[:61] for name, column in blobs().items()}
    result = fmltool.learn(table, method=method)
    assert result.system.predict(table)["kind"][-1] == "c"
    assert any("single row" in note and "'c'" in note for note in result.notes)


@both_methods
def test_as_many_labels_as_rows_give_a_model_and_a_question(method):
    result = fmltool.learn(table := blobs(labels=tuple("abcdef"), inputs=6, size=1), method=method)
    assert accuracy(result.system, table) == 1
    assert any("right target" in note for note in result.notes)


@both_methods
def test_rows_that_cannot_be_told_apart_give_a_sound_model(method):
    table = table_of(np.ones((9, 2)), list("aaaaaabbb"))
    system = fmltool.learn(table, method=method, inputs=["x0", "x1"]).system
    assert system(x0=1, x1=1) == {"kind": "a"}


@both_methods
def test_a_long_table_is_sampled_without_losing_a_rare_class(method):
    rows = np.random.default_rng(0).normal(size=(45_000, 1))
    rows[:20] += 20
    table = table_of(rows, np.where(np.arange(len(rows)) < 20, "rare", "usual"))
    result = fmltool.learn(table, method=method, rules=2, generations=3)
    assert set(result.system.predict({"x0": rows[:20, 0]})["kind"]) == {"rare"}
    assert any("of the 45,000 rows" in note for note in result.notes)


@both_methods
def test_an_interrupted_run_gives_a_working_classifier(method):
    plan = make_plan(table := blobs(), method=method)
    progress = plan.task.progress
    progress.on_step = lambda *_: setattr(progress, "stopped", True)
    system = fmltool.System.of(plan.fit().system)
    assert len(progress.history) == 1
    assert accuracy(system, table) >= 0.9


@both_methods
@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (blobs(labels=("a",)), {}, "only one class"),
        (blobs(), {"rules": 2}, "each of the 3 classes needs one"),
        (blobs(), {"terms": 1}, "terms must be from 2 to 100"),
        (blobs(), {"threshold": 2}, "threshold must be from 0 to 1"),
        (blobs(), {"selection": "worst"}, "selection must be one of"),
        (table_of(np.arange(3000.0)[:, None] ** 2, range(3000)), {}, "3,000 labels in 3,000 rows"),
    ],
)
def test_refusals_name_their_cause(method, table, options, message):
    with pytest.raises(LearningError, match=message):
        fmltool.learn(table, method=method, **options)


@both_methods
def test_the_genetic_algorithm_tunes_a_learned_classifier(method, tmp_path):
    table = blobs()
    lines = [
        ",".join(table),
        *(",".join(map(str, row)) for row in zip(*table.values(), strict=True)),
    ]
    (tmp_path / "rows.csv").write_text("\n".join(lines))
    start = saved(fmltool.learn(table, method=method, generations=0).system, tmp_path)
    files = [str(tmp_path / name) for name in ("classifier.fml", "rows.csv", "tuned.fml")]
    run = CliRunner().invoke(main, ["learn", *files[:2], "-o", files[2], "--generations", "3"])
    assert run.exit_code == 0, run.output
    tuned = fmltool.load(files[2])
    assert tuned.outputs[0].classes == start.outputs[0].classes
    assert accuracy(tuned, table) >= accuracy(start, table)
