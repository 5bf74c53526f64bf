"""Tracing a function that is written against the Array API standard, or against NumPy."""

import math
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ...graph.dtypes import FORMATS, RECORDS, Array
from ...graph.graph import Graph
from ...graph.node import Node
from ...ops import ELEMENTWISE, op
from ...oracle import Oracle
from . import Trace, Untraceable, check_size, named_results, nodes

_RENAMED = {
    **{"pow": "power", "round": "rint", "absolute": "abs", "true_divide": "divide"},
    **{"bitwise_invert": "bitwise_not", "invert": "bitwise_not"},
    **{"bitwise_left_shift": "left_shift", "bitwise_right_shift": "right_shift"},
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
}
# These only rearrange the arrays in their first argument, and may add zeros.
_REARRANGING = """
    reshape permute_dims transpose matrix_transpose swapaxes moveaxis expand_dims squeeze ravel
    broadcast_to flip roll tile repeat concat concatenate stack unstack split tril triu copy
"""
# These read nothing of an array but its shape and dtype.
_MAKING = """
    arange linspace eye zeros ones full zeros_like ones_like full_like
    finfo iinfo isdtype result_type can_cast
"""
_DECISIONS: ContextVar[list[Node]] = ContextVar("decisions")


def trace(reference: Callable[..., Any], arguments: Mapping[str, Any]) -> Trace:
    """The reference first runs on NumPy, which raises if the arguments do not suit it."""
    arrays = {name: x for name, x in arguments.items() if isinstance(x, np.ndarray)}
    copies = {name: x.copy() for name, x in arrays.items()}
    with np.errstate(all="ignore"):
        answers = named_results(reference(*{**arguments, **copies}.values())) | copies
    traced = {name: _asarray(x) for name, x in arrays.items()}
    before = {name: x.node for name, x in traced.items()}
    _DECISIONS.set([])
    results = named_results(reference(*{**arguments, **traced}.values()))
    results |= {name: x for name, x in traced.items() if x.node is not before[name]}
    return Trace(
        {name: _asarray(x).node for name, x in results.items()},
        {name: np.asarray(answers[name]) for name in results},
        _DECISIONS.get(),
    )


