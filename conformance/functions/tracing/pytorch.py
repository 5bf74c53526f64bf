"""Tracing a PyTorch function or module, by watching the operators that it dispatches.

Each storage has a node for its contents, and a tensor is read from that node by its strides. So no
view needs a rule, and a write through one view is seen through every other.

This is the only module that uses PyTorch's private names: dispatch modes and decompositions.
"""

import copy
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch._decomp import get_decompositions
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from ...graph.dtypes import Array
from ...graph.node import Node
from ...ops import op
from ...ops.steps import as_dtype, reshaped
from ..tensors import TorchTensors
from . import Trace, Untraceable, check_size, named_results, nodes
from .aten import RULES, product_of_one_term

aten = torch.ops.aten
_ALIASES = {"_unsafe_view", "broadcast_in_dim", "view_of"}  # views that are not marked as such
_READ_INTO_PYTHON = {"_local_scalar_dense", "nonzero", "equal"}
# These only rearrange their first argument, and may add zeros.
_REARRANGING = """
    cat stack flip roll repeat triu tril diag_embed im2col pixel_shuffle pixel_unshuffle
    reflection_pad1d reflection_pad2d replication_pad1d replication_pad2d upsample_nearest2d
"""


def trace(reference: Callable[..., Any], arguments: Mapping[str, Any]) -> Trace:
    """Calls the reference on the CPU, where an index out of range is an ordinary exception."""
    tensors = {
        name: TorchTensors.on_cpu(x) for name, x in arguments.items() if isinstance(x, np.ndarray)
    }
    recorder = _Recorder()
    # PyTorch's fused attention kernels are opaque, and its plain one is a graph of simple ops.
    with sdpa_kernel(SDPBackend.MATH), warnings.catch_warnings(action="ignore"):
        with _Calls(recorder), recorder:
            returned = reference(*{**arguments, **tensors}.values())
        written = {name: x for name, x in tensors.items() if recorder.memory.has_written(x)}
    results = {name: torch.as_tensor(x) for name, x in (named_results(returned) | written).items()}
    return Trace(
        {name: recorder.memory.read(x) for name, x in results.items()},
        {name: TorchTensors.download(x) for name, x in results.items()},
        recorder.decisions,
        recorder.memory,
    )


def on_cpu(reference: Callable[..., Any]) -> Any:
    """A copy of a module whose parameters are elsewhere. Any other reference as it is."""
    if not isinstance(reference, torch.nn.Module):
        return reference
    is_there = all(x.is_cpu for x in (*reference.parameters(), *reference.buffers()))
    return reference if is_there else copy.deepcopy(reference).cpu()


def _dtype(x: Any) -> str:
    return str(getattr(x, "dtype", x)).removeprefix("torch.")


def _tensors_in(*trees: Any) -> list[Any]:
    return [x for x in tree_leaves(trees) if isinstance(x, torch.Tensor)]


