"""What the tinygrad-based backends and their kernels share."""

import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from conformance import Capabilities, Check, Graph, Kernel, Kind, Unavailable, op, tensor
from conformance.support import cache, heap, machine

from . import compilers, environment, spellings, translation
from .plan import Plan
from .script import script

SMALL_GRAPH = Graph(op("add", tensor(0, (4,), "float32"), tensor(1, (4,), "float32")))
_SMALL_SUM = op("sum", tensor(0, (4,), "float32"))
# What is raised when tinygrad's private API has changed under us.
_INTERNALS_DIFFER = (AttributeError, ImportError, KeyError, NotImplementedError, TypeError)

_HERE = Path(__file__).parent
_PLAN_SOURCES = ("plan.py", "lowering.py", "batching.py", "cpu_batches.py")


class TinygradBackend:
    """A backend that runs the Plans which tinygrad makes for one `DEV` string.

    A subclass's `probe` calls `start` and returns `capabilities(...)`. Its `compile_plan` builds a
    kernel from `plan(graph)`. A graph that does not fit a Plan runs through Tensors.
    """

    remedy = environment.SETUP_REMEDY  # for a device that does not open
    sources: Sequence[Path] = ()  # more files that decide what a Plan holds
    outside_module = ""  # which defines the device, if a script has to import it
    device: Any
    renderer: Any
    compiler: compilers.Compiler
    store: cache.Store | None = None
    kind: Kind

    def __init__(self, dev: str, script_dev: str | None = None) -> None:
        self.dev = dev
        self.script_dev = script_dev or dev  # its nearest equivalent in plain tinygrad
        self.lost: dict[str, str] = {}  # what this tinygrad's private API does not allow, and why

    def start(self) -> None:
        """Open the device, and see that a Plan can be made for it. Raises `Unavailable`."""
        try:
            self.open_device()
        except Unavailable as error:
            # Another tinygrad looks elsewhere for its libraries, so installing them is no remedy.
            if error.__cause__ and environment.is_other_series():
                raise _mismatch(error.__cause__) from error
            raise
        with self.relying_on_internals():
            self.start_planning()

    @contextmanager
    def relying_on_internals(self) -> Iterator[None]:
        """A changed private API makes the backend unavailable. Any other error is a failure."""
        try:
            yield
        except Exception as error:
            if isinstance(error, _INTERNALS_DIFFER) and (
                environment.is_other_series() or _raised_by_us(error)
            ):
                raise _mismatch(error) from error
            message = f"even an addition does not compile for {self.dev}: {explain(error)}"
            raise RuntimeError(message) from error

    def open_device(self) -> None:
        environment.start(self.dev)
        try:
            self.register_device()
            from tinygrad import Device

            self.device = Device[Device.DEFAULT]
            self.renderer = self.device.renderer
        except Unavailable:
            raise
        except Exception as error:
            raise Unavailable(
                f"tinygrad cannot open {self.dev}: {explain(error)}", self.remedy
            ) from error
        self.compiler = self.identify_compiler()

    def register_device(self) -> None:
        """Called once tinygrad is imported, for a device that is not part of it."""

    def identify_compiler(self) -> compilers.Compiler:
        return compilers.identify(self.device)

    def start_planning(self) -> None:
        """Set up the cache, and plan a small graph."""
        if self.compiler.fingerprint is not None:
            self.store = cache.Store(
                self.dev,
                type(self.renderer).__name__,
                self.renderer.target,
                environment.fingerprint(),
                cache.digest_files([*(_HERE / name for name in _PLAN_SOURCES), *self.sources]),
                self.compiler.fingerprint,
                machine.cpu_identity(),
            )
        self.plan(SMALL_GRAPH)

    def capabilities(self, device: str, kind: Kind, driver: str = "") -> Capabilities:
        self.kind = kind
        with self.or_lose("listings"):
            self.try_out(Graph(_SMALL_SUM, replay=True))
        if "listings" in self.lost:
            self.lost["schedules"] = self.lost["listings"]
        else:
            with self.or_lose("schedules"):
                self.try_out(Graph(_SMALL_SUM, seed=0))
        versions = environment.versions()
        if settings := environment.user_settings():
            versions["tinygrad settings"] = settings
        arch = self.renderer.target.arch if hasattr(self.renderer, "target") else ""
        runs_on_this_cpu = "native" in arch.split(",")
        if runs_on_this_cpu and (features := environment.cpu_features()):
            versions["cpu features"] = features
        return Capabilities(
            device=device,
            driver=driver,
            compiler=self.compiler.description,
            versions=versions,
            kind=kind,
            deviations=compilers.deviation_files(self.renderer),
            ops=spellings.SPELLINGS.keys(),
            dtypes=compilers.claimed_dtypes(self.renderer),
            features=[feature for feature in self.features() if feature not in self.lost],
            may_decline=environment.is_other_series(),  # it may lack a method of Tensor
            lost=self.lost,
        )

    @contextmanager
    def or_lose(self, name: str) -> Iterator[None]:
        """Try a use of tinygrad's private API, and record `name` as lost if that has changed."""
        try:
            yield
        except _INTERNALS_DIFFER as error:
            self.lost[name] = _mismatch(error).reason
        except Exception:
            pass  # the device's own fault, which the cases will show

    def try_out(self, graph: Graph) -> None:
        kernel: Any = self.compile(graph)
        if self.kind != "compile-only":
            kernel(*(np.ones(x.shape, x.dtype) for x in graph.inputs))
        if not kernel.listings or (graph.seed is not None and not kernel.notes):
            raise NotImplementedError("the hook on its code generator was never called")

    def features(self) -> list[str]:
        features = ["outputs", "updates", "sequences", "lazy", "dynamic", "scalars", "strided"]
        features += ["schedules", "gradients", "ceil_mode", "large"]
        if self.kind != "compile-only":
            features += ["replay", "devices"] if self.has_several_devices() else ["replay"]
        return features

    def has_several_devices(self) -> bool:
        return self.kind != "hardware" or self.device.count() > 1

    def compile(self, graph: Graph) -> Kernel:
        if translation.fits_a_plan(graph) and "memory-checks" not in self.lost:
            return self.compile_plan(graph)
        from .tensor_kernel import TensorKernel

        if "listings" in self.lost:
            kernel = TensorKernel(graph, self.tensor_dev())
        else:
            from .observed_kernel import ObservedKernel

            kernel = ObservedKernel(graph, self.tensor_dev(), self.store, self.examine)
        if self.kind == "compile-only":
            kernel.compile_only()
        return kernel

    def compile_plan(self, graph: Graph) -> Kernel:
        return self.examine(self.plan(graph))

    def examine(self, plan: Plan) -> "PlanKernel":
        """A kernel that cannot be called, with the listings and static checks of the steps."""
        return self.with_nir(PlanKernel(plan))

    def with_nir(self, kernel: "PlanKernel") -> "PlanKernel":
        """If the renderer writes NIR, have the kernel list that as text."""
        if options := getattr(self.renderer, "nir_options", None):
            from . import nir

            kernel.readable = lambda source: nir.text(source, options)
        return kernel

    def tensor_dev(self) -> str:
        """The device on which Tensors run, if it is not `dev`."""
        return ""

    def plan(self, graph: Graph) -> Plan:
        """The graph's Plan, from the cache if it is there. Raises `Unsupported`."""
        key = plan_key(graph)
        plan: Plan | None = self.store.get(key) if self.store else None
        if plan is None:
            plan = self.generate(graph)
            if self.store:
                self.store.put(key, plan)
        return plan

    def generate(self, graph: Graph, compiled: bool = True) -> Plan:
        """Unless `compiled`, the steps have sources but no binaries."""
        from .lowering import make_plan, without_binaries

        deferring = nullcontext() if compiled else without_binaries(self.renderer.compiler)
        with heap.collector_paused(), deferring:
            return make_plan(graph, self.dev, self.store, "compiled" if compiled else "source")

    def script(self, graph: Graph) -> str:
        return script(graph, self.script_dev, self.outside_module)


