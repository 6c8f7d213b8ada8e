from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.io import loadmat, savemat

import fmltool
from fmltool.errors import ConversionError, FormatError

pytestmark = pytest.mark.filterwarnings("ignore:.*outside:fmltool.FmlWarning")


@pytest.fixture
def grid(random):
    shape = (2, 3)
    return {
        "C": random.normal(size=shape),
        "Sigma": random.uniform(1, 2, shape),
        "W": random.normal(size=(9, 3)),
    }


def save_hdf5(path, arrays):
    """As MATLAB does it: after a header of 512 bytes, and transposed."""
    with pytest.importorskip("h5py").File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            file[name] = array.T if isinstance(array, np.ndarray) else array


SAVERS = {
    "6": savemat,
    "7": lambda path, arrays: savemat(path, arrays | {"log": {"a": "b"}}, do_compression=True),
    "7.3": save_hdf5,
}


@pytest.mark.parametrize("version", SAVERS)
def test_in_a_grid_the_last_input_changes_fastest(version, grid, by_hand, random, tmp_path):
    SAVERS[version](tmp_path / "model.mat", {"RMSEtrain": np.ones((1, 500))} | grid)
    system, rows = fmltool.load(tmp_path / "model.mat"), random.normal(size=(20, 2))
    centers, sigmas = (np.array(list(product(*grid[name]))) for name in ("C", "Sigma"))
    np.testing.assert_allclose(system.predict(rows)["y"], by_hand(centers, sigmas, grid["W"], rows))
    assert [len(variable.terms) for variable in system.inputs] == [3, 3]


def test_a_grid_is_written_as_a_grid_whatever_its_order(grid, tmp_path):
    system = fmltool.from_arrays(grid)
    (base,) = system.rule_bases
    rules = tuple(base.rules[number] for number in (0, 3, 6, 1, 4, 7, 2, 5, 8))
    replace(system, rule_bases=(replace(base, rules=rules),)).save(tmp_path / "model.mat")
    saved = loadmat(tmp_path / "model.mat")
    assert all(np.array_equal(saved[name], array) for name, array in grid.items())
    assert b"Created" not in saved["__header__"]


def test_independent_rules_go_both_ways(arrays, run):
    fmltool.from_arrays(arrays | {"input_names": ["x2", "x1", "z"]}).save("model.fml")
    assert "takes x2, x1, z in this order" in run("convert", "model.fml", "model.mat").stdout
    assert np.array_equal(loadmat("model.mat")["C"], arrays["centers"])
    back = fmltool.to_arrays(fmltool.load("model.mat"))
    assert all(np.array_equal(back[name], array) for name, array in arrays.items())


def test_standard_scaling_is_matlabs_zscore(grid, random):
    rows = random.normal(50, 10, (8, 2))
    scaled = (rows - rows.mean(axis=0)) / rows.std(axis=0, ddof=1)
    folded = fmltool.from_arrays(grid, table=rows, scaling="standard")
    assert folded.predict(rows)["y"] == pytest.approx(
        fmltool.from_arrays(grid).predict(scaled)["y"]
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"W": np.ones((8, 3))}, "'C' must be 8 x 2, or 2 x K"),
        ({"Sigma": np.zeros((2, 3))}, "width of zero"),
        ({"C": {"field": 1}}, "full matrix of real numbers"),
        ({"C": np.ones((2, 3)) * 1j}, "full matrix of real numbers"),
        ({"Sigma": None}, "no array 'Sigma'"),
        ({"Sigma": None, "A": 1, "B": 1, "D": 1}, "trapezoids"),
    ],
)
def test_faulty_files_are_explained(grid, change, message, tmp_path):
    savemat(tmp_path / "bad.mat", {k: v for k, v in (grid | change).items() if v is not None})
    with pytest.raises(FormatError, match=message):
        fmltool.load(tmp_path / "bad.mat")


def test_octaves_text_format_gets_the_way_out(tmp_path):
    (tmp_path / "model.mat").write_text("# Created by Octave\n# name: C\n")
    with pytest.raises(FormatError, match="-v7"):
        fmltool.load(tmp_path / "model.mat")


def test_links_to_other_files_are_not_followed(grid, tmp_path):
    save_hdf5(tmp_path / "other.mat", grid)
    link = pytest.importorskip("h5py").ExternalLink(tmp_path / "other.mat", "C")
    save_hdf5(tmp_path / "model.mat", grid | {"C": link})
    with pytest.raises(FormatError, match="stored in this file"):
        fmltool.load(tmp_path / "model.mat")


def test_two_outputs_are_refused(scatter):
    with pytest.raises(ConversionError, match="hold one output"):
        fmltool.to_arrays(fmltool.from_arrays(vars(scatter)), "mat")
