"""Calls a function of Tensors on NumPy arrays, and keeps its results on the device between calls.

It uses only tinygrad's public API and nothing of this project, because stand-alone scripts
include it.
"""

import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from tinygrad import Device, Tensor, TinyJit, Variable

PADDING = 0x7B  # fills the part of a buffer that lies beyond this call's sizes


class ClobberedError(Exception):
    """A call changed a buffer that it had no reason to write."""


class Parameter(NamedTuple):
    dtype: Any
    shape: tuple[int, ...]  # at the greatest sizes
    updated: bool = False
    shards: tuple[int, int | None] | None = None  # how many devices, and the axis
    scalar: tuple[str, str] | None = None  # a Variable that also holds it: its name and dtype


class Held(NamedTuple):
    """A buffer on the device, and what it should still hold."""

    name: str
    tensor: Any
    values: NDArray[Any]


def device(number: int) -> str:
    return f"{Device.DEFAULT}:{number}" if number else str(Device.DEFAULT)


def devices(count: int) -> tuple[str, ...]:
    return tuple(map(device, range(count)))


def load(array: NDArray[Any], parameter: Parameter) -> Any:
    if 0 in parameter.shape:
        return Tensor.empty(parameter.shape, dtype=parameter.dtype)
    image = np.empty(parameter.shape, array.dtype)
    image.reshape(-1).view(np.uint8)[:] = PADDING
    image[tuple(map(slice, array.shape))] = array
    tensor = Tensor(image.tobytes(), dtype=parameter.dtype).realize().reshape(parameter.shape)
    if parameter.shards:
        count, axis = parameter.shards
        tensor = tensor.shard(devices(count), axis).contiguous().realize()
    return tensor


def read(tensor: Any, shape: Sequence[int], dtype: Any) -> NDArray[Any]:
    """The leading part of a tensor."""
    if 0 in shape:
        return np.empty(shape, dtype)
    if not isinstance(tensor.device, str):  # or tinygrad would gather it on the CPU
        tensor = tensor.to(device(0)) if tensor.device else tensor.clone(device(0))
    if tensor.dtype.fmt is None:  # NumPy lacks it, so it goes by its bits
        values = tensor.contiguous().bitcast(f"uint{8 * tensor.dtype.itemsize}").numpy().view(dtype)
    else:
        values = tensor.numpy()
    return np.array(values[(*map(slice, shape), ...)])


def at_greatest_sizes(tensor: Any) -> Any:
    """A tensor whose shape has Variables cannot be read, so it is padded to a fixed shape."""
    if all(isinstance(length, int) for length in tensor.shape):
        return tensor
    shape = tuple(length if isinstance(length, int) else length.vmax for length in tensor.shape)
    return tensor.pad_to(shape).contiguous().realize()


def length_at(length: Any, sizes: Mapping[str, int]) -> int:
    values = {f"size_{name}": value for name, value in sizes.items()}
    return length if isinstance(length, int) else int(length.unbind_all()[0].sym_infer(values))