class _Memory:
    """The contents of each storage that the reference has written, as a node in storage order."""

    def __init__(self) -> None:
        self._contents: dict[int, Node | str] = {}  # or why they are unknown
        self._written: set[int] = set()
        self._alive: list[Any] = []  # so that no address is used twice

    def has_written(self, x: Any) -> bool:
        return x.untyped_storage().data_ptr() in self._written

    def read(self, x: Any) -> Node:
        if not x.numel():
            return nodes.literal(np.zeros(x.shape, _dtype(x)))
        if (whole := self._whole(x)).size == x.numel() and x.is_contiguous():
            return reshaped(whole, x.shape)
        return nodes.at_positions(whole, self._positions(x))

    def write(self, x: Any, value: Node) -> None:
        """Call this before the tensor itself is changed."""
        if x.numel():
            contents = nodes.replaced(self._whole(x), self._positions(x), value)
            self._contents[x.untyped_storage().data_ptr()] = contents
            self._written.add(x.untyped_storage().data_ptr())

    def add(self, x: Any, value: Node | str) -> None:
        """A new tensor, which fills its storage with its axes in any order."""
        check_size(x.numel())
        if isinstance(value, Node):
            value = reshaped(as_dtype(value, _dtype(x)), x.shape)
            value = nodes.transposed(value, sorted(range(x.ndim), key=lambda n: -x.stride(n)))
        self._contents[x.untyped_storage().data_ptr()] = value
        self._alive.append(x)

    def _whole(self, x: Any) -> Node:
        storage = x.untyped_storage()
        if storage.data_ptr() not in self._contents:  # an argument, a parameter or a constant
            everything = x.detach().as_strided((storage.nbytes() // x.itemsize,), (1,), 0)
            self.add(everything, nodes.literal(TorchTensors.download(everything)))
        contents = self._contents[storage.data_ptr()]
        if isinstance(contents, str):
            raise Untraceable(contents)
        if np.dtype(contents.dtype).itemsize != x.itemsize:
            raise Untraceable(f"a view of {contents.dtype} as {_dtype(x)}")
        return contents if contents.dtype == _dtype(x) else op("bitcast", contents, dtype=_dtype(x))

    @staticmethod
    def _positions(x: Any) -> Array:
        steps = zip(np.indices(x.shape, sparse=True), x.stride(), strict=True)
        return np.asarray(sum((index * stride for index, stride in steps), x.storage_offset()))


class _Recorder(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.memory = _Memory()
        self.decisions: list[Node] = []
        self.is_paused = self.is_in_einsum = False

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Else PyTorch imports its compiler, which takes seconds, to hide this class from it."""
        return False

    def __torch_dispatch__(
        self, operator: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        name, kwargs = operator.overloadpacket.__name__, dict(kwargs or {})
        if "device" in kwargs:
            kwargs["device"] = torch.device("cpu")
        if self.is_paused:
            return operator(*args, **kwargs)
        with self:  # under inference mode, operators arrive before they are decomposed
            if (result := operator.decompose(*args, **kwargs)) is not NotImplemented:
                return result
        if operator.is_view or name in _ALIASES or torch.Tag.inplace_view in operator.tags:
            return operator(*args, **kwargs)
        if torch.Tag.nondeterministic_seeded in operator.tags:
            raise Untraceable(f"{operator}, which is random")
        if name == "copy_":
            self.memory.write(args[0], self.memory.read(torch.as_tensor(args[1])))
            return operator(*args, **kwargs)
        if "out" in kwargs or (name.endswith("_") and hasattr(aten, name[:-1])):
            with self:
                target = kwargs.pop("out") if "out" in kwargs else args[0]
                result = getattr(aten, name.removesuffix("_"))(*args, **kwargs)
                return (target if target.numel() else target.resize_(result.shape)).copy_(result)
        return self._compute(operator, name, list(args), kwargs)

    def _compute(self, operator: Any, name: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
        """An operator that returns new tensors."""
        operands = _tensors_in(args, kwargs)
        if not operands or name.startswith("new_") or name.endswith("_like"):
            result = operator(*args, **kwargs)
            return result.zero_() if "empty" in name else result
        if name in ("index", "index_put"):
            args[1] = self._without_masks(args[1])
        if operator.namespace not in ("aten", "prims"):  # such as a kernel of the user's
            raise Untraceable(str(operator))
        if name == "mul" and self.is_in_einsum:
            return self._by_rule(operator, product_of_one_term, args, kwargs)
        if name in RULES:
            return self._by_rule(operator, RULES[name], args, kwargs)
        if name in _REARRANGING.split():
            return self._rearranged(operator, args, kwargs)
        if name in _READ_INTO_PYTHON or not any(x.is_floating_point() for x in operands):
            self.decisions += map(self.memory.read, operands)
            return operator(*args, **kwargs)
        return self._decomposed(operator, args, kwargs)

    def _without_masks(self, indices: Sequence[Any]) -> list[Any]:
        positions: list[Any] = []
        for index in indices:
            is_mask = index is not None and index.dtype == torch.bool
            self.decisions += [self.memory.read(index)] if is_mask else []
            positions += index.nonzero(as_tuple=True) if is_mask else [index]
        return positions

    def _by_rule(self, operator: Any, rule: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        returned = operator(*args, **kwargs)
        results = _tensors_in(returned)
        if not results[0].numel():
            return returned
        dtype, operands = _dtype(results[0]), _tensors_in(args)
        if dtype == "bool" and torch.Tag.pointwise in operator.tags and len(args) <= 2:
            dtype = _dtype(torch.result_type(*args) if len(args) == 2 else operands[0])
        traced = tree_map_only(torch.Tensor, self.memory.read, args)
        try:
            values = rule(dtype, *traced, **{k: v for k, v in kwargs.items() if k != "dtype"})
        except (TypeError, ValueError) as error:
            raise Untraceable(f"{operator} with these arguments ({error})") from None
        values = [values] if isinstance(values, Node) else values
        for result, value in zip(results, values, strict=False):
            self.memory.add(result, value or f"the second result of {operator}")
        return returned

    def _rearranged(self, operator: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        """Running the operator on the elements' numbers shows where each one goes."""
        result = operator(*args, **kwargs)
        parts = [nodes.literal(np.zeros(1, _dtype(result)))]

        def numbered(x: Any) -> Any:
            start = sum(part.size for part in parts)
            parts.append(nodes.flat(as_dtype(self.memory.read(x), _dtype(result))))
            return torch.arange(start, start + x.numel(), dtype=torch.float64).reshape(x.shape)

        numbers = operator(tree_map_only(torch.Tensor, numbered, args[0]), *args[1:], **kwargs)
        self.memory.add(result, nodes.at_positions(op("concatenate", *parts), numbers.numpy()))
        return result

    def _decomposed(self, operator: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        decomposition = get_decompositions([operator]).get(operator)
        try:
            with self:
                result = decomposition(*args, **kwargs) if decomposition else NotImplemented
        except Untraceable:  # the user knows the operator that they called, and not its parts
            result = NotImplemented
        if result is NotImplemented:
            raise Untraceable(str(operator))
        return result


class _Calls(TorchFunctionMode):  # type: ignore[misc]
    """Sees what the operators do not show, such as the ways to read a tensor's memory."""

    def __init__(self, recorder: _Recorder) -> None:
        super().__init__()
        self._recorder = recorder

    def __torch_function__(
        self, function: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        name = getattr(function, "__name__", "")
        if name in ("numpy", "__array__", "data_ptr", "__dlpack__"):
            raise Untraceable(f"Tensor.{name}, which takes the data out of PyTorch")
        if name == "tolist":
            self._recorder.is_paused = True
            self._recorder.decisions.append(self._recorder.memory.read(args[0]))
            self._recorder.is_paused = False
        self._recorder.is_in_einsum = name == "einsum"
        return function(*args, **(kwargs or {}))
