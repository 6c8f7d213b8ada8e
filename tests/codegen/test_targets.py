"""Generated code is compiled and run, and gives what the engine gives."""

import re
import sys
import warnings
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pytest
from codegen.targets import CPP, C, Job, run, run_c, run_scripts
from places import EVALUATING_PROBES, ROOT, SAMPLES, WORKLOADS, right_values
from random_outputs import driven, random_output, round_output
from random_systems import random_task

import fmltool
from fmltool import model
from fmltool.engine import Engine, Flag
from fmltool.errors import ConversionError
from fmltool.formats import codegen, save
from fmltool.model.sampling import sample_inputs

pytestmark = pytest.mark.filterwarnings("ignore")
REFUSED = {"activation_DRP", "activation_DRS", "singleton_beside_area"}
STRAIGHT = ["trapezoid", "triangle", "points"]


def random_systems(seed):
    random = np.random.default_rng(seed)
    for activation, accumulation in product(("MIN", "PROD"), ("MAX", "custom_SUM")):
        yield driven(random_output(random, STRAIGHT, accumulation=accumulation), activation)
    yield driven(round_output(random))
    yield driven(random_output(random, ["gaussian", "bell", "spline", "pi"]))
    yield random_task(seed)[0]


@cache
def systems():
    with warnings.catch_warnings(action="ignore"):
        paths = [*EVALUATING_PROBES, SAMPLES / "tipper.fml", SAMPLES / "pendulum.fml"]
        paths += [WORKLOADS / "tsk-32.fml", WORKLOADS / "mamdani-81.fml"]
        found = {re.sub(r"\W", "_", path.stem): fmltool.load(path) for path in paths}
    found["bent_edges"] = random_task(6)[0]
    found["extended"] = found["pendulum"].with_outside("extend")
    tipper = found["tipper"]
    unruled = replace(tipper.outputs[0], name="unruled", default=7)
    found["unruled"] = replace(tipper, variables=(*tipper.variables, unruled))
    linear = found["tsk_32"]
    found["one_clipped"] = linear.with_variables(replace(linear.inputs[0], clipped=True))
    chain = found["chain_forward"]
    found["undefined"] = chain.with_variables(*(replace(v, default=np.nan) for v in chain.outputs))
    return found | {f"random{k}": each for k, each in enumerate(random_systems(0))}


@pytest.fixture(autouse=True, scope="module")
def quick_measurement():
    """Measure on fewer points, and only once for the languages that share a precision."""
    measure, known = codegen._refined, {}

    def once(system, precision):
        if (id(system), precision) not in known:
            known[id(system), precision] = system, measure(system, precision)
        return known[id(system), precision][1]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(codegen, "POINTS", 100)
        patch.setattr(codegen, "_TEST_VECTORS", 2)
        patch.setattr(codegen, "_refined", once)
        yield


def generate(named, folder, suffix, precision):
    """The systems that are not refused, each with its file and the bound that it states."""
    for name, system in named.items():
        try:
            notes = save(system, folder / f"{name}{suffix}", precision=precision, self_test=True)
        except ConversionError:
            assert precision == "fixed" or name in REFUSED, name
        else:
            bounds = [float(x) for x in re.findall(r"the bound is (.*)\)", "\n".join(notes))]
            yield system, folder / f"{name}{suffix}", np.array(bounds)


def rows_for(system, path, precision, count=40):
    """Random rows, one outside the domains and a blank. In double, also those of a probe."""
    rows = sample_inputs(system, count, np.random.default_rng(1))
    rows[0] += np.ptp(rows, axis=0) * 1.1
    rows[1, 0] = np.nan
    table = ROOT / "tests/data/probes" / f"{path.stem}.csv"
    if precision == "double" and table.exists():
        columns = right_values(table)
        rows = np.vstack([rows, np.column_stack([columns[x] for x in system.input_names])])
    return rows.astype(np.float32).astype(float) if precision == "single" else rows


def faults(system, rows, flags, values, bounds, ends=None):
    wanted = Engine(system).evaluate(rows)
    for output, right, found, bound in zip(
        system.outputs, wanted.values, values.T, bounds, strict=True
    ):
        span = ends[output.name] if ends else getattr(output, "span", right[np.isfinite(right)])
        right = right.clip(*span) if ends else right
        if not np.allclose(found, right, 0, bound * (np.ptp(span) or 1), equal_nan=True):
            yield system.file or system, output.name, np.nanmax(abs(found - right)) / np.ptp(span)
    blank = wanted.flagged(Flag.BLANK)
    if any(flags[~blank] != wanted.flags[~blank]) or not all(flags[blank].astype(int) & Flag.BLANK):
        yield system.file or system, "flags"


