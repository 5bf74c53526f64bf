"""Runs a graph as a user would: through Tensor, TinyJit and Variable, and nothing private."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from tinygrad import Context, Device, Tensor

from conformance import Graph, Unsupported, Violation
from conformance.dtypes import Array

from . import caller, sharding, translation
from .refusals import refusal


class TensorKernel:
    """`dev` is the device to run on, if it is not the one that tinygrad was started with."""

    def __init__(self, graph: Graph, dev: str = "") -> None:
        self.graph = graph
        self._settings = {"DEV": dev} if dev else {}
        text = f"{translation.source(graph)}\n{translation.caller_source(graph)}"
        self._caller: caller.Caller = translation.define(text, "kernel", vars(caller))
        with Context(**self._settings):
            _open_devices(graph)

    def __call__(self, *inputs: Array, **sizes: int) -> Any:
        identities = list(map(id, inputs))
        updated = [node.attrs["index"] for node in self.graph.updated]
        if any(identities.count(identities[index]) > 1 for index in updated):
            raise Unsupported("a Tensor that is assigned to cannot stand for its old values too")
        try:
            with self.running():
                results = self._caller(*inputs, **sizes)
        except Exception as error:
            if len(set(identities)) < len(inputs) and "duplicate inputs to JIT" in str(error):
                raise Unsupported("tinygrad cannot replay with one buffer given twice") from error
            raise
        for array in results if isinstance(results, tuple) else [results]:
            # NumPy would take the poison in an unwritten bool for True.
            if array.dtype == bool and (strays := array.view(np.uint8) > 1).any():
                raise Violation("memory", f"element {strays.argmax()} of a result is not a bool")
        return results

    def compile_only(self) -> None:
        """Generate the code, on a device that runs nothing."""
        with self.running():
            tensors = [Tensor.empty(p.shape, dtype=p.dtype) for p in self._caller.parameters]
            scalars = [np.ones((), node.dtype) for node in self.graph.inputs]
            sizes = {size.name: size.greatest for size in self.graph.sizes}
            self._caller.run(tensors, scalars, sizes)

    @property
    def notes(self) -> list[str]:
        return sharding.notes(self.graph)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Surrounds all use of tinygrad, and turns its exceptions into the suite's."""
        try:
            with Context(**self._settings):
                yield
        except caller.ClobberedError as error:
            raise Violation("memory", str(error)) from None
        except Exception as error:
            if refused := refusal(error, self.graph):
                raise Unsupported(f"tinygrad cannot {refused}") from error
            raise


def _open_devices(graph: Graph) -> None:
    counts = [
        node.attrs["devices"] if node.op == "shard" else node.attrs["device"] + 1
        for node in graph.nodes
        if node.op in sharding.PLACEMENT_OPS
    ]
    for name in caller.devices(max(counts, default=1))[1:]:
        try:
            Device[name]
        except Exception as error:
            raise Unsupported(f"tinygrad cannot open {name}: {type(error).__name__}") from error
