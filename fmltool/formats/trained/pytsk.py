"""PyTSK's `state_dict` and its `.pt` files. PyTorch is needed only to open and write the files."""

import io
import math
import pickle
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.common.gaussian_layer import log_degrees, softmax
from fmltool.common.scaling import Scaling
from fmltool.errors import ConversionError, FormatError
from fmltool.formats.registry import EXACT, Exported, Imported
from fmltool.formats.trained import gaussian_tsk, importer
from fmltool.formats.verify import POINTS
from fmltool.model import FuzzySystem
from fmltool.model.sampling import sample_inputs

_EPSILON, _BATCH_NORM_EPSILON = 1e-8, 1e-5  # the defaults of PyTSK and of PyTorch
_SINGLE_TOLERANCE = 1e-5
_SAFE_TORCH = "2.6"  # in earlier releases, a crafted file runs code even with weights_only
_CHECKPOINT_KEYS = ("state_dict", "model_state_dict", "model")
_SAVE_WEIGHTS = "write it with torch.save(model.state_dict(), path)"
_WRAPPED = "antecedent.0."
RuleLayout = Literal["grid", "scatter"]
_CENTER, _SIGMA = "antecedent.center", "antecedent.sigma"
_WEIGHT, _BIAS = "cons.weight", "cons.bias"
_MEAN, _VARIANCE = "precons.running_mean", "precons.running_var"
_GAIN, _SHIFT = "precons.weight", "precons.bias"
_KEYS = {_CENTER, _SIGMA, _WEIGHT, _BIAS, _MEAN, _VARIANCE, _GAIN, _SHIFT}
_LAYERS = {
    "antecedent.left_dist": "a triangular antecedent",
    "antecedent.right_dist": "a triangular antecedent",
    "antecedent.": "a layer after the Gaussians, such as LayerNorm",
    "precons.": "a layer before the consequents other than a plain BatchNorm1d",
    "": "a layer that PyTSK's TSK model does not have",
}


@dataclass(frozen=True)
class PyTskSettings:
    """What a `state_dict` does not record."""

    htsk: bool | None
    layout: RuleLayout | None
    epsilon: float
    batch_norm_epsilon: float = 0.0

    def __post_init__(self) -> None:
        if self.htsk not in (True, False):
            raise ConversionError(
                "a PyTSK state_dict does not record whether its model is HTSK (high_dim=True), and "
                "the outputs depend on it",
                hint="say so with --htsk or --no-htsk (in Python, htsk=True or htsk=False)",
            )
        if self.layout not in (None, "grid", "scatter"):
            raise ConversionError(f"layout must be 'grid' or 'scatter', not {self.layout!r}")
        if not (0 <= self.epsilon < math.inf and 0 <= self.batch_norm_epsilon < math.inf):
            raise ConversionError("an epsilon must be a finite number, and not negative")

    def variances(self, sigmas: Floats) -> Floats:
        """Those of the plain Gaussians that give the same strengths as PyTSK's (inputs × terms)."""
        return (sigmas**2 + self.epsilon) * (len(sigmas) if self.htsk else 1)

    def sigmas(self, widths: Floats) -> Floats:
        squares = widths**2 / (len(widths) if self.htsk else 1) - self.epsilon
        if squares.min() <= 0:
            raise ConversionError(
                f"a width of {widths.min():.3g} is narrower than PyTSK allows with eps="
                f"{self.epsilon:g}",
                hint="give --epsilon 0, and build the antecedent with eps=0",
            )
        return np.sqrt(squares)