def c_faults(named, folder, precision, compiler):
    made = list(generate(named, folder, ".h", precision))
    jobs = [Job(path, rows_for(system, path, precision)) for system, path, _ in made]
    found = []
    for (system, _, bounds), job, results in zip(made, jobs, run_c(jobs, compiler), strict=True):
        found += faults(system, job.rows, results[:, 0], results[:, 1:], bounds)
    return found, len(made)


def fixed_point_faults(named, folder, compiler):
    made, random = list(generate(named, folder, ".h", "fixed")), np.random.default_rng(1)
    jobs = [Job(p, random.integers(-32767, 32768, (60, len(s.inputs)))) for s, p, _ in made]
    found = []
    for (system, path, bounds), job, results in zip(made, jobs, run_c(jobs, compiler), strict=True):
        text = path.read_text()
        assert not re.search(r"\b(float|double)\b", text)
        macros = [
            float(x) for x in re.findall(r"_(?:MIN|MAX) \(?([^)\n]*)", text.split("*/", 1)[1])
        ]
        ends = np.reshape(macros, (-1, 2))
        assert ends[: len(system.inputs)].tolist() == [[*x.span] for x in system.inputs]
        numbers = np.hstack([job.rows, results[:, 1:]])
        meant = ends[:, 0] + (numbers + 32767) / 65534 * (ends[:, 1] - ends[:, 0])
        rows, values = np.split(np.where(numbers < -32767, np.nan, meant), [len(system.inputs)], 1)
        spans = dict(zip(system.output_names, ends[len(system.inputs) :], strict=True))
        found += faults(system, rows, results[:, 0], values, bounds, spans)
    return found, len(made)


@pytest.mark.parametrize(
    ("precision", "compiler"), [("single", C), ("double", CPP)], ids=["C", "C++"]
)
def test_c(precision, compiler, tmp_path):
    found, count = c_faults(systems(), tmp_path, precision, compiler)
    assert found == []
    assert count == len(systems()) - len(REFUSED) > 120


def test_fixed_point(tmp_path):
    found, count = fixed_point_faults(systems(), tmp_path, C)
    assert found == []
    assert count > 60


@pytest.mark.parametrize(
    ("suffix", "python"),
    [(".js", "node"), (".py", sys.executable), (".py", "micropython")],
    ids=["node", "python", "micropython"],
)
def test_scripts(suffix, python, tmp_path):
    made = list(generate(systems(), tmp_path, suffix, "double"))
    tables = [rows_for(system, path, "double", 10) for system, path, _ in made]
    jobs = [
        Job(path, [dict(zip(system.input_names, row, strict=True)) for row in rows.tolist()])
        for (system, path, _), rows in zip(made, tables, strict=True)
    ]
    found = []
    for (system, _, bounds), rows, results in zip(
        made, tables, run_scripts(jobs, python), strict=True
    ):
        flags = np.array([row[0] for row in results])
        values = np.array(
            [[row[1][name] for name in system.output_names] for row in results], float
        )
        found += faults(system, rows, flags, values, bounds)
    assert found == []


@pytest.mark.parametrize("name", ["tipper", "pendulum", "tsk_32", "chain_forward"])
def test_closed_forms_state_their_tighter_bound(name, tmp_path):
    for precision, bound in (("double", 1e-9), ("single", 1e-4)):
        ((_, _, bounds),) = generate({name: systems()[name]}, tmp_path, ".h", precision)
        assert set(bounds) == {bound}


