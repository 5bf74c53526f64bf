"""A graph as a PyTorch module, run eagerly or through `torch.compile`."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from conformance import Graph, Random, Unsupported
from conformance.dtypes import Array
from conformance.ops import split_arguments

from ..spelling import Speller
from .buffers import Buffers
from .torch_module import as_module, as_tensor, scalar_inputs
from .torch_ops import dtype_name

# How PyTorch says that it lacks something, where it does not raise NotImplementedError.
_DECLINES = re.compile(
    r"derivative for \S+ is not implemented|is not differentiable with|not implemented for '\w+'"
    r"|bound inconsistent with step sign"  # an empty arange whose stop is before its start
)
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
    """A kernel. `inductor` holds the options to compile it with, and None runs it eagerly."""

    def __init__(self, graph: Graph, device: str, inductor: Mapping[str, Any] | None) -> None:
        self._graph, self._device = graph, torch.device(device)
        self._buffers = Buffers(lambda x: as_tensor(x, device), _download)
        speller = Speller()
        self._views, inner = None, graph
        if "strided" in graph.features:
            views, inner = split_arguments(graph)
            self._views, self._view_sizes = as_module(views, device, speller), views.sizes
        self._scalars = scalar_inputs(inner)
        self._run = module = as_module(inner, device, speller, is_compiled=inductor is not None)
        self._untried = None if inductor is None else module
        self._captures = graph.replay and self._device.type == "cuda"
        self.listings, self.notes = {"FX": module.code}, speller.notes
        if inductor is not None:
            torch.compiler.reset()  # frees the last graph's code
            options = {"triton.cudagraphs": self._captures, **_schedule(graph), **inductor}
            # With `fullgraph`, what cannot be compiled is an error and is not run eagerly.
            # The module's own `__call__` would bury a kernel's exception under one of Dynamo's.
            dynamic = bool(graph.sizes or self._scalars)
            self._run = torch.compile(
                module.forward, fullgraph=True, dynamic=dynamic, options=options
            )

    def __call__(self, *inputs: Array, **sizes: int) -> Any:
        graph = self._graph
        whole = self._buffers.arguments(inputs)
        tensors = self._views_of(whole, sizes) if self._views else whole
        numbers = [sizes[size.name] for size in graph.sizes]
        numbers += [tensors[index].item() for index in self._scalars]
        try:
            if self._untried:  # only an eager run says plainly that PyTorch declines
                self._untried(*(x.clone() for x in tensors), *numbers)
                if self._captures:
                    self._capture(tensors, numbers)
                self._untried = None
            results = (self._replay if self._captures else self._run_or_rebuild)(*tensors, *numbers)
        except RuntimeError as error:
            if isinstance(error, NotImplementedError) or _DECLINES.search(str(error)):
                raise Unsupported(str(error).partition("\n")[0]) from error
            raise
        updated = [whole[node.attrs["index"]] for node in graph.updated]
        return self._buffers.results(graph, [*results, *updated])

    def _run_or_rebuild(self, *arguments: Any) -> Any:
        """A linker that is interrupted leaves an empty library, which Inductor's cache trusts."""
        try:
            return self._run(*arguments)
        except RuntimeError as error:
            if not (empty := re.search(r"ImportError: (.+\.so): file too short", str(error))):
                raise
        from torch._inductor.codecache import CppPythonBindingsCodeCache

        Path(empty[1]).unlink(missing_ok=True)
        CppPythonBindingsCodeCache.cache_clear()
        torch.compiler.reset()
        return self._run(*arguments)

    def _views_of(self, tensors: Sequence[Any], sizes: Mapping[str, int]) -> Sequence[Any]:
        assert self._views
        views: Sequence[Any] = self._views(*tensors, *(sizes[s.name] for s in self._view_sizes))
        storages = {x.untyped_storage().data_ptr() for x in tensors}
        if not all(x.untyped_storage().data_ptr() in storages for x in views):
            raise Unsupported("PyTorch has no such view, and would pass a copy")
        return views

    def _capture(self, tensors: Sequence[Any], numbers: Sequence[float]) -> None:
        """Inductor warms up in one call and records in the next, or silently does neither."""
        from torch._inductor.cudagraph_trees import get_manager

        for _ in range(2):
            self._replay(*(x.clone() for x in tensors), *numbers)
        manager = get_manager(self._device.index or 0, create_if_none_exists=False)
        if manager is None or not list(manager.get_roots()):
            raise Unsupported("Inductor did not capture a CUDA graph of it")

    def _replay(self, *arguments: Any) -> list[Any]:
        """The next replay reuses the results' memory, so PyTorch refuses them as its inputs."""
        torch.compiler.cudagraph_mark_step_begin()
        return [y.clone() for y in self._run(*arguments)]


def _download(x: Any) -> Array:
    bits = x.view(getattr(torch, f"int{8 * x.itemsize}")).numpy(force=True)
    return np.array(bits, order="C").view(dtype_name(x.dtype))


def _schedule(graph: Graph) -> dict[str, Any]:
    if graph.seed is None:
        return {}
    random = Random(str(graph.seed))
    return {name: random.pick(choices) for name, choices in _INDUCTOR_CHOICES.items()}