@dataclass(frozen=True)
class PyTskModel:
    """A PyTSK model as it is stored. `batch_norm` has the statistics, then the shift and gain."""

    centers: Floats  # inputs × terms
    sigmas: Floats
    weight: Floats  # outputs × (each rule's slopes, then each rule's constant)
    bias: Floats
    layout: RuleLayout
    order: int
    settings: PyTskSettings
    batch_norm: tuple[Scaling, Scaling] | None = None

    @property
    def rule_count(self) -> int:
        return int(self.weight.shape[1]) // (1 + self.order * len(self.centers))

    @classmethod
    def decode(cls, arrays: Mapping[str, Any], settings: PyTskSettings) -> Self:
        _refuse_other_layers(arrays)
        centers = importer.finite_array(arrays, _CENTER, 2)
        sigmas = importer.sigma_array(arrays, _SIGMA, centers.shape)
        weight = importer.finite_array(arrays, _WEIGHT, 2)
        bias = importer.shaped_array(arrays, _BIAS, weight.shape[:1], "one for each output")
        inputs, terms = centers.shape
        layout, order = _arrangement(inputs, terms, weight.shape[1], settings.layout)
        batch_norm = _batch_norm(arrays, inputs, settings) if order else None
        stored = cls(centers, sigmas, weight, bias, layout, order, settings, batch_norm)
        gaussian_tsk.check_model_size(stored.rule_count, inputs, len(weight))
        return stored

    @classmethod
    def encode(cls, model: gaussian_tsk.GaussianTsk, settings: PyTskSettings) -> Self:
        grid = model.as_grid() if settings.layout != "scatter" else None
        if settings.layout == "grid" and not grid:
            raise ConversionError("the rules are not a full grid", hint="leave out --layout")
        scatter = model.centers.T, model.sigmas.T, model.coefficients
        centers, widths, coefficients = grid or scatter
        slopes = coefficients[..., 1:].reshape(model.output_count, -1)
        order = int(slopes.any())
        weight = np.hstack([slopes, coefficients[..., 0]]) if order else coefficients[..., 0]
        sigmas, bias = settings.sigmas(widths), np.zeros(model.output_count)
        return cls(centers, sigmas, weight, bias, "grid" if grid else "scatter", order, settings)

    def arrays(self) -> dict[str, Floats]:
        arrays = {
            _CENTER: self.centers,
            _SIGMA: self.sigmas,
            _WEIGHT: self.weight,
            _BIAS: self.bias,
        }
        return {name: np.ascontiguousarray(array) for name, array in arrays.items()}

    @np.errstate(all="ignore")  # numbers that overflow fail the importer's check
    def folded(self) -> gaussian_tsk.GaussianTsk:
        """The common form, with the bias and the batch normalisation folded into each rule."""
        rules, inputs, outputs = self.rule_count, len(self.centers), len(self.weight)
        constants = self.weight[:, -rules:] + self.bias[:, None]
        slopes = np.zeros((outputs, rules, inputs))
        if self.order:
            slopes = self.weight[:, :-rules].reshape(slopes.shape)
        if self.batch_norm:
            statistics, affine = self.batch_norm
            gains = affine.scale / statistics.scale
            constants = constants + slopes @ (affine.offset - gains * statistics.offset)
            slopes = slopes * gains
        coefficients = np.dstack([constants, slopes])
        widths = np.sqrt(self.settings.variances(self.sigmas))
        if self.layout == "grid":
            return gaussian_tsk.GaussianTsk.from_grid(self.centers, widths, coefficients)
        return gaussian_tsk.GaussianTsk(self.centers.T, widths.T, coefficients)

    def forward(self, rows: Floats) -> Floats:
        """The outputs, layer by layer as PyTSK computes them: to check `folded` against."""
        inputs, terms = self.centers.shape
        sigmas = np.sqrt(self.sigmas**2 + self.settings.epsilon)
        logs = log_degrees(rows.T[:, None], self.centers, sigmas)  # inputs × terms × rows
        if self.layout == "grid":
            logs = logs[np.arange(inputs)[:, None], gaussian_tsk.grid_numbers(inputs, terms).T]
        features = shares = softmax((logs.mean if self.settings.htsk else logs.sum)(axis=0)).T
        if self.batch_norm:
            statistics, affine = self.batch_norm
            rows = affine.undo(statistics.apply(rows))
        if self.order:
            features = np.hstack(
                [(shares[..., None] * rows[:, None]).reshape(len(rows), -1), shares]
            )
        return features @ self.weight.T + self.bias

    def constructor(self) -> str:
        """The Python that builds a model for these arrays."""
        inputs, terms = self.centers.shape
        kind = "AntecedentShareGMF" if self.layout == "grid" else "AntecedentGMF"
        settings = f"high_dim={bool(self.settings.htsk)}, eps={self.settings.epsilon:g}"
        sizes = f"{inputs}, {len(self.weight)}, {self.rule_count}"
        return f"TSK({sizes}, {kind}({inputs}, {terms}, {settings}), order={self.order})"