@cache
def learned():
    """What each method makes of a table with categories and blanks, and some rows for it."""
    random = np.random.default_rng(0)
    size, age = random.uniform(0, 10, (2, 300))
    colour = random.choice(["red", "dark green", "blue"], 300)
    price = size * (1 + (colour == "red")) - age / 3
    table = {"size": size, "age": np.where(age > 9, np.nan, age), "colour": colour}
    kind = np.array(["low", "fair", "high"])[np.digitize(price, [3, 8])]
    made = {
        f"{method}_{target}".replace("-", "_"): fmltool.learn(
            table | {target: column}, target=target, method=method, **options
        ).system
        for target, column, method, options in [
            ("price", price, "ga", {}),
            ("kind", kind, "ga", {}),
            ("price", price, "tsk", {"rules": 6}),
            ("cost", price, "mbgd-rda", {"rules": 4, "components": 2}),
            ("kind", kind, "nefclass-m", {}),
        ]
    }
    rows = [{name: column[k].item() for name, column in table.items()} for k in range(40)]
    rows += [rows[1] | {"age": " "}, {"size": None, "age": 3.0, "colour": "pink"}]
    return made, [*rows, rows[0] | {"colour": None}]


@pytest.mark.parametrize("suffix", [".js", ".py"])
def test_scripts_take_labels_and_blanks(suffix, tmp_path):
    named, rows = learned()
    made = list(generate(named, tmp_path, suffix, "double"))
    for (system, _, _), results in zip(
        made, run_scripts([Job(p, rows) for _, p, _ in made]), strict=True
    ):
        for row, (_, outputs, scores) in zip(rows, results, strict=True):
            assert outputs == pytest.approx(system(**row))
            if scores:
                wanted = Engine(system).predict_scores(row)["kind"]
                assert scores["kind"] == pytest.approx({k: x.item() for k, x in wanted.items()})


def test_c_takes_constants_and_gives_scores(tmp_path):
    named, rows = learned()
    made = list(generate(named, tmp_path, ".h", "single"))
    table = {name: [row[name] for row in rows] for name in rows[0]}
    encoded = [Engine(system).encode(table).numbers for system, _, _ in made]
    given = [numbers.copy() for numbers in encoded]
    for numbers, (system, _, _) in zip(given, made, strict=True):
        numbers[-1, system.encoded_names.index("colour")] = np.nan
        numbers[-2, system.encoded_names.index("colour")] = 1.5  # the constant of no label
        numbers[-2, system.encoded_names.index("size")] = np.nan
    jobs = [Job(path, numbers) for (_, path, _), numbers in zip(made, given, strict=True)]
    compiler = (*CPP, "-O2")
    for (system, path, _), numbers, results in zip(
        made, encoded, run_c(jobs, compiler), strict=True
    ):
        engine = Engine(system)
        scores = engine.class_scores(numbers).get("kind", {})
        wanted = np.column_stack([*engine.evaluate(numbers).values, *scores.values()])
        assert results[:, 1:] == pytest.approx(wanted, abs=1e-4)
        code = system.encodings["colour"].numbers["dark green"]
        assert f"#define {path.stem}_colour_dark_green {code}f" in path.read_text()


def test_gaussians_far_from_their_centres_in_single_precision(tmp_path):
    terms = tuple(model.Term(f"t{k}", model.Gaussian(k, 0.1)) for k in range(1, 10, 2))
    x = model.FuzzyVariable("x", terms[:2], (0, 10))
    y = model.FuzzyVariable("y", terms, (0, 10), default=np.nan, is_output=True)
    pairs = zip(x.terms, terms[::3], strict=True)
    rules = [
        model.Rule((model.Clause("x", a.name),), (model.Clause("y", b.name),)) for a, b in pairs
    ]
    system = fmltool.System((x, y), (model.RuleBase(tuple(rules)),))
    assert c_faults({"far": system}, tmp_path, "single", C) == ([], 1)


@pytest.mark.parametrize("complement", [False, True])
def test_a_tsukamoto_curve_is_inverted_exactly_where_it_is_level(complement, tmp_path):
    points = ((0, 1), (1, 1), (2, 0.5), (3, 0.5), (4, 0), (5, 0))
    term = model.Term("low", model.PointSet(points, "cubic"), complement)
    steps = model.PointSet(((0, 0.5), (1, 0.5), (2, 1), (3, 1)))
    variables = [
        fmltool.Input("x", (0, 3), {"high": steps}),
        model.TsukamotoVariable("y", (term,), (0, 5)),
    ]
    system = fmltool.build(variables, "if x is high then y is low")
    assert c_faults({"level": system}, tmp_path, "double", C) == ([], 1)


