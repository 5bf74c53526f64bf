"""Runs graphs with features as a user would: through Tensor, TinyJit and the device's allocator.

The one private hook is on code generation, to cache each program and to see which ones ran.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tinygrad import Context, Device, Tensor, codegen

from conformance import Check, Graph, Unsupported, Violation
from conformance.dtypes import Array
from conformance.support import cache

from . import calling, programs, schedules, translate
from .plan import Plan, Step


class _Refusal(NamedTuple):
    """How tinygrad says that it cannot do something."""

    words: str
    ops: set[str]  # of which that is a fair answer. From a cumsum that reshapes, it is a fault.
    reason: str


_REFUSALS = [
    _Refusal("padding not supported", {"pad", "concatenate"}, "pad across shards"),
    _Refusal("shrinking not supported", {"slice", "roll"}, "slice across shards"),
    _Refusal("flipping not supported", {"flip"}, "flip across shards"),
    _Refusal("items between shards", {"reshape", "tile", "concatenate"}, "reshape across shards"),
    _Refusal("items between shards", {"roll"}, "roll across shards"),
    _Refusal("multi axis mismatch", {"shard"}, "assign what is sharded in another way"),
    _Refusal("slice index=", {"slice"}, "step through a dynamic slice"),
    _Refusal("symbolic shape", {"slice", "take"}, "index a dynamic shape in this way"),
]
_SCHEDULES = cache.digest_files([Path(schedules.__file__)])


class TensorKernel:
    """`examine` gives the listings, checks and counters of a Plan's steps."""

    def __init__(
        self, graph: Graph, dev: str, store: cache.Store | None, examine: Callable[[Plan], Any]
    ) -> None:
        self._graph, self._dev, self._store, self._examine = graph, dev, store, examine
        self._programs: dict[bytes, Any] = {}
        self._recompiled: list[Check] | None = None  # None until it has been called
        self._examined: Any = None
        text = f"{translate.IMPORTS}\n{programs.source(graph)}\n{programs.caller(graph)}"
        self._caller: calling.Caller = translate.define(text, "kernel", vars(calling))
        with Context(DEV=dev):
            _open_devices(graph)

    def __call__(self, *inputs: Array, **sizes: int) -> Any:
        identities = list(map(id, inputs))
        updated = [node.attrs["index"] for node in self._graph.updated]
        if any(identities.count(identities[index]) > 1 for index in updated):
            raise Unsupported("a Tensor that is assigned to cannot stand for its old values too")
        known = len(self._programs)
        with self._running():
            results = self._caller(*inputs, **sizes)
        # One buffer given twice is another program to tinygrad.
        if self._graph.sizes and len(set(identities)) == len(inputs):
            again = self._recompiled is not None and len(self._programs) > known
            message = f"it compiled again for {sizes}" if again else ""
            self._recompiled = [Check("compiled-once", not again, message)]
        for array in results if isinstance(results, tuple) else [results]:
            # NumPy would take the poison in an unwritten bool for True.
            if array.dtype == bool and (strays := array.view(np.uint8) > 1).any():
                raise Violation("memory", f"element {strays.argmax()} of a result is not a bool")
        return results

    def compile_only(self) -> None:
        """Generate the code, on a device that runs nothing."""
        with self._running():
            tensors = [Tensor.empty(p.shape, dtype=p.dtype) for p in self._caller.parameters]
            self._caller.run(tensors, {size.name: size.greatest for size in self._graph.sizes})

    @property
    def notes(self) -> list[str]:
        kernels = [program.src[0].arg for program in self._programs.values()]
        opts = [f"opts of {k.function_name}: {_describe(k.applied_opts)}" for k in kernels]
        return [*(opts if self._graph.seed is not None else ()), *programs.notes(self._graph)]

    @property
    def checks(self) -> list[Check]:
        return [*self._report().checks, *(self._recompiled or ())]

    def __getattr__(self, name: str) -> Any:
        if name in ("listings", "counters", "modelled"):
            return getattr(self._report(), name)
        raise AttributeError(name)

    def _report(self) -> Any:
        if self._examined is None or len(self._examined.plan.steps) != len(self._programs):
            steps = tuple(map(_step, self._programs.values()))
            without_buffers = Plan((), (), 0, (), "", steps)
            self._examined = self._examine(without_buffers)
        return self._examined

    @contextmanager
    def _running(self) -> Iterator[None]:
        generate, seed = codegen.do_to_program, self._graph.seed

        def cached(ast: Any, renderer: Any) -> Any:
            if ast.tag is not None:  # one of the candidates of a BEAM search
                return generate(ast, renderer)
            if ast.key not in self._programs:
                key = f"{ast.key.hex()} {'' if seed is None else (seed, _SCHEDULES)}"
                program = self._store.get(key) if self._store else None
                if program is None:
                    program = generate(ast, renderer)
                    if self._store:
                        self._store.put(key, program)
                self._programs[ast.key] = program
            return self._programs[ast.key]

        codegen.do_to_program = cached
        try:
            opts = nullcontext() if seed is None else schedules.seeded_opts(seed)
            with Context(DEV=self._dev, TRACEMETA=0), opts:
                yield
        except calling.ClobberedError as error:
            raise Violation("memory", str(error)) from None
        except Exception as error:
            if refused := _refused(str(error), self._graph):
                raise Unsupported(f"tinygrad cannot {refused}") from error
            raise
        finally:
            codegen.do_to_program = generate
            codegen.to_program_cache.clear()  # it does not know of seeds


def _open_devices(graph: Graph) -> None:
    counts = [
        node.attrs["devices"] if node.op == "shard" else node.attrs["device"] + 1
        for node in graph.nodes
        if node.op in programs.PLACEMENT_OPS
    ]
    for name in calling.devices(max(counts, default=1)):
        try:
            Device[name]
        except Exception as error:
            raise Unsupported(f"tinygrad cannot open {name}: {type(error).__name__}") from error


def _refused(message: str, graph: Graph) -> str | None:
    """What tinygrad cannot do, if the message is a clear refusal."""
    if "cycle detected in assign graph" in message and len(graph.updates) > 1:
        return "order updates that each read what the other writes"
    if "duplicate inputs to JIT" in message:
        return "replay with one buffer given twice"
    return next((r.reason for r in _REFUSALS if r.words in message and r.ops & graph.ops), None)


def _describe(opts: tuple[Any, ...]) -> str:
    return ", ".join(f"{opt.op.name}({opt.axis}, {opt.arg})" for opt in opts) or "none"


def _step(program: Any) -> Step:
    parts = {part.op.name: part.arg for part in program.src}
    return Step(program.arg.function_name, parts["SOURCE"], parts["BINARY"], (), None, ())