def read(
    source: bytes | Mapping[str, Any],
    htsk: bool | None = None,
    layout: RuleLayout | None = None,
    epsilon: float = _EPSILON,
    batch_norm_epsilon: float = _BATCH_NORM_EPSILON,
    table: Any = None,
    scaling: importer.ScalingOption = None,
    target_scaling: importer.ScalingOption = None,
) -> Imported:
    settings = PyTskSettings(htsk, layout, epsilon, batch_norm_epsilon)
    weights = _weights_of(_load(source) if isinstance(source, bytes) else source)
    plain = {key.replace(_WRAPPED, "antecedent.", 1): value for key, value in weights.items()}
    stored = PyTskModel.decode(plain, settings)
    note = (
        "the antecedent is an nn.Sequential; the file does not show its layers without weights, "
        "which are taken to change nothing, as Dropout and ReLU do there"
    )
    notes = (note,) if set(plain) != set(weights) else ()
    decoded = importer.DecodedModel(stored.folded(), stored.forward, notes=notes)
    return importer.imported(decoded, table, scaling, target_scaling)


def write(
    system: FuzzySystem,
    htsk: bool | None = None,
    layout: RuleLayout | None = None,
    epsilon: float = _EPSILON,
) -> Exported:
    stored = PyTskModel.encode(gaussian_tsk.model_of(system), PyTskSettings(htsk, layout, epsilon))
    torch, stream = _torch(), io.BytesIO()
    single = _fits_single_precision(stored, system)
    tensors = {
        name: torch.tensor(array, dtype=torch.float32 if single else torch.float64)
        for name, array in stored.arrays().items()
    }
    torch.save(tensors, stream)
    constructor = stored.constructor() + (
        "" if single else ".double(), since 32 bits would not be enough"
    )
    exported = importer.exported_without_names(
        system, stream.getvalue(), f"load it into {constructor}"
    )
    tolerance = _SINGLE_TOLERANCE if single else 1000 * EXACT
    return replace(exported, tolerance=tolerance, read_options={"layout": stored.layout})


def to_arrays(
    system: FuzzySystem,
    htsk: bool | None = None,
    layout: RuleLayout | None = None,
    epsilon: float = _EPSILON,
) -> dict[str, Floats]:
    return PyTskModel.encode(
        gaussian_tsk.model_of(system), PyTskSettings(htsk, layout, epsilon)
    ).arrays()


def _weights_of(saved: Any) -> dict[str, Any]:
    """The `state_dict` itself, also from a checkpoint, or from a model in `DataParallel`."""
    if not hasattr(saved, "keys"):
        raise FormatError(f"holds a {type(saved).__name__}, not a state_dict", hint=_SAVE_WEIGHTS)
    inner = (saved[key] for key in _CHECKPOINT_KEYS if key in saved)
    weights = next((part for part in inner if isinstance(part, Mapping)), saved)
    return {str(key).removeprefix("module."): weights[key] for key in weights}


@np.errstate(all="ignore")
def _fits_single_precision(stored: PyTskModel, system: FuzzySystem) -> bool:
    """Whether PyTSK's usual 32 bits keep the outputs. Far from 0, unscaled inputs need more."""
    parts = ("centers", "sigmas", "weight")
    rounded = {name: getattr(stored, name).astype(np.float32).astype(float) for name in parts}
    rows = sample_inputs(system, POINTS, np.random.default_rng(0))
    exact, near = (each.folded().predict(rows) for each in (stored, replace(stored, **rounded)))
    return bool((np.abs(near - exact) <= _SINGLE_TOLERANCE / 2 * np.ptp(exact, axis=0)).all())


