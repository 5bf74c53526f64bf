"""A model's inputs: the user's own, or plausible ones."""

import math
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ...graph.dtypes import Array, Shape
from ...graph.random import Random
from ...support.discovery import suggestion
from ...support.errors import UsageError
from .model_file import Declared, Model

BATCH = 1
LENGTH = 32
_MOST_ELEMENTS = 2**26  # in an input that is made up; the oracle needs some 100 bytes for each
_KEEPING_VALUES = ("Cast", "Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Slice")

Inputs = dict[str, Array]
Sizes = dict[str, int]


def _required(model: Model) -> dict[str, Declared]:
    return {name: kind for name, kind in model.inputs.items() if name not in model.initializers}


def _dimensions(name: str, declared: Declared) -> list[int | str]:
    """A dimension with no length and no name is named after its input, as in `image.0`."""
    return [f"{name}.{axis}" if n is None else n for axis, n in enumerate(declared.shape or ())]


def make_up(model: Model, wanted: Mapping[str, int]) -> tuple[Inputs, Sizes]:
    """Inputs that are the same on every run, and the length of each named dimension."""
    required = _required(model)
    sizes: Sizes = {}
    for name, declared in required.items():
        if declared.dtype is None or declared.dtype.hasobject or declared.shape is None:
            raise UsageError(
                f"the input {name!r} is not a numeric tensor of known rank, so it cannot be "
                "made up. Give the inputs with --inputs FILE.npz."
            )
        for axis, length in enumerate(_dimensions(name, declared)):
            if isinstance(length, str):
                is_batch = "batch" in length.lower() or (axis == 0 and len(declared.shape) > 1)
                sizes.setdefault(length, BATCH if is_batch else LENGTH)
    for name in wanted.keys() - sizes.keys():
        known = f"It has {', '.join(map(repr, sizes))}." if sizes else "Its shapes are all fixed."
        raise UsageError(f"the model has no dimension {name!r}.{suggestion(name, sizes)} {known}")
    sizes.update(wanted)

    inputs = {}
    for name, declared in required.items():
        shape = tuple(sizes[n] if isinstance(n, str) else n for n in _dimensions(name, declared))
        if math.prod(shape) > _MOST_ELEMENTS:
            limit = f"over the limit of {_MOST_ELEMENTS:,} elements"
            raise UsageError(f"the input {name!r} would have the shape {list(shape)}, {limit}")
        inputs[name] = plausible(model, name, shape, np.dtype(declared.dtype))
    return inputs, sizes


def plausible(model: Model, name: str, shape: Shape, dtype: np.dtype[np.generic]) -> Array:
    random = Random(name)
    if "mask" in name.lower():
        return np.ones(shape, dtype)
    if dtype.kind not in "iub":
        return random.uniform(-1, 1, shape).astype(dtype)
    if "position" in name.lower() and shape:
        return np.broadcast_to(np.arange(shape[-1]), shape).astype(dtype, order="C")
    if dtype.kind == "b":
        return random.integers(0, 1, shape).astype(dtype)
    if rows := _table_length(model, name):
        return random.integers(0, min(rows - 1, np.iinfo(dtype.name).max), shape, dtype.name)
    if dtype.itemsize == 1:  # pixels, or quantized values
        limits = np.iinfo(dtype.name)
        return random.integers(limits.min, limits.max, shape, dtype.name)
    return random.integers(1, 9, shape, dtype.name)


def _table_length(model: Model, name: str) -> int | None:
    """How many rows the smallest table has that this input indexes, as token ids do."""
    copies = {name}
    lengths: list[int] = []
    shapes = {name: array.shape for name, array in model.initializers.items()}
    for node in model.nodes:
        attributes = {attribute.name: attribute for attribute in node.attribute}
        if node.op_type == "Constant" and "value" in attributes:
            shapes[node.output[0]] = tuple(attributes["value"].t.dims)
        elif node.op_type in (*_KEEPING_VALUES, "DequantizeLinear") and node.input:
            if node.input[0] in copies:
                copies.update(node.output)
            elif node.op_type in ("Cast", "Identity", "DequantizeLinear"):
                shapes.update(dict.fromkeys(node.output, shapes.get(node.input[0], ())))
        elif node.op_type == "Gather" and copies.intersection(node.input[1:]):
            axis = attributes["axis"].i if "axis" in attributes else 0
            lengths += shapes.get(node.input[0], ())[axis:][:1]
    return min(lengths, default=None)


def read(model: Model, path: Path) -> tuple[Inputs, Sizes]:
    """The inputs in an .npz file, checked against the model, and the lengths that they give."""
    given = _arrays(path)
    takes = f"The model's inputs are {', '.join(map(repr, _required(model)))}."
    for name in sorted(given.keys() - model.inputs.keys()):
        raise UsageError(f"{path} has {name!r}, which is not an input. {takes}")
    for name in sorted(_required(model).keys() - given.keys()):
        raise UsageError(f"{path} lacks the input {name!r}. {takes}")
    sizes: Sizes = {}
    for name, array in given.items():
        _check_shape(path, name, array.shape, model.inputs[name], sizes)
    return {name: _converted(path, name, x, model.inputs[name]) for name, x in given.items()}, sizes


def _arrays(path: Path) -> Inputs:
    how = "Write it with numpy.savez(FILE, name=array, ...)."
    try:
        with path.open("rb") as file:
            if not zipfile.is_zipfile(file):
                raise UsageError(f"{path} is not an .npz file. {how}")
        with np.load(path) as archive:
            return {name: np.asarray(archive[name]) for name in archive.files}
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror or error}") from None
    except (ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise UsageError(f"cannot read the arrays in {path}: {error}") from None


def _check_shape(path: Path, name: str, shape: Shape, declared: Declared, sizes: Sizes) -> None:
    if declared.shape is None:
        return
    dimensions = _dimensions(name, declared)
    fits = len(shape) == len(dimensions) and all(
        length == (sizes.setdefault(wanted, length) if isinstance(wanted, str) else wanted)
        for wanted, length in zip(dimensions, shape, strict=True)
    )
    if not fits:
        takes = ", ".join(f"{n}={sizes[str(n)]}" if n in sizes else str(n) for n in dimensions)
        raise UsageError(f"in {path}, {name!r} has the shape {list(shape)}, not [{takes}]")


def _converted(path: Path, name: str, array: Array, declared: Declared) -> Array:
    """NumPy's defaults are int64 and float64, so floats are rounded and integers converted."""
    dtype = declared.dtype
    if dtype is None:
        raise UsageError(f"the model's input {name!r} is not a tensor, so {path} cannot hold it")
    if array.dtype.kind == "V" and array.itemsize == dtype.itemsize:
        return np.asarray(array.view(dtype), order="C")  # how NumPy saves bfloat16 and its like
    if dtype.hasobject or array.dtype.kind in "iufb":
        with np.errstate(all="ignore"):
            converted = array.astype(dtype, order="C")
        if dtype.kind not in "iub" or np.array_equal(converted, array):
            return converted
    raise UsageError(f"in {path}, {name!r} has {array.dtype} values that are not {dtype}")
