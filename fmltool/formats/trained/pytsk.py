"""PyTSK's `.pt` files. PyTorch is needed only to open and write them."""

import io
import math
import pickle
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.errors import ConversionError, FormatError
from fmltool.formats.registry import EXACT, Exported, Imported
from fmltool.formats.trained import checking
from fmltool.formats.trained.importing import Decoded, imported, lost_names, renaming
from fmltool.formats.trained.state_dict import Layout, Network, Settings
from fmltool.formats.trained.systems import unprojected_model_of
from fmltool.formats.trained.training_data import ScalingOption, TrainingData
from fmltool.formats.verify import POINTS, sample_points
from fmltool.model import FuzzySystem

_EPSILON, _BATCH_NORM_EPSILON = 1e-8, 1e-5  # the defaults of PyTSK and of PyTorch
_SINGLE_TOLERANCE = 1e-5
_SAFE_TORCH = "2.6"  # in earlier releases, a crafted file runs code even with weights_only
_CHECKPOINT_KEYS = ("state_dict", "model_state_dict", "model")
_SAVE_WEIGHTS = "write it with torch.save(model.state_dict(), path)"
_WRAPPED = "antecedent.0."


def read(
    data: bytes,
    htsk: bool | None = None,
    layout: Layout | None = None,
    epsilon: float = _EPSILON,
    batch_norm_epsilon: float = _BATCH_NORM_EPSILON,
    table: Any = None,
    scaling: ScalingOption = None,
    target_scaling: ScalingOption = None,
) -> Imported:
    _settings(htsk, layout, epsilon, batch_norm_epsilon)  # before the slow import of PyTorch
    options = htsk, layout, epsilon, batch_norm_epsilon, table, scaling, target_scaling
    return from_arrays(_load(data), *options)


def write(
    system: FuzzySystem,
    htsk: bool | None = None,
    layout: Layout | None = None,
    epsilon: float = _EPSILON,
) -> Exported:
    model = unprojected_model_of(system)
    network = Network.encode(model, _settings(htsk, layout, epsilon), layout)
    torch, stream = _torch(), io.BytesIO()
    single = _fits_single_precision(network, system)
    tensors = {
        name: torch.tensor(array, dtype=torch.float32 if single else torch.float64)
        for name, array in network.arrays().items()
    }
    torch.save(tensors, stream)
    recipe = network.recipe() + ("" if single else ".double(), since 32 bits would not be enough")
    return Exported(
        stream.getvalue(),
        (f"load it into {recipe}", lost_names(system)),
        _SINGLE_TOLERANCE if single else 1000 * EXACT,
        renaming(system, model),
        {"layout": network.layout},
    )


def from_arrays(
    arrays: Mapping[str, Any],
    htsk: bool | None = None,
    layout: Layout | None = None,
    epsilon: float = _EPSILON,
    batch_norm_epsilon: float = _BATCH_NORM_EPSILON,
    table: Any = None,
    scaling: ScalingOption = None,
    target_scaling: ScalingOption = None,
) -> Imported:
    settings = _settings(htsk, layout, epsilon, batch_norm_epsilon)
    weights = _weights_of(arrays)
    plain = {key.replace(_WRAPPED, "antecedent.", 1): value for key, value in weights.items()}
    network = Network.decode(plain, settings, layout)
    note = (
        "the antecedent is an nn.Sequential; the file does not show its layers without weights, "
        "which are taken to change nothing, as Dropout and ReLU do there"
    )
    with np.errstate(all="ignore"):
        decoded = Decoded(
            network.folded(), network.forward, notes=(note,) if set(plain) != set(weights) else ()
        )
    return imported(decoded, TrainingData(table, scaling, target_scaling))


def to_arrays(
    system: FuzzySystem,
    htsk: bool | None = None,
    layout: Layout | None = None,
    epsilon: float = _EPSILON,
) -> dict[str, Floats]:
    model = unprojected_model_of(system)
    return Network.encode(model, _settings(htsk, layout, epsilon), layout).arrays()


def _settings(htsk: bool | None, layout: Layout | None, *epsilons: float) -> Settings:
    if htsk not in (True, False):
        raise ConversionError(
            "a PyTSK state_dict does not record whether its model is HTSK (high_dim=True), and "
            "the outputs depend on it",
            hint="say so with --htsk or --no-htsk (in Python, htsk=True or htsk=False)",
        )
    if layout not in (None, "grid", "scatter"):
        raise ConversionError(f"layout must be 'grid' or 'scatter', not {layout!r}")
    if not all(0 <= epsilon < math.inf for epsilon in epsilons):
        raise ConversionError("an epsilon must be a finite number, and not negative")
    return Settings(bool(htsk), *epsilons)


def _weights_of(saved: Any) -> dict[str, Any]:
    """The `state_dict` itself, also from a checkpoint, or from a model in `DataParallel`."""
    if not hasattr(saved, "keys"):
        raise FormatError(f"holds a {type(saved).__name__}, not a state_dict", hint=_SAVE_WEIGHTS)
    inner = (saved[key] for key in _CHECKPOINT_KEYS if key in saved)
    weights = next((part for part in inner if isinstance(part, Mapping)), saved)
    return {str(key).removeprefix("module."): weights[key] for key in weights}


@np.errstate(all="ignore")
def _fits_single_precision(network: Network, system: FuzzySystem) -> bool:
    """Whether PyTSK's usual 32 bits keep the outputs. Far from 0, unscaled inputs need more."""
    parts = ("centers", "sigmas", "weight")
    rounded = {name: getattr(network, name).astype(np.float32).astype(float) for name in parts}
    rows = sample_points(system, POINTS, np.random.default_rng(0))
    exact, near = (each.folded().predict(rows) for each in (network, replace(network, **rounded)))
    return bool((np.abs(near - exact) <= _SINGLE_TOLERANCE / 2 * np.ptp(exact, axis=0)).all())


def _load(data: bytes) -> Any:
    torch = _torch()
    with checking.unpacking("a PyTorch file", _SAVE_WEIGHTS):
        if data.startswith(b"PK"):
            checking.check_archive(data)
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
