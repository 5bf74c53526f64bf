"""A graph as a function that XLA has compiled."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from conformance import Graph, Node, Random, Unsupported
from conformance.dtypes import Array
from conformance.ops import positions

from ..spelling import Speller
from .buffers import Buffers
from .evaluation import Writer
from .jax_ops import SPELLINGS, TABLE

# What a schedule's seed chooses among. No choice may change a result by more than its bound.
_XLA_CHOICES: dict[str, Sequence[Any]] = {
    "xla_backend_optimization_level": (0, 1, 2, 3),
    "xla_cpu_prefer_vector_width": (128, 256, 512),
}


class Program:
    """A kernel. An update is written in place by donating the input's buffer."""

    def __init__(self, graph: Graph, devices: Sequence[Any], options: Mapping[str, Any]) -> None:
        if "transfer" in graph.ops:
            raise Unsupported("a compiled function cannot put a value on one of its devices alone")
        self._graph = graph
        self._mesh = _mesh(graph, devices)
        self._everywhere = NamedSharding(self._mesh, PartitionSpec())
        self._buffers = Buffers(self._upload, lambda x: np.array(x, order="C"))
        self._updated = [node.attrs["index"] for node in graph.updated]
        random = Random(str(graph.seed))
        schedule = {name: random.pick(choices) for name, choices in _XLA_CHOICES.items()}
        self._speller = Speller()
        self.notes = self._speller.notes
        function = jax.jit(
            self._function,
            donate_argnums=self._updated,
            out_shardings=self._everywhere,
        )
        specs = [
            jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=self._everywhere) for x in graph.inputs
        ]
        try:
            lowered = function.lower(*specs)
            self._compiled = lowered.compile(
                {**(schedule if graph.seed is not None else {}), **options}
            )
        except NotImplementedError as error:
            raise Unsupported(str(error).partition("\n")[0]) from error

    @property
    def listings(self) -> dict[str, str]:
        return {"HLO": self._compiled.as_text()}

    def __call__(self, *inputs: Array) -> Any:
        buffers = self._buffers.arguments(inputs)
        for index, array in enumerate(inputs):
            # A donated buffer cannot be used again, nor be another argument of the same call.
            shared = index in self._updated and sum(x is array for x in inputs) > 1
            if shared or buffers[index].is_deleted():
                buffers[index] = self._upload(array)
        return self._buffers.results(self._graph, self._compiled(*buffers))

    def _upload(self, x: Array) -> Any:
        return jax.device_put(x.copy(), self._everywhere)  # on a CPU it may share x's memory

    def _function(self, *inputs: Any) -> tuple[Any, ...]:
        graph, current = self._graph, list(inputs)
        needed = [node for update in graph.updates for node in (positions(update), update.value)]
        values = self._evaluate([*graph.outputs, *needed], inputs)
        outputs, rest = values[: len(graph.outputs)], values[len(graph.outputs) :]
        for update, places, value in zip(graph.updates, rest[::2], rest[1::2], strict=True):
            index, target = update.input.attrs["index"], update.target
            x = current[index]
            if target.op == "input":
                current[index] = value
            elif target.op == "slice" and target.args[0].op == "input":
                current[index] = x.at[tuple(map(slice, *target.attrs.values()))].set(value)
            else:
                current[index] = TABLE["updated"](x, places, TABLE["bitcast"](value, x.dtype))
        return *outputs, *(current[index] for index in self._updated)

    def _evaluate(self, roots: Sequence[Node], inputs: Sequence[Any]) -> list[Any]:
        def gradient(node: Node, y: Any, x: Any, cotangent: Any) -> Any:
            index = node.args[1].attrs["index"]
            before, after = inputs[:index], inputs[index + 1 :]
            _, pull_back = jax.vjp(
                lambda x: self._evaluate(node.args[:1], [*before, x, *after])[0], x
            )
            return pull_back(cotangent)[0]

        special: dict[str, Callable[..., Any]] = {"shard": self._shard, "gradient": gradient}
        return Writer(self._speller, SPELLINGS, _call, _promote, special).evaluate(
            roots, inputs, {}
        )

    def _shard(self, node: Node, x: Any) -> Any:
        split = ("split" if axis == node.attrs["axis"] else None for axis in range(x.ndim))
        return jax.lax.with_sharding_constraint(x, NamedSharding(self._mesh, PartitionSpec(*split)))


def _call(way: str, is_nested: bool, name: str, /, *operands: Any, **attrs: Any) -> Any:
    function = functools.partial((SPELLINGS[way] if way else TABLE)[name], **attrs)
    return (jax.jit(function) if is_nested else function)(*operands)


def _promote(one: str, other: str) -> str:
    return str(jnp.promote_types(one, other))


def _mesh(graph: Graph, devices: Sequence[Any]) -> Any:
    count, *others = {node.attrs["devices"] for node in graph.nodes if node.op == "shard"} or {1}
    if others:
        raise Unsupported("one compiled function runs on one set of devices")
    if count > len(devices):
        raise Unsupported(f"it needs {count} devices, and there are {len(devices)}")
    return Mesh(np.array(devices[:count]), ("split",))
