"""The fixtures come from the real PyTSK, through benchmarks/pytsk_round_trip.py --fixtures."""

import sys
from fractions import Fraction

import numpy as np
import pytest
from places import ROOT

import fmltool
from fmltool.errors import ConversionError, FmlError, FormatError

pytestmark = pytest.mark.filterwarnings("ignore:.*outside:fmltool.FmlWarning")
FIXTURES = ROOT / "tests/data/pytsk"


def trained(name):
    """A state_dict, some rows, and PyTSK's predictions for them."""
    with np.load(FIXTURES / f"{name}.npz") as archive:
        weights = dict(archive)
    return weights, weights.pop("rows"), weights.pop("predictions")


def difference(system, rows, right):
    found = np.column_stack(list(system.predict(rows).values()))
    return (np.abs(found - right) / np.ptp(right, axis=0)).max()


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize("name", sorted(path.stem for path in FIXTURES.iterdir()))
def test_trained_models_convert_both_ways(name, tmp_path):
    (weights, rows, right), htsk = trained(name), "htsk" in name
    fmltool.from_arrays(weights, htsk=htsk).save(tmp_path / "model.fml")
    system = fmltool.load(tmp_path / "model.fml")
    assert difference(system, rows, right) < 1e-5
    back = fmltool.to_arrays(system, "pytsk", htsk=htsk)
    assert all(array.shape == weights[key].shape for key, array in back.items())
    np.testing.assert_allclose(back["antecedent.sigma"], abs(weights["antecedent.sigma"]), 1e-6)
    assert difference(fmltool.from_arrays(back, htsk=htsk), rows, right) < 1e-5


def test_htsk_is_never_guessed():
    weights, rows, right = trained("scatter-htsk-order1")
    with pytest.raises(ConversionError, match="--htsk or --no-htsk"):
        fmltool.from_arrays(weights)
    wrong = fmltool.from_arrays(weights, htsk=False)
    assert difference(wrong, rows, right) > 0.01
    with pytest.raises(ConversionError, match="--htsk or --no-htsk"):
        fmltool.to_arrays(wrong, "pytsk")


@pytest.mark.parametrize(("inputs", "terms"), [(2, 3), (3, 2)])
def test_an_ambiguous_layout_is_never_guessed(inputs, terms, random):
    weights = {
        "antecedent.center": random.normal(size=(inputs, terms)),
        "antecedent.sigma": np.ones((inputs, terms)),
        "cons.weight": random.normal(size=(1, terms**inputs)),
        "cons.bias": np.zeros(1),
    }
    with pytest.raises(ConversionError, match="--layout"):
        fmltool.from_arrays(weights, htsk=False)
    assert len(fmltool.from_arrays(weights, htsk=False, layout="scatter").rules) == terms
    assert len(fmltool.from_arrays(weights, htsk=False, layout="grid").rules) == terms**inputs


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("antecedent.1.weight", "'antecedent.1.weight' belongs to .* LayerNorm"),
        ("antecedent.left_dist", "triangular"),
        ("precons.weight", "without running statistics"),
        ("precons.0.weight", "'precons.0.weight' belongs to"),
        ("head.weight", "'head.weight' belongs to"),
        ("precons.running_mean", "no array 'precons.running_var'"),
        ("cons.bias", "must be a list of 2"),
    ],
)
def test_layers_that_fml_cannot_hold_are_refused_by_name(key, message):
    weights, _, _ = trained("scatter-plain-order1")
    with pytest.raises(FmlError, match=message):
        fmltool.from_arrays(weights | {key: np.ones(3)}, htsk=False)


def test_wrapped_models_are_unwrapped():
    weights, rows, right = trained("grid-plain-batchnorm")
    keys = {key: f"module.{key}".replace("antecedent.", "antecedent.0.") for key in weights}
    checkpoint = {"epoch": 3, "state_dict": {keys[key]: array for key, array in weights.items()}}
    with pytest.warns(fmltool.FmlWarning, match="Sequential"):
        system = fmltool.from_arrays(checkpoint, htsk=False)
    assert difference(system, rows, right) < 1e-5


def test_a_width_below_pytsks_epsilon_gets_the_way_out(arrays):
    system = fmltool.from_arrays(arrays, scaling=(np.zeros(3), np.full(3, 1e-5)))
    with pytest.raises(ConversionError, match="--epsilon 0"):
        fmltool.to_arrays(system, "pytsk", htsk=False)
    sigmas = fmltool.to_arrays(system, "pytsk", htsk=False, epsilon=0)["antecedent.sigma"]
    np.testing.assert_allclose(sigmas.T, 1e-5 * arrays["sigmas"])


def test_without_pytorch_the_message_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "torch", None)
    (tmp_path / "model.pt").touch()
    with pytest.raises(FormatError, match="pip install 'torch>="):
        fmltool.load(tmp_path / "model.pt", htsk=True)


def test_pt_files_go_both_ways(torch, run):
    weights, rows, right = trained("grid-htsk-batchnorm")
    torch.save({key: torch.tensor(array) for key, array in weights.items()}, "model.pt")
    assert run("convert", "model.pt", "model.fml", "--htsk").exit_code == 0
    report = run("convert", "model.fml", "back.pt", "--htsk").stdout
    assert "AntecedentShareGMF(3, 3, high_dim=True" in report
    assert torch.load("back.pt")["cons.weight"].dtype == torch.float32
    assert difference(fmltool.load("back.pt", htsk=True), rows, right) < 1e-5


def test_a_model_that_needs_64_bits_gets_them(torch, arrays, tmp_path):
    system = fmltool.from_arrays(arrays, scaling=(np.full(3, 1e6), np.ones(3)))
    assert ".double()" in system.save(tmp_path / "model.pt", htsk=False)[0]
    assert torch.load(tmp_path / "model.pt")["cons.weight"].dtype == torch.float64


def test_a_changed_weight_fails_the_checksum(torch, arrays, tmp_path):
    path = tmp_path / "model.pt"
    fmltool.from_arrays(arrays).save(path, htsk=False)
    first_center = np.float32(arrays["centers"][0, 0]).tobytes()
    path.write_bytes(path.read_bytes().replace(first_center, bytes(4)))
    with pytest.raises(FormatError, match="damaged"):
        fmltool.load(path, htsk=False)


def test_pickled_objects_are_never_loaded(torch, tmp_path):
    torch.save({"cons.bias": Fraction(1, 2)}, tmp_path / "model.pt")
    with pytest.raises(FormatError, match="never loaded"):
        fmltool.load(tmp_path / "model.pt", htsk=False)


def test_an_unsafe_pytorch_is_refused(torch, monkeypatch, tmp_path):
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)("2.5.1+cpu"))
    (tmp_path / "model.pt").touch()
    with pytest.raises(FormatError, match=r"2\.6 or later, and this is 2\.5\.1"):
        fmltool.load(tmp_path / "model.pt", htsk=False)
