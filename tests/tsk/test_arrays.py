"""Our own .npz files, and what all trained formats share."""

import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from places import SAMPLES, WORKLOADS

import fmltool
from fmltool.errors import ConversionError, FmlError, FormatError
from fmltool.formats.trained import gaussian_tsk, mat, npz
from fmltool.formats.trained.gaussian_tsk import GaussianTsk
from fmltool.model import Clause, Component, Projection, Triangle

pytestmark = pytest.mark.filterwarnings("ignore:.*outside:fmltool.FmlWarning")


def test_arrays_become_valid_fml_and_come_back_unchanged(arrays, by_hand, random, run):
    np.savez("model.npz", **arrays)
    assert "largest difference" in run("convert", "model.npz", "model.fml").stdout
    assert run("validate", "--strict", "model.fml").exit_code == 0
    system, rows = fmltool.load("model.fml"), random.normal(size=(20, 3))
    assert (system.input_names, system.output_names) == (("x1", "x2", "x3"), ("y",))
    np.testing.assert_allclose(system.predict(rows)["y"], by_hand(**arrays, rows=rows))
    assert "largest difference" in run("convert", "model.fml", "back.npz").stdout
    with np.load("back.npz", allow_pickle=False) as back:
        assert all(np.array_equal(back[name], array) for name, array in arrays.items())


def test_names_domains_and_several_outputs_survive(scatter, tmp_path):
    labels = {
        "input_names": ["wind speed", "温度", "rule1"],
        "output_names": ["EBWR(t)", "y"],
        "domains": [[-1, 1], [0, 5], [-3, 2]],
    }
    fmltool.from_arrays(vars(scatter) | labels).save(tmp_path / "model.fml")
    back = fmltool.to_arrays(fmltool.load(tmp_path / "model.fml"))
    assert {name: back[name].tolist() for name in labels} == labels
    assert np.array_equal(back["coefficients"], scatter.coefficients)


def test_a_projection_is_kept_or_refused(arrays, tmp_path):
    components = tuple(Component(f"x{n}", n, (1.0, n, 0.5, -n * n)) for n in (1, 2, 3))
    system = replace(fmltool.from_arrays(arrays), projection=Projection(tuple("abcd"), components))
    system.save(tmp_path / "model.npz")
    assert fmltool.load(tmp_path / "model.npz") == system
    with pytest.raises(ConversionError, match="principal components"):
        system.save(tmp_path / "model.mat")


@pytest.mark.parametrize(
    ("kind", "scale"),
    [
        ("standard", lambda x: (x - x.mean(axis=0)) / x.std(axis=0)),
        ("minmax", lambda x: (x - x.min(axis=0)) / np.ptp(x, axis=0)),
    ],
)
def test_a_table_gives_names_domains_and_scaling(kind, scale, arrays, by_hand, random, run):
    table = random.normal([10, -500, 0, 70], [2, 100, 0.001, 5], (40, 4))
    np.savetxt("data.csv", table, delimiter=",", header="a,b,c,price", comments="")
    np.savez("model.npz", **arrays)
    options = "--table", "data.csv", "--scaling", kind, "--target-scaling", "center"
    assert "a, b, c" in run("convert", "model.npz", "model.fml", *options).stdout
    system = fmltool.load("model.fml")
    right = by_hand(**arrays, rows=scale(table[:, :3])) + table[:, 3].mean()
    np.testing.assert_allclose(system.predict(table[:, :3])["price"], right)
    assert system.by_name["b"].domain == (table[:, 1].min(), table[:, 1].max())
    same = fmltool.load("model.npz", table="data.csv", scaling=kind, target_scaling="center")
    assert same.predict(table[:, :3])["price"] == pytest.approx(right)


def test_offsets_and_scales_can_be_given(arrays, by_hand, random):
    offsets, scales, rows = [1, 2, 3], np.array([2, -1, 0.5]), random.normal(2, 1, (9, 3))
    system = fmltool.from_arrays(arrays, scaling=(offsets, scales), target_scaling=(100, 10))
    right = 100 + 10 * by_hand(**arrays, rows=(rows - offsets) / scales)
    np.testing.assert_allclose(system.predict(rows)["y"], right)


def test_a_named_model_finds_its_columns_in_any_order(arrays):
    table = {
        "c": [5, 6],
        "note": ["p", "q"],
        "extra": [0, 1],
        "b": [3, 4],
        "a": [1, 2],
        "k": [1, 1],
    }
    system = fmltool.from_arrays(arrays | {"input_names": list("abc")}, table=table)
    assert [variable.domain for variable in system.inputs] == [(1, 2), (3, 4), (5, 6)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scaling": "standard"}, "give that table with --table"),
        ({"scaling": "robust"}, "must be one of standard"),
        ({"scaling": ([0, 0, 0], [1, 0, 1])}, "scale of zero"),
        ({"table": np.ones((5, 7))}, "3 inputs and 1 outputs, but the table has 7"),
        ({"table": np.eye(3), "target_scaling": "center"}, "training table's targets"),
        ({"htsk": True}, "does not apply"),
    ],
)
def test_options_that_do_not_fit_are_explained(arrays, options, message):
    with pytest.raises(FmlError, match=message):
        fmltool.from_arrays(arrays, **options)


