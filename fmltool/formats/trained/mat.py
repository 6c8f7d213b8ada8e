"""The arrays `C`, `Sigma` and `W` of MATLAB's MBGD_RDA (grid) and MBGD_RDA2 (scatter).

SciPy writes the files but does not read them: a damaged file can crash its reader, and it inflates
a compressed variable without a limit.
"""

import io
import struct
import zlib
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.errors import ConversionError, FormatError
from fmltool.formats.registry import Exported, Imported
from fmltool.formats.trained import gaussian_tsk, importer
from fmltool.model import FuzzySystem

_KEYS = ("C", "Sigma", "W")
_HEADER = b"MATLAB 5.0 MAT-file, written by fmltool".ljust(116)  # SciPy's would hold the time
_HDF5 = b"\x89HDF"
_HEADER_BYTES = 128
_BYTE_ORDERS = {b"IM": "<", b"MI": ">"}
_COMPRESSED = 15
_INTEGERS = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 12: "i8", 13: "u8"}
_STORED_AS = {7: "f4", 9: "f8", **_INTEGERS}  # MATLAB stores whole doubles as small integers
_NUMERIC_CLASSES, _OBJECT_CLASS, _COMPLEX = range(6, 16), 17, 0x800
_NAMING_BYTES = 1024  # the start of a variable, which has its class, shape and name
_MOST_VARIABLES = 10_000


def read(
    source: bytes | Mapping[str, Any],
    table: Any = None,
    scaling: importer.ScalingOption = None,
    target_scaling: importer.ScalingOption = None,
) -> Imported:
    with importer.unpacking(
        "a .mat file", "write it with save('model.mat', 'C', 'Sigma', 'W', '-v7')"
    ):
        arrays = _read_matrices(source) if isinstance(source, bytes) else source
    # MATLAB's zscore and std divide by n − 1.
    return importer.imported(
        importer.DecodedModel(_decode(arrays)), table, scaling, target_scaling, ddof=1
    )


def write(system: FuzzySystem) -> Exported:
    from scipy.io import savemat

    arrays, stream = to_arrays(system), io.BytesIO()
    savemat(stream, arrays)
    is_grid = arrays["C"].shape != (len(system.rules), len(system.inputs))
    layout = "a grid, as in MBGD_RDA" if is_grid else "independent, as in MBGD_RDA2"
    data = _HEADER + stream.getvalue()[len(_HEADER) :]
    return importer.exported_without_names(system, data, f"the rules are {layout}")


def to_arrays(system: FuzzySystem) -> dict[str, Floats]:
    model = gaussian_tsk.model_of(system)
    if model.output_count > 1:
        raise ConversionError(
            f"MBGD_RDA's arrays hold one output, and the system has {model.output_count}",
            hint="convert it to .npz or .pt",
        )
    scatter = model.centers, model.sigmas, model.coefficients
    centers, sigmas, coefficients = model.as_grid() or scatter
    return {"C": centers, "Sigma": sigmas, "W": coefficients[0]}


def _decode(arrays: Mapping[str, Any]) -> gaussian_tsk.GaussianTsk:
    if "Sigma" not in arrays and {"A", "B", "C", "D"} <= set(arrays):
        raise FormatError(
            "holds the trapezoids A, B, C and D of MBGD_RDA_T or MBGD_RDA2_T",
            hint="only the Gaussian models, with C, Sigma and W, can be read",
        )
    centers = importer.finite_array(arrays, "C", 2)
    sigmas = importer.sigma_array(arrays, "Sigma", centers.shape)
    coefficients = importer.finite_array(arrays, "W", 2)
    rules, inputs = len(coefficients), coefficients.shape[1] - 1
    gaussian_tsk.check_model_size(rules, inputs, 1)
    if centers.shape == (rules, inputs):
        return gaussian_tsk.GaussianTsk(centers, sigmas, coefficients[None])
    if len(centers) == inputs and gaussian_tsk.is_grid_size(rules, inputs, centers.shape[1]):
        return gaussian_tsk.GaussianTsk.from_grid(centers, sigmas, coefficients[None])
    raise FormatError(
        f"'W' has {rules} rules over {inputs} inputs, so 'C' must be {rules} x {inputs}, or "
        f"{inputs} x K for a grid of K^{inputs} rules, not {importer.shape_text(centers.shape)}"
    )


