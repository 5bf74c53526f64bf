"""The backend's side of a worker: the adapter, its current kernel, and the requests on them."""

import difflib
import functools
import inspect
import numbers
import os
import sys
import sysconfig
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from ..graph.case import Call
from ..graph.dtypes import Array
from ..graph.exceptions import Unavailable, Unsupported, Violation
from ..graph.graph import Graph
from ..graph.profile import Profile
from ..graph.protocol import Capabilities, Check, Kernel
from ..onnx.bundle import NotRun
from ..oracle.findings import Finding, FindingKind
from ..support.cache import digest_files
from ..support.discovery import BackendSpec, registered
from ..support.errors import UsageError
from ..support.importing import describe_exception, import_file, import_module
from ..support.privacy import public_path
from .call_checks import EarlierResults, InputGuard, malformed, type_in_words
from .claims import checked

Counters = dict[str, int | set[str]]

_VIOLATIONS = ("value", "shape", "dtype", "memory", "crash", "timeout")


@dataclass
class Execution:
    """What came of compiling a graph, and perhaps of calling its kernel. Values are not judged."""

    outputs: tuple[Array, ...] = ()  # one for each of the graph's results, if the call returned
    findings: list[Finding] = field(default_factory=list)  # failed static checks included
    unsupported: str | None = None  # the reason, if the backend declined
    not_run: str | None = None  # the reason, if the kernel raised NotRun
    checks: list[Check] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    counters: Counters = field(default_factory=dict)  # only what is new in this compile or call
    modelled: bool = False
    seconds: float = 0.0  # that the call took
    stderr: str = ""  # the end of it, if the backend raised, died or hung

    @property
    def output(self) -> Array | None:
        return self.outputs[0] if self.outputs else None

    def with_notes(self, findings: Sequence[Finding]) -> list[Finding]:
        return [replace(each, notes=tuple(self.notes), stderr=self.stderr) for each in findings]


@dataclass(frozen=True)
class Configuration:
    """What an adapter's `configure` is given."""

    options: Mapping[str, str] = field(default_factory=dict)
    profile: Profile | None = None  # in the place of the backend's own


class BackendError(Exception):
    """The backend raised, died or hung during a request."""

    def __init__(self, finding: Finding, stderr: str = "") -> None:
        super().__init__(finding.message)
        self.finding = finding
        self.stderr = stderr