def test_a_wrong_conversion_writes_nothing(arrays, monkeypatch, run, tmp_path):
    np.savez("model.npz", **arrays)
    monkeypatch.setattr(GaussianTsk, "unscaled", lambda m, *_: replace(m, sigmas=m.sigmas * 1.01))
    result = run("convert", "model.npz", "model.fml")
    assert (result.exit_code, (tmp_path / "model.fml").exists()) == (1, False)
    assert "does not give the model's outputs" in result.stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sigmas": np.eye(5, 3)}, r"sigmas\[0, 1\].*width of zero"),
        ({"sigmas": np.ones((3, 5))}, "must be 5 x 3 .* but is 3 x 5"),
        ({"coefficients": np.ones((5, 3))}, "must be 5 x 4"),
        ({"centers": np.full((5, 3), np.nan)}, "not a finite number"),
        ({"centers": np.ones(5)}, "must have 2 dimensions"),
        ({"centers": np.ones((0, 3))}, "none of them empty"),
        ({"centers": np.ones((5, 3)) * 1j}, "not an array of real numbers"),
        ({"centers": np.full((5, 3), "1")}, "not an array of real numbers"),
        ({"sigmas": np.full((5, 3), 1e308)}, "too large or too small"),
        ({"input_names": ["a", "b"]}, "has 2 names, but the model needs 3"),
        ({"input_names": ["a", "b", "a"]}, "'a' more than once"),
        ({"input_names": ["a", "b", "\x1b[2J"]}, "printable"),
        ({"input_names": np.array(["a", "b", "c"], dtype=object)}, "never loaded"),
        ({"domains": [[0, 1], [2, 1], [0, 1]]}, "from 2 down to 1"),
        ({"projection": np.ones((3, 5))}, "needs 'column_names'"),
    ],
)
def test_faulty_arrays_are_explained(arrays, change, message, tmp_path):
    np.savez(tmp_path / "model.npz", **arrays | change)
    with pytest.raises(FmlError, match=f"model.npz: .*{message}"):
        fmltool.load(tmp_path / "model.npz")


def test_a_misspelt_array_is_named(arrays):
    arrays["centres"] = arrays.pop("centers")
    with pytest.raises(FormatError, match=r"no array 'centers'.*'centres'"):
        fmltool.from_arrays(arrays)


def test_sizes_are_limited():
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("centers.npy", bytes(65 * 2**20))
    with pytest.raises(FormatError, match="limit of 64 MB"):
        npz.read(stream.getvalue())
    with pytest.raises(FormatError, match="20,000 rules"):
        gaussian_tsk.check_model_size(20_001, 1, 1)


@pytest.mark.parametrize("module", [npz, mat])
def test_damaged_files_never_crash(module, arrays, random):
    data, refusals = module.write(fmltool.from_arrays(arrays)).data, 0
    for _ in range(150):
        damaged = bytearray(data[: random.integers(1, 3 * len(data))])
        damaged[random.integers(len(damaged))] ^= int(random.integers(1, 256))
        try:
            module.read(bytes(damaged))
        except FmlError:
            refusals += 1
    assert refusals > 40


def with_first_rule(system, **changes):
    (base,) = system.rule_bases
    rules = (replace(base.rules[0], **changes), *base.rules[1:])
    return replace(system, rule_bases=(replace(base, rules=rules),))


def with_first_term(system, **changes):
    first, *others = system.inputs[0].terms
    return system.with_variables(
        replace(system.inputs[0], terms=(replace(first, **changes), *others))
    )


OBSTACLES = {
    "weight 0.5": lambda s: with_first_rule(s, weight=0.5),
    r"'and' \(MIN\)": lambda s: with_first_rule(s, and_method="MIN"),
    "'or'": lambda s: with_first_rule(s, connector="or"),
    "else part": lambda s: with_first_rule(s, otherwise=s.rules[1].conclusions),
    "does not name 'x3'": lambda s: with_first_rule(s, conditions=s.rules[0].conditions[:2]),
    "'x1' more than once": lambda s: with_first_rule(s, conditions=s.rules[0].conditions * 2),
    "modifier 'not'": lambda s: with_first_rule(s, conditions=(Clause("x1", "mf1_1", "not"),)),
    "Triangle": lambda s: with_first_term(s, shape=Triangle(0, 1, 2)),
    "complement": lambda s: with_first_term(s, complement=True),
    "WTSUM": lambda s: s.with_variables(replace(s.outputs[0], combination="custom_WTSUM")),
}


@pytest.mark.parametrize("reason", OBSTACLES)
def test_a_system_with_no_exact_form_is_refused_with_the_reason(reason, arrays):
    with pytest.raises(ConversionError, match=f"{reason}.*--approximate"):
        fmltool.to_arrays(OBSTACLES[reason](fmltool.from_arrays(arrays)))


def test_a_mamdani_system_converts_only_as_an_approximation(run, random):
    tipper = SAMPLES / "tipper.fml"
    assert "'tip' is a Mamdani output" in run("convert", tipper, "tipper.npz").stderr
    result = run("convert", tipper, "tipper.npz", "--approximate", "--rules", 12)
    original, fitted = fmltool.load(tipper), fmltool.load("tipper.npz")
    rows = random.uniform(0, 10, (2000, 2))
    error = np.std(fitted.predict(rows)["tip"] - original.predict(rows)["tip"])
    assert float(result.stdout.split("RMSE of ")[1].split()[0]) == pytest.approx(error, rel=0.2)
    assert error < 0.3
    assert len(fitted.rules) == 12
    assert [v.domain for v in fitted.inputs] == [v.domain for v in original.inputs]


def test_an_exact_system_is_not_approximated():
    system = fmltool.load(WORKLOADS / "tsk-32.fml")
    assert fmltool.approximate(system).system == system
