"""The arrays `C`, `Sigma` and `W` of MATLAB's MBGD_RDA (grid) and MBGD_RDA2 (scatter)."""

import io
from collections.abc import Mapping
from typing import Any

from fmltool.common.arrays import Floats
from fmltool.errors import ConversionError, FormatError
from fmltool.formats.registry import Exported, Imported
from fmltool.formats.trained import checking
from fmltool.formats.trained.gaussian import GaussianTsk, is_grid_size
from fmltool.formats.trained.importing import (
    Decoded,
    check_model_size,
    imported,
    lost_names,
    renaming,
)
from fmltool.formats.trained.matlab_files import read_matrices
from fmltool.formats.trained.systems import unprojected_model_of
from fmltool.formats.trained.training_data import ScalingOption, TrainingData
from fmltool.model import FuzzySystem

_KEYS = ("C", "Sigma", "W")
_HEADER = b"MATLAB 5.0 MAT-file, written by fmltool".ljust(116)  # SciPy's would hold the time


def read(
    data: bytes,
    table: Any = None,
    scaling: ScalingOption = None,
    target_scaling: ScalingOption = None,
) -> Imported:
    with checking.unpacking(
        "a .mat file", "write it with save('model.mat', 'C', 'Sigma', 'W', '-v7')"
    ):
        arrays = read_matrices(data, _KEYS)
    return from_arrays(arrays, table, scaling, target_scaling)


def write(system: FuzzySystem) -> Exported:
    from scipy.io import savemat

    model = unprojected_model_of(system)
    arrays, stream = _encode(model), io.BytesIO()
    savemat(stream, arrays)
    is_grid = arrays["C"].shape != model.centers.shape
    layout = "a grid, as in MBGD_RDA" if is_grid else "independent, as in MBGD_RDA2"
    return Exported(
        _HEADER + stream.getvalue()[len(_HEADER) :],
        (f"the rules are {layout}", lost_names(system)),
        renamed=renaming(system, model),
    )


def from_arrays(
    arrays: Mapping[str, Any],
    table: Any = None,
    scaling: ScalingOption = None,
    target_scaling: ScalingOption = None,
) -> Imported:
    # MATLAB's zscore and std divide by n − 1.
    return imported(Decoded(_decode(arrays)), TrainingData(table, scaling, target_scaling, ddof=1))


def to_arrays(system: FuzzySystem) -> dict[str, Floats]:
    return _encode(unprojected_model_of(system))


def _encode(model: GaussianTsk) -> dict[str, Floats]:
    if model.output_count > 1:
        raise ConversionError(
            f"MBGD_RDA's arrays hold one output, and the system has {model.output_count}",
            hint="convert it to .npz or .pt",
        )
    scatter = model.centers, model.sigmas, model.coefficients
    centers, sigmas, coefficients = model.as_grid() or scatter
    return {"C": centers, "Sigma": sigmas, "W": coefficients[0]}


def _decode(arrays: Mapping[str, Any]) -> GaussianTsk:
    if "Sigma" not in arrays and {"A", "B", "C", "D"} <= set(arrays):
        raise FormatError(
            "holds the trapezoids A, B, C and D of MBGD_RDA_T or MBGD_RDA2_T",
            hint="only the Gaussian models, with C, Sigma and W, can be read",
        )
    centers = checking.numbers(arrays, "C", 2)
    sigmas = checking.widths(arrays, "Sigma", centers.shape)
    coefficients = checking.numbers(arrays, "W", 2)
    rules, inputs = len(coefficients), coefficients.shape[1] - 1
    check_model_size(rules, inputs, 1)
    if centers.shape == (rules, inputs):
        return GaussianTsk(centers, sigmas, coefficients[None])
    if len(centers) == inputs and is_grid_size(rules, inputs, centers.shape[1]):
        return GaussianTsk.from_grid(centers, sigmas, coefficients[None])
    raise FormatError(
        f"'W' has {rules} rules over {inputs} inputs, so 'C' must be {rules} x {inputs}, or "
        f"{inputs} x K for a grid of K^{inputs} rules, not {checking.described(centers.shape)}"
    )