class Traced(NDArrayOperatorsMixin):
    """An array that holds a node. A view holds its base and its positions there instead.

    The mixin turns each of Python's operators into a call of `__array_ufunc__`.
    """

    device = "cpu"

    def __init__(self, source: "Node | Traced", positions: Array | None = None) -> None:
        self._source, self._positions = source, positions
        self.shape: tuple[int, ...] = (source if positions is None else positions).shape
        self.dtype: np.dtype[Any] = np.dtype(source.dtype)
        self.ndim, self.size = len(self.shape), math.prod(self.shape)
        check_size(self.size)

    @property
    def node(self) -> Node:
        if isinstance(self._source, Node):
            return self._source
        assert self._positions is not None
        return nodes.at_positions(self._source.node, self._positions)

    def assign(self, value: Any) -> "Traced":
        node = nodes.broadcast(nodes.as_node(_operand(value), self.dtype.name), self.shape)
        if isinstance(self._source, Node):
            self._source = node
        else:
            assert self._positions is not None
            self._source.assign(Traced(nodes.replaced(self._source.node, self._positions, node)))
        return self

    def __getitem__(self, key: Any) -> "Traced":
        key = key if isinstance(key, tuple) else (key,)
        arrays = {n: x for n, x in enumerate(key) if isinstance(x, Traced)}
        if len(arrays) == len(key) and all(x.dtype != bool for x in key):
            return Traced(nodes.indexed(self.node, [x.node for x in key]))
        key = tuple(x.value() if n in arrays else x for n, x in enumerate(key))
        selected: Traced = _rearranged(lambda x: x[key], self)
        return selected

    def __setitem__(self, key: Any, value: Any) -> None:
        positions = Traced(nodes.literal(nodes.numbering(self.shape)))[key]
        self.assign(Traced(nodes.scattered(self.node, positions.node, _operand(value))))

    def value(self) -> Array:
        """What the array holds, for a decision."""
        _DECISIONS.get().append(node := self.node)
        return Oracle(Graph(node), []).answers()[0]

    def __array_namespace__(self, api_version: str | None = None) -> "Namespace":
        return NAMESPACE

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        targets, result = kwargs.pop("out", ()), getattr(NAMESPACE, name)
        if not all(isinstance(target, Traced) for target in targets):
            raise Untraceable("a write into a NumPy array: make it with np.zeros_like or xp.zeros")
        return targets[0].assign(result(*args, **kwargs)) if targets else result(*args, **kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return getattr(NAMESPACE, function.__name__)(*args, **kwargs)

    def __array__(self, *args: Any, **kwargs: Any) -> Array:
        raise Untraceable("a conversion to another library's array")

    def __getattr__(self, name: str) -> Any:
        """NumPy's methods, such as `x.sum(axis=0)`."""
        if name.startswith("_"):
            raise AttributeError(name)
        if name in ("T", "mT"):
            return _rearranged(lambda x: getattr(x, name), self)
        if name in ("reshape", "transpose", "flatten"):
            return partial(_rearranged, getattr(np.ndarray, name), self)
        if name in ("item", "tolist"):
            return getattr(self.value(), name)
        return partial(getattr(NAMESPACE, name), self)

    def __len__(self) -> int:
        return self.shape[0]

    def __bool__(self) -> bool:
        return bool(self.value())

    def __index__(self) -> int:
        return int(self.value())

    def __float__(self) -> float:
        return float(self.value())


def _asarray(x: Any, dtype: Any = None, **options: Any) -> Traced:
    x = x if isinstance(x, Traced) else Traced(nodes.literal(np.asarray(x, dtype)))
    return x if dtype is None else Traced(nodes.as_node(x.node, np.dtype(dtype).name))


def _operand(x: Any) -> nodes.Operand:
    return x if type(x) in (bool, int, float) else _asarray(x).node


def _promoted(*xs: Any) -> str:
    """A Python scalar takes the arrays' dtype, if it is of their kind."""
    dtype = np.result_type(*(x.dtype for x in xs if hasattr(x, "dtype")))
    scalars = [x for x in xs if not hasattr(x, "dtype")]
    return dtype.name if dtype.name in FORMATS else np.result_type(dtype, *scalars).name


def _elementwise(name: str, *xs: Any) -> Traced:
    dtype = _promoted(*xs)
    if name == "divide" and dtype not in FORMATS:
        dtype = "float64"
    return Traced(nodes.apply(name, dtype, *map(_operand, xs)))


def _rearranged(function: Callable[..., Any], x: Any, *args: Any, **kwargs: Any) -> Any:
    """Running the function on the elements' numbers shows where each one goes."""
    arrays = [_asarray(each) for each in (x if isinstance(x, list | tuple) else [x])]
    starts = np.cumsum([1, *(each.size for each in arrays)])
    numbers = [nodes.numbering(each.shape) + n for each, n in zip(arrays, starts, strict=False)]
    numbers = [np.array(each) for each in numbers]

    def placed(positions: Array) -> Traced:
        check_size(positions.size)
        if np.may_share_memory(positions, numbers[0]):
            return Traced(arrays[0], np.asarray(positions - 1))
        dtype = _promoted(*arrays)
        operands: list[nodes.Operand] = [0, *(each.node for each in arrays)]
        parts = [nodes.flat(nodes.as_node(x, dtype)) for x in operands]
        return Traced(nodes.at_positions(op("concatenate", *parts), np.asarray(positions)))

    result = function(numbers if isinstance(x, list | tuple) else numbers[0], *args, **kwargs)
    return type(result)(map(placed, result)) if isinstance(result, list | tuple) else placed(result)


def _made(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    if function in (np.arange, np.linspace):
        args = tuple(x.item() if isinstance(x, Traced) else x for x in args)
    blanks = [np.zeros(x.shape, x.dtype) if isinstance(x, Traced) else x for x in args[:1]]
    result = function(*blanks, *args[1:], **kwargs)
    return _asarray(result) if isinstance(result, np.ndarray) else result


def _reduce(name: str, x: Any, axis: Any = None, dtype: Any = None, **attrs: Any) -> Traced:
    x = _asarray(x, dtype)
    if dtype is None and x.dtype.name not in FORMATS and name not in ("min", "max"):
        x = _asarray(x, getattr(np, name)(np.ones(1, x.dtype)).dtype)
    if "correction" in attrs:
        attrs["ddof"] = attrs.pop("correction")
    if name == "cumsum" and axis is None:
        x, axis = x.ravel(), 0
    return Traced(op(name, x.node, axis=axis, **attrs))


def _position(name: str, x: Traced, axis: int | None = None, **attrs: Any) -> Traced:
    node = op(name, nodes.flat(x.node)) if axis is None else op(name, x.node, axis=axis, **attrs)
    return _asarray(Traced(node), "int64")


def _sort(name: str, x: Traced, axis: int = -1, descending: bool = False, **options: Any) -> Traced:
    result = Traced(op(name, x.node, axis=axis, descending=descending))
    return _asarray(result, "int64" if name == "argsort" else None)


def _where(condition: Any, x: Any, y: Any) -> Traced:
    dtype = _promoted(x, y) if hasattr(x, "dtype") or hasattr(y, "dtype") else np.result_type(x, y)
    return Traced(nodes.where(str(dtype), _asarray(condition).node, _operand(x), _operand(y)))


def _clip(x: Traced, min: Any = None, max: Any = None) -> Traced:
    limits = [None if limit is None else _operand(limit) for limit in (min, max)]
    return Traced(nodes.clip(x.dtype.name, x.node, *limits))


def _take(x: Any, indices: Any, axis: int | None = None) -> Traced:
    x = _asarray(x).ravel() if axis is None else _asarray(x)
    whole = [None] * ((axis or 0) % x.ndim)
    return Traced(nodes.indexed(x.node, [*whole, _asarray(indices).node]))


def _take_along_axis(x: Traced, indices: Traced, axis: int = -1) -> Traced:
    shape = list(np.maximum(x.shape, indices.shape).tolist())
    shape[axis] = indices.shape[axis]
    along = nodes.along_axis(nodes.broadcast(indices.node, shape), axis)
    return Traced(nodes.indexed(x.node, along))


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: partial(_elementwise, name) for name in (*ELEMENTWISE, "matmul")},
    **{theirs: partial(_elementwise, ours) for theirs, ours in _RENAMED.items()},
    **{name: partial(_rearranged, getattr(np, name)) for name in _REARRANGING.split()},
    **{name: partial(_made, getattr(np, name)) for name in _MAKING.split()},
    **{
        name: partial(_reduce, name)
        for name in ("sum", "prod", "min", "max", "mean", "var", "std", "any", "all", "cumsum")
    },
    **{name: partial(_position, name) for name in ("argmin", "argmax")},
    **{name: partial(_sort, name) for name in ("sort", "argsort")},
    "cumulative_sum": partial(_reduce, "cumsum"),
    "empty": partial(_made, np.zeros),
    "empty_like": partial(_made, np.zeros_like),
    "asarray": _asarray,
    "astype": _asarray,
    "where": _where,
    "clip": _clip,
    "take": _take,
    "take_along_axis": _take_along_axis,
    "nonzero": lambda x: tuple(map(_asarray, np.nonzero(x.value()))),
    "vecdot": lambda x, y, axis=-1: _reduce("sum", x * y, axis),
}
_CONSTANTS = {"e": math.e, "pi": math.pi, "inf": math.inf, "nan": math.nan, "newaxis": None}


class Namespace:
    """What `x.__array_namespace__()` gives for a traced array."""

    __name__ = "conformance"

    def __getattr__(self, name: str) -> Any:
        if name in RECORDS:
            return np.dtype(name)
        if name in _CONSTANTS:
            return _CONSTANTS[name]
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in _FUNCTIONS:
            raise Untraceable(name)
        return _FUNCTIONS[name]


NAMESPACE = Namespace()
