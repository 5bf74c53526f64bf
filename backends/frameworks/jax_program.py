"""A graph as a function that XLA has compiled."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from conformance import Graph, Random, Unsupported
from conformance.dtypes import Array

from . import features
from .jax_ops import TABLE, cast

# What a schedule's seed chooses among. No choice may change a result by more than its bound.
_XLA_CHOICES: dict[str, Sequence[Any]] = {
    "xla_backend_optimization_level": (0, 1, 2, 3),
    "xla_cpu_prefer_vector_width": (128, 256, 512),
}


class Program:
    """A kernel. An update is written in place by donating the input's buffer."""

    def __init__(self, graph: Graph, devices: Sequence[Any]) -> None:
        if "transfer" in graph.ops:
            raise Unsupported("a compiled function cannot put a value on one of its devices alone")
        self._graph = graph
        self._mesh = _mesh(graph, devices)
        self._everywhere = NamedSharding(self._mesh, PartitionSpec())
        self._buffers = features.Buffers(self._upload, lambda x: np.array(x, order="C"))
        self._updated = [node.attrs["index"] for node in graph.updated]
        random = Random(str(graph.seed))
        options = {name: random.pick(choices) for name, choices in _XLA_CHOICES.items()}
        function = jax.jit(
            self._function,
            donate_argnums=self._updated,
            out_shardings=self._everywhere,
            compiler_options=None if graph.seed is None else options,
        )
        specs = [
            jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=self._everywhere)
            for x in features.without_updates(graph).inputs
        ]
        try:
            self._compiled = function.lower(*specs).compile()
        except NotImplementedError as error:
            raise Unsupported(str(error).partition("\n")[0]) from error

    @property
    def listings(self) -> dict[str, str]:
        return {"HLO": self._compiled.as_text()}

    def __call__(self, *inputs: Array) -> Any:
        buffers = self._buffers.arguments([*inputs, *features.numberings(self._graph, inputs)])
        for index, array in enumerate(inputs):
            # JAX refuses a buffer that it was given before, or that it is also to read.
            shared = index in self._updated and sum(x is array for x in inputs) > 1
            if shared or buffers[index].is_deleted():
                buffers[index] = self._upload(array)
        return self._buffers.results(self._graph, self._compiled(*buffers))

    def _upload(self, x: Array) -> Any:
        return jax.device_put(x.copy(), self._everywhere)  # on a CPU it may share x's memory

    def _function(self, *inputs: Any) -> tuple[Any, ...]:
        graph, current = self._graph, list(inputs)
        values = self._evaluate(features.without_updates(graph), inputs)
        for update, (_, value, stored, places) in features.writes(graph, values):
            index, target = update.input.attrs["index"], update.target
            x = current[index]
            if target.op == "input":
                current[index] = value
            elif target.op == "slice" and target.args[0].op == "input":
                current[index] = x.at[tuple(map(slice, *target.attrs.values()))].set(value)
            else:
                current[index] = x.ravel().at[places].set(stored).reshape(x.shape)
        return *values[: len(graph.outputs)], *(current[index] for index in self._updated)

    def _evaluate(self, graph: Graph, inputs: Sequence[Any]) -> tuple[Any, ...]:
        functions = features.differentiated(graph)

        def gradient(y: Any, x: Any, cotangent: Any) -> Any:
            function, index = next(functions)
            before, after = inputs[:index], inputs[index + 1 :]
            _, pull_back = jax.vjp(lambda x: self._evaluate(function, [*before, x, *after])[0], x)
            return pull_back(cotangent)[0]

        table = TABLE | {"shard": self._shard, "gradient": gradient}
        return features.as_tuple(graph.fold(table, inputs, cast))

    def _shard(self, x: Any, axis: int | None, devices: int) -> Any:
        spec = PartitionSpec(*("split" if each == axis else None for each in range(x.ndim)))
        return jax.lax.with_sharding_constraint(x, NamedSharding(self._mesh, spec))


def _mesh(graph: Graph, devices: Sequence[Any]) -> Any:
    count, *others = {node.attrs["devices"] for node in graph.nodes if node.op == "shard"} or {1}
    if others:
        raise Unsupported("one compiled function runs on one set of devices")
    if count > len(devices):
        raise Unsupported(f"it needs {count} devices, and there are {len(devices)}")
    return Mesh(np.array(devices[:count]), ("split",))
