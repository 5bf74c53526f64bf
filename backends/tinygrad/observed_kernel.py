"""A TensorKernel with a hook on tinygrad's code generator, which is private API.

The hook caches each program, applies a seeded schedule, and shows which programs ran. That gives
listings, static checks and the check `compiled-once`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from tinygrad import codegen

from conformance import Check, Graph
from conformance.dtypes import Array
from conformance.support import cache

from .plan import Plan, Step
from .tensor_kernel import TensorKernel

_SCHEDULES = cache.digest_files([Path(__file__).with_name("schedules.py")])


class ObservedKernel(TensorKernel):
    """`examine` gives the listings, checks and counters of a Plan's steps."""

    def __init__(
        self, graph: Graph, dev: str, store: cache.Store | None, examine: Callable[[Plan], Any]
    ) -> None:
        super().__init__(graph, dev)
        self._store, self._examine = store, examine
        self._generate = codegen.do_to_program
        self._programs: dict[bytes, Any] = {}
        self._compiled_once: Check | None = None  # None until it has been called
        self._examined: Any = None

    def __call__(self, *inputs: Array, **sizes: int) -> Any:
        known = len(self._programs)
        results = super().__call__(*inputs, **sizes)
        # One buffer given twice is another program to tinygrad.
        if self.graph.sizes and len(set(map(id, inputs))) == len(inputs):
            again = self._compiled_once is not None and len(self._programs) > known
            message = f"it compiled again for {sizes}" if again else ""
            self._compiled_once = Check("compiled-once", not again, message)
        return results

    @property
    def notes(self) -> list[str]:
        kernels = [program.src[0].arg for program in self._programs.values()]
        opts = [f"opts of {k.function_name}: {_describe(k.applied_opts)}" for k in kernels]
        return [*(opts if self.graph.seed is not None else ()), *super().notes]

    @property
    def checks(self) -> list[Check]:
        return [*self._report().checks, *([self._compiled_once] if self._compiled_once else [])]

    def __getattr__(self, name: str) -> Any:
        if name in ("listings", "counters", "modelled"):
            return getattr(self._report(), name)
        raise AttributeError(name)

    @contextmanager
    def running(self) -> Iterator[None]:
        opts: Any = nullcontext()
        if self.graph.seed is not None:
            from .schedules import seeded_opts

            opts = seeded_opts(self.graph.seed)
        codegen.do_to_program = self._cached_program
        try:
            with super().running(), opts:
                yield
        finally:
            codegen.do_to_program = self._generate
            codegen.to_program_cache.clear()  # its keys lack the seed

    def _cached_program(self, ast: Any, renderer: Any) -> Any:
        if ast.tag is not None:  # one of the candidates of a BEAM search
            return self._generate(ast, renderer)
        if ast.key not in self._programs:
            seed = self.graph.seed
            key = f"{ast.key.hex()} {'' if seed is None else (seed, _SCHEDULES)}"
            program = self._store.get(key) if self._store else None
            if program is None:
                program = self._generate(ast, renderer)
                if self._store:
                    self._store.put(key, program)
            self._programs[ast.key] = program
        return self._programs[ast.key]

    def _report(self) -> Any:
        if self._examined is None or len(self._examined.plan.steps) != len(self._programs):
            self._examined = self._examine(Plan(tuple(map(_step, self._programs.values()))))
        return self._examined


def _describe(opts: tuple[Any, ...]) -> str:
    return ", ".join(f"{opt.op.name}({opt.axis}, {opt.arg})" for opt in opts) or "none"


def _step(program: Any) -> Step:
    parts = {part.op.name: part.arg for part in program.src}
    return Step(program.arg.function_name, parts["SOURCE"], parts["BINARY"], (), None, ())
