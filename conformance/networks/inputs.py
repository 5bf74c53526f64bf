"""A model's inputs: the user's own, or plausible ones."""

import math
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ..graph.dtypes import FORMATS, Array, Shape
from ..graph.random import Random
from ..onnx.importer.model_file import Declared, Model
from ..onnx.importer.subgraphs import all_nodes, subgraphs
from ..support.discovery import suggestion
from ..support.errors import UsageError
from ..support.limits import MAX_ELEMENTS

BATCH = 1
LENGTH = 32
# In the order of trying: any sign; fit for a logarithm; too small to overflow; fit for acosh.
FLOAT_RANGES = ((-1.0, 1.0), (0.1, 0.9), (0.001, 0.01), (1.5, 2.5))
_KEEPING_VALUES = ("Cast", "Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Slice")
_GATHERS = ("Gather", "GatherBlockQuantized")
_STRUCTURAL = ("mask", "position", "seqlen", "length")  # in the name of an input that is not data

Inputs = dict[str, Array]
Sizes = dict[str, int]


def _required(model: Model) -> dict[str, Declared]:
    return {name: kind for name, kind in model.inputs.items() if name not in model.initializers}


def _dimensions(name: str, declared: Declared) -> list[int | str]:
    """A dimension with no length and no name is named after its input, as in `image.0`."""
    return [f"{name}.{axis}" if n is None else n for axis, n in enumerate(declared.shape or ())]


def choose_sizes(model: Model, wanted: Mapping[str, int]) -> Sizes:
    """The length of each named dimension."""
    sizes: Sizes = {}
    for name, declared in _required(model).items():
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
    if (decoder := _Decoder(model, sizes)).has_cache:
        sizes |= dict.fromkeys(decoder.totals - wanted.keys(), decoder.past + decoder.new)
    return sizes


class _Decoder:
    """The lengths of a decoder with a cache, found by the names that exporters use.

    Its inputs are `new` tokens and the keys and values of `past` ones. A mask covers both.
    """

    def __init__(self, model: Model, sizes: Mapping[str, int]) -> None:
        shapes = {name.lower(): _dimensions(name, x) for name, x in _required(model).items()}
        own = {name: shape for name, shape in shapes.items() if "encoder" not in name}
        caches = [s for name, s in own.items() if ("past" in name or "cache" in name) and s[2:]]
        masks = [shape for name, shape in own.items() if "mask" in name and shape]
        tokens = [s for s in own.values() if s[1:] and s not in caches and s not in masks]

        def length(dimension: int | str) -> int:
            return sizes[dimension] if isinstance(dimension, str) else dimension

        self.has_cache = bool(caches)
        self.past = length(caches[0][-2]) if caches else 0
        self.new = length(tokens[0][1]) if tokens else 1
        taken = {n for shape in [*caches, *tokens] for n in shape}
        # The names of the dimensions that cover both.
        self.totals = {s[-1] for s in masks if isinstance(s[-1], str) and s[-1] not in taken}


def has_floats(model: Model) -> bool:
    return any(x.dtype is not None and x.dtype.name in FORMATS for x in _required(model).values())


def make_up(model: Model, sizes: Mapping[str, int], floats: tuple[float, float]) -> Inputs:
    """Inputs that are the same on every run. `floats` is the range of the floats."""
    inputs, decoder = {}, _Decoder(model, sizes)
    for name, declared in _required(model).items():
        shape = tuple(sizes[n] if isinstance(n, str) else n for n in _dimensions(name, declared))
        if math.prod(shape) > MAX_ELEMENTS:
            limit = f"over the limit of {MAX_ELEMENTS:,} elements"
            raise UsageError(f"the input {name!r} would have the shape {list(shape)}, {limit}")
        dtype = np.dtype(declared.dtype)
        if "mask" in name.lower() or "use_cache" in name.lower():
            values = np.ones(shape)
        elif dtype.kind in "iub":
            values = _integers(model, name, shape, dtype.name, decoder)
        else:
            values = Random(name).uniform(*floats, shape)
        inputs[name] = np.array(values, dtype, order="C")
    return inputs


def _integers(model: Model, name: str, shape: Shape, dtype: str, decoder: _Decoder) -> Array:
    random, total = Random(name), decoder.past + decoder.new
    counts = {"seqlens": total - 1, "total_seq": total, "past_seq": decoder.past}
    for word, count in counts.items():
        if word in name.lower():
            return np.full(shape, count)
    if "position" in name.lower() and shape:
        return np.broadcast_to(decoder.past + np.arange(shape[-1]), shape)
    if dtype == "bool":
        return random.integers(0, 1, shape)
    limits = np.iinfo(dtype)
    if rows := _table_length(model, name):
        return random.integers(0, min(rows - 1, limits.max), shape, dtype)
    if limits.bits == 8:  # pixels, or quantized values
        return random.integers(limits.min, limits.max, shape, dtype)
    return random.integers(1, 9, shape, dtype)


def varied(model: Model, inputs: Inputs) -> Inputs:
    """Other inputs of the same shapes and kind, for a kernel's second call."""

    def other(name: str, x: Array) -> Array:
        if any(word in name.lower() for word in _STRUCTURAL):
            return x
        if x.dtype.name in FORMATS:
            return np.flip(x).astype(np.float64) * 0.875
        if x.dtype.kind in "iu" and (rows := _table_length(model, name)):
            return (x.astype(np.int64) + 1) % min(rows, np.iinfo(x.dtype).max)
        return np.flip(x)

    return {name: np.array(other(name, x), x.dtype, order="C") for name, x in inputs.items()}


def _table_length(model: Model, name: str) -> int | None:
    """How many rows the smallest table has that this input indexes, as token ids do."""
    copies = {name}
    lengths: list[int] = []
    shapes = {name: array.shape for name, array in model.initializers.items()}
    for node in all_nodes(model.nodes):
        shapes |= {x.name: tuple(x.dims) for graph in subgraphs(node) for x in graph.initializer}
        attributes = {attribute.name: attribute for attribute in node.attribute}
        if node.op_type == "Constant" and "value" in attributes:
            shapes[node.output[0]] = tuple(attributes["value"].t.dims)
        elif node.op_type in (*_KEEPING_VALUES, "DequantizeLinear") and node.input:
            if node.input[0] in copies:
                copies.update(node.output)
            elif node.op_type in ("Cast", "Identity", "DequantizeLinear"):
                shapes.update(dict.fromkeys(node.output, shapes.get(node.input[0], ())))
        elif node.op_type == "EmbedLayerNormalization":  # word ids, segment ids, and three tables
            tables = (node.input[at] for n, at in ((0, 2), (1, 4)) if node.input[n] in copies)
            lengths += [rows for table in tables for rows in shapes.get(table, ())[:1]]
        elif node.op_type in _GATHERS and copies.intersection(node.input[1:2]):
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
        if dtype.name in FORMATS and (lost := np.isfinite(array) & ~np.isfinite(converted)).any():
            raise UsageError(f"in {path}, {name!r} has {array[lost][0]}, which overflows {dtype}")
        if dtype.kind not in "iub" or np.array_equal(converted, array):
            return converted
    raise UsageError(f"in {path}, {name!r} has {array.dtype} values that are not {dtype}")