def _load(data: bytes) -> Any:
    torch = _torch()
    with importer.unpacking("a PyTorch file", _SAVE_WEIGHTS):
        if data.startswith(b"PK"):
            importer.check_archive(data)
        try:
            return torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
        except pickle.UnpicklingError as error:
            raise FormatError(
                "is damaged, or holds Python objects besides tensors, which are never loaded",
                hint=_SAVE_WEIGHTS,
            ) from error


def _torch() -> Any:
    needed = f".pt files need PyTorch {_SAFE_TORCH} or later"
    hint = f"pip install 'torch>={_SAFE_TORCH}'"
    try:
        import torch
    except ImportError as error:
        raise FormatError(needed, hint=hint) from error
    if torch.__version__ < _SAFE_TORCH:  # compares as a version, not as text
        raise FormatError(f"{needed}, and this is {torch.__version__}", hint=hint)
    return torch


def _refuse_other_layers(arrays: Mapping[str, Any]) -> None:
    for key in arrays:
        if key not in _KEYS and key != "precons.num_batches_tracked":
            layer = next(what for start, what in _LAYERS.items() if key.startswith(start))
            raise ConversionError(
                f"{key!r} belongs to {layer}, which has no Gaussian TSK form",
                hint="train the model without that layer",
            )
    if (_GAIN in arrays or _SHIFT in arrays) and _MEAN not in arrays:
        raise ConversionError(
            f"{_GAIN!r} comes without running statistics, so 'precons' is LayerNorm or another "
            "layer that is no fixed affine map, which has no Gaussian TSK form",
            hint="train the model with BatchNorm1d there, or with nothing",
        )


def _arrangement(
    inputs: int, terms: int, width: int, wanted: RuleLayout | None
) -> tuple[RuleLayout, int]:
    """The layout and the order with which the consequent layer has this width."""
    fitting: dict[RuleLayout, int] = {}
    for order in (0, 1):
        rules, rest = divmod(width, 1 + order * inputs)
        if not rest and rules == terms:
            fitting["scatter"] = order
        if not rest and gaussian_tsk.is_grid_size(rules, inputs, terms):
            fitting["grid"] = order
    if wanted:
        fitting = {wanted: fitting[wanted]} if wanted in fitting else {}
    if not fitting:
        raise FormatError(
            f"{_WEIGHT!r} has {width} columns, which fits no {wanted or 'grid or scatter'} model "
            f"with {inputs} inputs and {terms} Gaussians for each"
        )
    if len(set(fitting.values())) > 1:
        raise ConversionError(
            f"the shapes fit both {terms} first-order rules and a zero-order grid of {width}",
            hint="say which it is with --layout scatter (AntecedentGMF) or --layout grid "
            "(AntecedentShareGMF)",
        )
    return next(iter(fitting.items()))


def _batch_norm(
    arrays: Mapping[str, Any], inputs: int, settings: PyTskSettings
) -> tuple[Scaling, Scaling] | None:
    if not any(key.startswith("precons.") for key in arrays):
        return None
    is_affine = _GAIN in arrays or _SHIFT in arrays
    keys = (_MEAN, _VARIANCE, _SHIFT, _GAIN) if is_affine else (_MEAN, _VARIANCE)
    mean, variance, *affine = (
        importer.shaped_array(arrays, key, (inputs,), "one for each input") for key in keys
    )
    variance = variance + settings.batch_norm_epsilon
    if variance.min() <= 0:
        raise FormatError(f"{_VARIANCE!r} holds a variance that is not positive")
    return Scaling(mean, np.sqrt(variance)), Scaling(*affine) if affine else Scaling.none(inputs)