@dataclass
class Caller:
    """A kernel. `compute` takes Tensors and Variables, makes its updates and returns its outputs.

    An argument that is an array which an earlier call returned stands for that call's buffer.
    """

    compute: Callable[..., Sequence[Any]]
    parameters: Sequence[Parameter]
    output_dtypes: Sequence[str]  # NumPy's
    sizes: Mapping[str, tuple[int, int]] = field(default_factory=dict)  # the least and greatest
    replay: bool = False
    fetch: str = "together"  # or each result alone, "forward" or "backward"
    views: Callable[..., Sequence[Any]] | None = None  # from the inputs to what `compute` is given

    def __post_init__(self) -> None:
        self._jit = TinyJit(self._realize) if self.replay else None
        self._held: dict[int, Held] = {}  # by the id of the array that was returned
        self._latest_outputs: list[int] = []
        self._shapes: list[Any] = []

    def __call__(self, *arrays: NDArray[Any], **sizes: int) -> Any:
        arguments = self._arguments(arrays)
        tensors = [arguments[id(array)].tensor for array in arrays]
        outputs = self.run(tensors, arrays, sizes)

        updated = [i for i, parameter in enumerate(self.parameters) if parameter.updated]
        # A replay is entitled to overwrite the outputs of the call before it.
        overwritten = self._latest_outputs if self.replay else []
        for key in [*overwritten, *(id(arrays[i]) for i in updated)]:
            arguments.pop(key, None)
            self._held.pop(key, None)
        for name, tensor, values in list((self._held | arguments).values()):
            if read(tensor, values.shape, values.dtype).tobytes() != values.tobytes():
                raise ClobberedError(f"the call changed {name}")

        results = [
            self._hold(f"output {i}", outputs[i], [length_at(n, sizes) for n in shape], dtype)
            for i, (shape, dtype) in enumerate(zip(self._shapes, self.output_dtypes, strict=True))
        ]
        self._latest_outputs = [id(result) for result in results]
        results += [
            self._hold(f"updated input {i}", tensors[i], arrays[i].shape, arrays[i].dtype)
            for i in updated
        ]
        return results[0] if len(results) == 1 and not updated else tuple(results)

    def run(
        self, tensors: Sequence[Any], arrays: Sequence[NDArray[Any]], sizes: Mapping[str, int]
    ) -> Sequence[Any]:
        """Compute on the device. The outputs have the shapes of the greatest sizes."""
        variables = {
            f"size_{name}": Variable(f"size_{name}", *limits).bind(sizes[name])
            for name, limits in self.sizes.items()
        }
        for array, parameter in zip(arrays, self.parameters, strict=True):
            if parameter.scalar:
                name, dtype = parameter.scalar
                limits = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
                variables[name] = Variable(name, *limits).bind(int(array.view(dtype)))
        tensors = self.views(*tensors) if self.views else tensors
        # A JIT has to find its arguments inside containers too, among values that are not Tensors.
        outputs = (self._jit or self._realize)(
            *tensors[:2],
            in_list=["a label", *tensors[2:3]],
            in_dict=dict(enumerate(tensors[3:])),
            **variables,
        )
        return outputs or []

    def _realize(
        self, *first: Any, in_list: list[Any], in_dict: dict[int, Any], **variables: Any
    ) -> list[Any] | None:
        """A step that only updates its arguments returns None, as a user's would."""
        tensors = [*first, *in_list[1:], *in_dict.values()]
        outputs = self.compute(*tensors, **variables)
        self._shapes = [output.shape for output in outputs]
        if self.fetch != "together":
            updated = [t for t, p in zip(tensors, self.parameters, strict=True) if p.updated]
            for result in [*outputs, *updated][:: 1 if self.fetch == "forward" else -1]:
                result.realize()
        elif outputs:
            Tensor.realize(*outputs)
        return list(map(at_greatest_sizes, outputs)) or None

    def _arguments(self, arrays: Sequence[NDArray[Any]]) -> dict[int, Held]:
        """One buffer for each distinct array, which is loaded unless it is there already."""
        arguments: dict[int, Held] = {}
        for index, (array, parameter) in enumerate(zip(arrays, self.parameters, strict=True)):
            held = self._held.get(id(array))
            if held is None or not fits(held.tensor, parameter):
                held = Held(f"input {index}", load(array, parameter), array)
            arguments.setdefault(id(array), held)
        return arguments

    def _hold(self, name: str, tensor: Any, shape: Sequence[int], dtype: Any) -> NDArray[Any]:
        array = read(tensor, shape, dtype)
        self._held[id(array)] = Held(f"an earlier call's {name}", tensor, array.copy())
        weakref.finalize(array, self._held.pop, id(array), None)  # which frees the buffer
        return array


def fits(tensor: Any, parameter: Parameter) -> bool:
    """Whether a result is laid out as the parameter is, so that its buffer can be passed."""
    count, axis = parameter.shards or (0, None)
    place = devices(count) if count else device(0)
    return bool((tensor.shape, tensor.device, tensor.uop.axis) == (parameter.shape, place, axis))
