"""The arrays of a PyTSK model, which are the keys of its `state_dict`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.errors import ConversionError, FormatError
from fmltool.formats.trained import checking
from fmltool.formats.trained.gaussian import (
    GaussianTsk,
    Scaling,
    grid_numbers,
    is_grid_size,
    softmax,
)
from fmltool.formats.trained.importing import check_model_size

Layout = Literal["grid", "scatter"]

CENTER, SIGMA, WEIGHT, BIAS = "antecedent.center", "antecedent.sigma", "cons.weight", "cons.bias"
_MEAN, _VARIANCE = "precons.running_mean", "precons.running_var"
_GAIN, _SHIFT = "precons.weight", "precons.bias"
_KEYS = {CENTER, SIGMA, WEIGHT, BIAS, _MEAN, _VARIANCE, _GAIN, _SHIFT}
_LAYERS = {
    "antecedent.left_dist": "a triangular antecedent",
    "antecedent.right_dist": "a triangular antecedent",
    "antecedent.": "a layer after the Gaussians, such as LayerNorm",
    "precons.": "a layer before the consequents other than a plain BatchNorm1d",
    "": "a layer that PyTSK's TSK model does not have",
}


@dataclass(frozen=True)
class Settings:
    """What a `state_dict` does not record."""

    htsk: bool
    epsilon: float
    batch_norm_epsilon: float = 0.0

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
class Network:
    """A PyTSK model as it is stored. `normalised` is what its batch normalisation does."""

    centers: Floats  # inputs × terms
    sigmas: Floats
    weight: Floats  # outputs × (each rule's slopes, then each rule's constant)
    bias: Floats
    layout: Layout
    order: int
    settings: Settings
    normalised: tuple[Scaling, Scaling] | None = None

    @property
    def rule_count(self) -> int:
        return int(self.weight.shape[1]) // (1 + self.order * len(self.centers))

    @classmethod
    def decode(cls, arrays: Mapping[str, Any], settings: Settings, layout: Layout | None) -> Self:
        _refuse_other_layers(arrays)
        centers = checking.numbers(arrays, CENTER, 2)
        sigmas = checking.widths(arrays, SIGMA, centers.shape)
        weight = checking.numbers(arrays, WEIGHT, 2)
        bias = checking.shaped(arrays, BIAS, weight.shape[:1], "one for each output")
        inputs, terms = centers.shape
        layout, order = _arrangement(inputs, terms, weight.shape[1], layout)
        normalised = _batch_norm(arrays, inputs, settings) if order else None
        network = cls(centers, sigmas, weight, bias, layout, order, settings, normalised)
        check_model_size(network.rule_count, inputs, len(weight))
        return network

    @classmethod
    def encode(cls, model: GaussianTsk, settings: Settings, layout: Layout | None) -> Self:
        grid = model.as_grid() if layout != "scatter" else None
        if layout == "grid" and not grid:
            raise ConversionError("the rules are not a full grid", hint="leave out --layout")
        scatter = model.centers.T, model.sigmas.T, model.coefficients
        centers, widths, coefficients = grid or scatter
        slopes = coefficients[..., 1:].reshape(model.output_count, -1)
        order = int(slopes.any())
        weight = np.hstack([slopes, coefficients[..., 0]]) if order else coefficients[..., 0]
        sigmas, bias = settings.sigmas(widths), np.zeros(model.output_count)
        return cls(centers, sigmas, weight, bias, "grid" if grid else "scatter", order, settings)

    def arrays(self) -> dict[str, Floats]:
        arrays = {CENTER: self.centers, SIGMA: self.sigmas, WEIGHT: self.weight, BIAS: self.bias}
        return {name: np.ascontiguousarray(array) for name, array in arrays.items()}

    def folded(self) -> GaussianTsk:
        """The common form, with the bias and the batch normalisation folded into each rule."""
        rules, inputs, outputs = self.rule_count, len(self.centers), len(self.weight)
        constants = self.weight[:, -rules:] + self.bias[:, None]
        slopes = np.zeros((outputs, rules, inputs))
        if self.order:
            slopes = self.weight[:, :-rules].reshape(slopes.shape)
        if self.normalised:
            statistics, affine = self.normalised
            gains = affine.scale / statistics.scale
            constants = constants + slopes @ (affine.offset - gains * statistics.offset)
            slopes = slopes * gains
        coefficients = np.dstack([constants, slopes])
        widths = np.sqrt(self.settings.variances(self.sigmas))
        if self.layout == "grid":
            return GaussianTsk.from_grid(self.centers, widths, coefficients)
        return GaussianTsk(self.centers.T, widths.T, coefficients)

    def forward(self, rows: Floats) -> Floats:
        """The outputs, layer by layer as PyTSK computes them: the yardstick for `folded`."""
        inputs, terms = self.centers.shape
        logs = (rows[..., None] - self.centers) ** 2 / (
            -2 * (self.sigmas**2 + self.settings.epsilon)
        )
        if self.layout == "grid":
            logs = logs[:, np.arange(inputs)[:, None], grid_numbers(inputs, terms).T]
        features = shares = softmax((logs.mean if self.settings.htsk else logs.sum)(axis=1).T).T
        if self.normalised:
            statistics, affine = self.normalised
            rows = affine.undo(statistics.apply(rows))
        if self.order:
            features = np.hstack(
                [(shares[..., None] * rows[:, None]).reshape(len(rows), -1), shares]
            )
        return features @ self.weight.T + self.bias

    def recipe(self) -> str:
        """The Python that builds a model for these arrays."""
        inputs, terms = self.centers.shape
        kind = "AntecedentShareGMF" if self.layout == "grid" else "AntecedentGMF"
        settings = f"high_dim={self.settings.htsk}, eps={self.settings.epsilon:g}"
        sizes = f"{inputs}, {len(self.weight)}, {self.rule_count}"
        return f"TSK({sizes}, {kind}({inputs}, {terms}, {settings}), order={self.order})"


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


def _arrangement(inputs: int, terms: int, width: int, wanted: Layout | None) -> tuple[Layout, int]:
    """The layout and the order with which the consequent layer has this width."""
    fitting: dict[Layout, int] = {}
    for order in (0, 1):
        rules, rest = divmod(width, 1 + order * inputs)
        if not rest and rules == terms:
            fitting["scatter"] = order
        if not rest and is_grid_size(rules, inputs, terms):
            fitting["grid"] = order
    if wanted:
        fitting = {wanted: fitting[wanted]} if wanted in fitting else {}
    if not fitting:
        raise FormatError(
            f"{WEIGHT!r} has {width} columns, which fits no {wanted or 'grid or scatter'} model "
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
    arrays: Mapping[str, Any], inputs: int, settings: Settings
) -> tuple[Scaling, Scaling] | None:
    """The running statistics, and the learned shift and gain that follow them."""
    if not any(key.startswith("precons.") for key in arrays):
        return None
    is_affine = _GAIN in arrays or _SHIFT in arrays
    keys = (_MEAN, _VARIANCE, _SHIFT, _GAIN) if is_affine else (_MEAN, _VARIANCE)
    mean, variance, *affine = (
        checking.shaped(arrays, key, (inputs,), "one for each input") for key in keys
    )
    variance = variance + settings.batch_norm_epsilon
    if variance.min() <= 0:
        raise FormatError(f"{_VARIANCE!r} holds a variance that is not positive")
    return Scaling(mean, np.sqrt(variance)), Scaling(*affine) if affine else Scaling.none(inputs)