def test_a_point_set_ends_with_its_vertical_edges(tmp_path):
    terms = {
        "block": model.PointSet(((1, 0), (1, 1), (1.5, 0.5), (2, 1), (2, 0))),
        "peak": model.Gaussian(3, 1),
    }
    variables = [fmltool.Input("x", (0, 4), terms), fmltool.Output("y", (0, 4), terms)]
    system = fmltool.build(variables, [f"if x is {term} then y is {term}" for term in terms])
    assert c_faults({"edges": system}, tmp_path, "double", C) == ([], 1)


def test_small_weights_keep_their_digits_in_fixed_point(tmp_path):
    system = systems()["singletons_COG"]
    (base,) = system.rule_bases
    rules = tuple(replace(rule, weight=0.0007 * k) for k, rule in enumerate(base.rules, 1))
    system = replace(system, rule_bases=(replace(base, rules=rules),))
    system = system.with_variables(replace(system.outputs[0], accumulation="BSUM"))
    assert fixed_point_faults({"small": system}, tmp_path, C) == ([], 1)


ODD_NAMES = [
    *("int", "END_IF", "__proto__", "x", "X", "1st", "温度", "Größe", "a b", "a_b", "left", "nan"),
    *("*/ #error /*", "*) x (*", "??/", "end\\", '"; throw 1; "', "</script>", "a\u2028b()"),
    *("coding: utf-7", "{0} %s", "😀", "ARRAYS", "a\nb"),
]


def oddly_named(offset):
    names = (ODD_NAMES[(offset + k) % len(ODD_NAMES)] for k in range(100))
    terms = tuple(model.Term(next(names), model.Triangle(k - 1, k, k + 1)) for k in range(3))
    a, b, y = (model.FuzzyVariable(next(names), terms, (0, 2), next(names)) for _ in range(3))
    labels = tuple(next(names) for _ in terms)
    points = tuple(replace(term, shape=model.Singleton(k)) for k, term in enumerate(terms))
    y = replace(y, is_output=True)
    if offset % 2:
        y = replace(y, terms=points, defuzzifier="LM", classes=model.Classes(labels))
    rules = tuple(
        model.Rule(
            (
                model.Clause(a.name, p.name),
                model.Clause(b.name, q.name, "very" if k == 4 else None),
            ),
            (model.Clause(y.name, terms[k % 3].name),),
            name=next(names),
        )
        for k, (p, q) in enumerate(product(terms, terms))
    )
    return fmltool.System((a, b, y), (model.RuleBase(rules),), name=next(names))


def test_names_stay_text(tmp_path):
    named = {f"odd{k}": oddly_named(k) for k in range(len(ODD_NAMES))}
    made = list(generate(named, tmp_path, ".h", "double"))
    results = run_c([Job(path, [[0.4, 1.2]]) for _, path, _ in made])
    for system, rows in zip(named.values(), results, strict=True):
        assert rows[0, 1] == pytest.approx(Engine(system).evaluate([[0.4, 1.2]]).values[0, 0])
    for suffix in (".js", ".py"):
        made = list(generate(named, tmp_path, suffix, "double"))
        jobs = [Job(p, [dict(zip(s.input_names, (0.4, 1.2), strict=True))]) for s, p, _ in made]
        for (system, path, _), job, ((_, outputs, _),) in zip(
            made, jobs, run_scripts(jobs), strict=True
        ):
            assert outputs == pytest.approx(Engine(system).predict_row(job.rows[0]))
            assert suffix == ".py" or "</script" not in path.read_text()
    for _, path, _ in generate(named, tmp_path, ".st", "double"):
        code = re.sub(r"\(\*((?!\(\*).)*?\*\)", "", path.read_text(), flags=re.DOTALL)
        assert re.fullmatch(r"[\w\s:;=<>+\-*/(),.\[\]]*", code, re.ASCII)
        assert not re.search(r"__|\(\*|\*\)|#|throw 1", code)


@pytest.mark.parametrize("precision", ["single", "fixed"])
def test_it_compiles_for_an_arduino(precision, tmp_path):
    save(systems()["pendulum"], tmp_path / "pd.h", precision=precision)
    source, flags = ROOT / "benchmarks/runners/avr_size.c", ["-Os", "-Wall", "-Wextra", "-Werror"]
    run("avr-g++", "-mmcu=atmega328p", *flags, f"-I{tmp_path}", source, "-o", tmp_path / "pd.elf")
    symbols = run("avr-nm", tmp_path / "pd.elf")
    assert ("__mulsf3" in symbols) == (precision == "single")
    assert not re.search(r" [dD] .*pd_", symbols), "a table is in RAM"
