"""A graph as a PyTorch module, run eagerly or through `torch.compile`."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from conformance import Graph, Random, Unsupported
from conformance.dtypes import Array

from . import features
from .torch_module import as_module, as_tensor

_NO_DERIVATIVE = re.compile(r"derivative for \S+ is not implemented|is not differentiable with")
# What a schedule's seed chooses among. No choice may change a result by more than its bound.
_INDUCTOR_CHOICES: dict[str, Sequence[Any]] = {
    "cpp.simdlen": (None, 1, 256),
    "cpp.enable_tiling_heuristics": (True, False),
    "cpp.min_chunk_size": (1, 512, 4096),
    "cpp.threads": (1, 2),
    "unroll_reductions_threshold": (1, 8, 64),
    "max_fusion_size": (1, 64),
}


class Program:
    """A kernel."""

    def __init__(self, graph: Graph, device: str, compiled: bool) -> None:
        self._graph = graph
        self._buffers = features.Buffers(lambda x: as_tensor(x, device), _download)
        self._run = module = as_module(graph, device)
        self._untried = module if compiled else None
        self.listings = {"FX": module.code}
        if compiled:
            torch.compiler.reset()  # frees the last graph's code
            # With `fullgraph`, what cannot be compiled is an error and is not run eagerly.
            # The module's own `__call__` would bury a kernel's exception under one of Dynamo's.
            options = _options(graph)
            self._run = torch.compile(
                module.forward, fullgraph=True, dynamic=bool(graph.sizes), options=options
            )

    def __call__(self, *inputs: Array, **sizes: int) -> Any:
        graph = self._graph
        tensors = self._buffers.arguments([*inputs, *features.numberings(graph, inputs)])
        lengths = [sizes[size.name] for size in graph.sizes]
        try:
            if self._untried:  # only an eager run says plainly that PyTorch declines
                self._untried(*(x.clone() for x in tensors), *lengths)
                self._untried = None
            results = self._run(*tensors, *lengths)
        except RuntimeError as error:
            if isinstance(error, NotImplementedError) or _NO_DERIVATIVE.search(str(error)):
                raise Unsupported(str(error).partition("\n")[0]) from error
            raise
        return self._buffers.results(graph, results)


def _download(x: Any) -> Array:
    bits = x.view(getattr(torch, f"int{8 * x.itemsize}")).numpy(force=True)
    return np.array(bits, order="C").view(str(x.dtype).removeprefix("torch."))


def _options(graph: Graph) -> dict[str, Any]:
    options = {"triton.cudagraphs": graph.replay}
    if graph.seed is not None:
        random = Random(str(graph.seed))
        options |= {name: random.pick(choices) for name, choices in _INDUCTOR_CHOICES.items()}
    return options