class Host:
    """Holds an adapter, and the kernel that it compiled last."""

    def __init__(self) -> None:
        self.backend: Any = None
        self.kernel: Kernel | None = None
        self._graph: Graph | None = None
        self._earlier = EarlierResults()
        self._counted: dict[str, int] = {}  # the current kernel's totals, as last reported
        self._members: dict[str, set[str]] = {}  # what has been reported of each set

    def answer(self, function: Callable[..., Any], arguments: Sequence[Any]) -> tuple[str, Any]:
        """Run a request. An exception comes back rebuilt from text, since it may not pickle."""
        try:
            return "returned", function(self, *arguments)
        except Unavailable as error:
            if function is Host.probe:
                return "raised", Unavailable(str(error.reason), str(error.remedy))
            message = f"Unavailable: {error.reason}"
            return "failed", (Finding("error", message, exception="Unavailable"), "")
        except Unsupported as error:
            return "raised", Unsupported(str(error.reason))
        except UsageError as error:
            return "raised", UsageError(str(error))
        except Violation as error:
            check, message = str(error.check), str(error.message)
            if check not in _VIOLATIONS and not check.startswith("static:"):
                check, message = "error", f"{check}: {message}"
            return "failed", (Finding(check, message), "")
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            name = type(error).__name__
            finding = Finding("error", f"{name}: {error}".strip().removesuffix(":"), exception=name)
            if isinstance(error, SystemExit):
                message = f"the backend called exit({error.code!r})"
                finding = Finding("error", message, kind=FindingKind.EXIT)
            return "failed", (finding, "".join(traceback.format_exception(error, limit=-4)))

    def probe(
        self, spec: BackendSpec, configuration: Configuration
    ) -> tuple[Capabilities, bool, int]:
        """Build the adapter. Returns its claims, whether it has `prepare`, and the process's id."""
        self.backend, folder = _build(spec)
        _configure(self.backend, spec.name, configuration)
        capabilities = checked(self.backend.probe(), spec, folder)
        return capabilities, callable(getattr(self.backend, "prepare", None)), os.getpid()

    def prepare(self, graphs: Sequence[Graph]) -> None:
        self.backend.prepare(graphs)

    def compile(self, graph: Graph, executes: bool) -> Execution:
        self.kernel, self._counted = None, {}
        self._graph, self._earlier = graph, EarlierResults()
        kernel = self.backend.compile(graph)
        if kernel is None or (executes and not callable(kernel)):
            message = f"compile returned {type_in_words(kernel)}, not a kernel to call"
            raise Violation("error", message)
        self.kernel = kernel
        return self._attributes(Execution())

    def call(self, inputs: Sequence[Array], call: Call | None = None, number: int = 0) -> Execution:
        """Call the kernel. With `call`, this is that one of a case's several calls."""
        assert self.kernel is not None
        assert self._graph is not None
        if not number:
            self._earlier = EarlierResults()
        arguments = self._earlier.arguments(inputs, call) if call else inputs
        sizes = {size.name: size.greatest for size in self._graph.sizes}
        sizes.update(call.sizes if call else {})
        guard = InputGuard(self._graph, arguments)
        start = time.perf_counter()
        try:
            returned: object = self.kernel(*arguments, **sizes)
        except NotRun as error:
            return Execution(not_run=str(error))

        execution = Execution(seconds=time.perf_counter() - start)
        execution.findings += [*guard.changed_inputs(), *self._earlier.changed_results()]
        arrays = returned if self._graph.returns_tuple else [returned]
        if finding := malformed(self._graph, arrays):
            execution.findings.append(finding)
        else:
            assert isinstance(arrays, tuple | list)
            execution.outputs = tuple(map(np.asarray, arrays))
            execution.findings += guard.aliased_inputs(execution.outputs)
            if call:
                self._earlier.add(number, arrays, len(self._graph.outputs))
        return self._attributes(execution)

    def listings(self) -> dict[str, str]:
        listings = getattr(self.kernel, "listings", None) or {}
        return {str(title): str(text) for title, text in listings.items()}

    def script(self, graph: Graph) -> str | None:
        script = getattr(self.backend, "script", None)
        return str(script(graph)) if script else None

    def sources(self) -> dict[str, str]:
        """A digest of each loaded file that is not installed, and that someone may be editing."""
        installed = tuple(map(sysconfig.get_path, ("stdlib", "purelib", "platlib")))
        modules = [each for each in sys.modules.copy().values() if type(each) is ModuleType]
        files = [vars(module).get("__file__") for module in modules]
        return {
            public_path(Path(file)): digest_files([Path(file)])
            for file in files
            if isinstance(file, str) and not file.startswith(installed) and Path(file).is_file()
        }

    def _attributes(self, execution: Execution) -> Execution:
        """Read what a kernel may carry. Of its counters, only what is new is kept."""
        execution.modelled = bool(getattr(self.kernel, "modelled", False))
        execution.notes = list(map(str, getattr(self.kernel, "notes", None) or ()))
        execution.checks = [
            Check(str(check.name), bool(check.passed), str(check.message), check.informational)
            for check in getattr(self.kernel, "checks", None) or ()
        ]
        for name, value in (getattr(self.kernel, "counters", None) or {}).items():
            if isinstance(value, numbers.Real):
                total = int(float(value))
                execution.counters[str(name)] = total - self._counted.get(name, 0)
                self._counted[name] = total
            else:
                seen = self._members.setdefault(name, set())
                execution.counters[str(name)] = members = set(map(str, value)) - seen
                seen |= members
        return execution


def _build(spec: BackendSpec) -> tuple[Any, Path]:
    """The adapter, and the folder of its source."""
    try:
        module = import_file(Path(spec.source)) if spec.is_file else import_module(spec.source)
    except (Unavailable, UsageError):
        raise
    except (Exception, SystemExit) as error:
        hint = ""
        if isinstance(error, ModuleNotFoundError) and error.name == spec.source:
            prefixes = registered("conformance.backend_prefixes")
            for prefix in difflib.get_close_matches(spec.source.lower(), prefixes, n=1):
                hint = f" Did you mean '{prefix}:{spec.attribute}'?"
        problem = describe_exception(error)
        raise UsageError(f"{spec.name} cannot be imported: {problem}.{hint}") from None

    try:
        factory: Any = functools.reduce(getattr, spec.attribute.split("."), module)
    except AttributeError:
        raise UsageError(f"{spec.name}: there is no {spec.attribute}.{_adapters(module)}") from None
    try:
        if inspect.isclass(factory) or not hasattr(factory, "probe"):
            backend = factory() if spec.argument is None else factory(spec.argument)
        else:
            backend = factory
    except (Unavailable, UsageError):
        raise
    except (Exception, SystemExit) as error:
        raise UsageError(f"{spec.name} cannot be built: {describe_exception(error)}") from None

    for method in ("probe", "compile"):
        if not callable(getattr(backend, method, None)):
            raise UsageError(f"{spec.name} is not an adapter: it has no method `{method}`")
    return backend, Path(module.__file__ or ".").parent


def _configure(backend: Any, name: str, configuration: Configuration) -> None:
    if configure := getattr(backend, "configure", None):
        try:
            configure(dict(configuration.options), configuration.profile)
        except ValueError as error:
            raise UsageError(f"{name}: {error}") from None
    elif configuration.options:
        raise UsageError(f"{name} takes no --option: its adapter has no method `configure`")


def _adapters(module: ModuleType) -> str:
    names = [
        name
        for name, value in vars(module).items()
        if inspect.isclass(value) and value.__module__ == module.__name__
        if hasattr(value, "probe")
    ]
    return f" Did you mean {' or '.join(names)}?" if names else ""