class PlanKernel:
    """A kernel made from a Plan. As it stands it is for compile-only backends, which never call."""

    checks: Sequence[Check] = ()
    seconds = 0.0  # that the last call spent in kernels, without copies and memory checks

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.readable: Callable[[str], str] = str  # turns a step's source into its listing

    @cached_property
    def listings(self) -> Mapping[str, str]:
        steps = enumerate(self.plan.steps, 1)
        return {f"{number}. {step.name}": self.readable(step.source) for number, step in steps}

    def __call__(self, *inputs: Any) -> Any:
        raise RuntimeError("this kernel was compiled for a device that is not here")


def plan_key(graph: Graph) -> str:
    """With the translation in each key, a change to one op's spelling leaves the rest cached."""
    return f"{graph.digest}\n{translation.source(graph)}"


def explain(error: BaseException) -> str:
    """An exception in one line. tinygrad groups the reasons why each alternative failed."""
    if isinstance(error, BaseExceptionGroup):
        return "; ".join(dict.fromkeys(map(explain, error.exceptions)))
    return f"{type(error).__name__}: {error}"


def _raised_by_us(error: BaseException) -> bool:
    """Whether our own code met a missing name or another signature, rather than tinygrad's."""
    innermost = traceback.extract_tb(error.__traceback__)[-1]
    return not Path(innermost.filename).is_relative_to(environment.package_folder())


def _mismatch(error: BaseException) -> Unavailable:
    version = environment.versions()["tinygrad"]
    reason = f"the private API of tinygrad {version} is not the one that we use: {explain(error)}"
    return Unavailable(reason, f"pip install 'tinygrad=={environment.SERIES}*'")