def _read_matrices(data: bytes) -> dict[str, Any]:
    """The variables of a file. Those that are not the model's are None, and are not read."""
    if data.startswith(_HDF5) or data.startswith(_HDF5, 512):
        return _read_hdf5(data)
    order = _BYTE_ORDERS.get(data[_HEADER_BYTES - 2 : _HEADER_BYTES])
    if order is None:
        raise ValueError("it has no header of version 5, 6, 7 or 7.3")
    variables = {}
    elements = _elements(memoryview(data)[_HEADER_BYTES:], order)
    for kind, body in islice(elements, _MOST_VARIABLES):
        start = _inflated(body, whole=False) if kind == _COMPRESSED else body
        name = _name(start, order)
        if name in _KEYS and name not in variables:
            whole = _inflated(body, whole=True) if kind == _COMPRESSED else body
            variables[name] = _matrix(name, whole, order)
        variables.setdefault(name, None)
    return variables


def _elements(data: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    """Each element is its type, its size, and its bytes padded to a multiple of 8."""
    place = 0
    while place < len(data):
        kind, size = struct.unpack_from(f"{order}II", data, place)
        if kind >> 16:  # a small element has both numbers in one word, and its bytes in the other
            yield kind & 0xFFFF, data[place + 4 : place + 4 + min(kind >> 16, 4)]
            place += 8
        else:
            yield kind, data[place + 8 : place + 8 + size]
            place += 8 + size + (0 if kind == _COMPRESSED else -size % 8)


def _inflated(body: memoryview, *, whole: bool) -> memoryview:
    """The bytes of the one element inside a compressed one."""
    inflater = zlib.decompressobj()
    data = inflater.decompress(body, importer.MOST_BYTES + 1 if whole else _NAMING_BYTES)
    importer.check_bytes(len(data))
    if whole and not inflater.eof:
        raise ValueError("it is cut short")
    return memoryview(data)[8:]


def _name(variable: memoryview, order: str) -> str:
    (_, flags), (_, second), (_, third) = islice(_elements(variable, order), 3)
    is_object = struct.unpack_from(f"{order}I", flags)[0] & 0xFF == _OBJECT_CLASS
    return bytes(second if is_object else third).decode(errors="replace")  # objects have no shape


def _matrix(name: str, variable: memoryview, order: str) -> Any:
    elements = _elements(variable, order)
    (flags,) = struct.unpack_from(f"{order}I", next(elements)[1])
    if flags & 0xFF not in _NUMERIC_CLASSES or flags & _COMPLEX:
        raise FormatError(f"{name!r} must be a full matrix of real numbers")
    (_, shape), _, (kind, values) = islice(elements, 3)
    matrix = np.frombuffer(values, order + _STORED_AS[kind])
    return matrix.reshape(np.frombuffer(shape, f"{order}u4"), order="F")


def _read_hdf5(data: bytes) -> dict[str, Any]:
    """Version 7.3, which stores each matrix transposed."""
    try:
        import h5py
    except ImportError as error:
        raise FormatError(
            "is a version 7.3 file, and reading those needs h5py",
            hint="pip install h5py, or save the file with '-v7'",
        ) from error
    with h5py.File(io.BytesIO(data), "r") as file:
        variables = dict.fromkeys(file)
        for name in (name for name in _KEYS if name in variables):
            # Links and external storage would make us read other files of this computer.
            matrix: Any = isinstance(file.get(name, getlink=True), h5py.HardLink) and file[name]
            is_plain = isinstance(matrix, h5py.Dataset) and matrix.dtype.kind in "fiu"
            if not is_plain or matrix.external or matrix.is_virtual:
                raise FormatError(f"{name!r} must be a matrix of real numbers, stored in this file")
            importer.check_size(name, matrix.shape)
            importer.check_size(name, matrix.chunks or ())
            variables[name] = matrix[()].T
    return variables
