"""The backend's side of a worker: the adapter, its current kernel, and the requests on them."""

import dataclasses
import difflib
import functools
import inspect
import numbers
import time
import traceback
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any, get_args

import numpy as np

from ..judging.findings import Finding
from ..model.dtypes import DTYPES, Array, dtype_of
from ..model.graph import Graph
from ..model.protocol import (
    Capabilities,
    Check,
    Kernel,
    Kind,
    Profile,
    Unavailable,
    Unsupported,
    Violation,
)
from ..ops import OPS
from ..support.discovery import BackendSpec, registered
from ..support.errors import UsageError
from ..support.importing import describe_exception, import_file, import_module
from .channel import raw_bytes

Counters = dict[str, int | set[str]]

_VIOLATIONS = ("value", "shape", "dtype", "memory", "crash", "timeout")


@dataclass
class Execution:
    """What came of compiling a graph, and perhaps of calling its kernel. Values are not judged."""

    output: Array | None = None
    findings: list[Finding] = field(default_factory=list)  # failed static checks included
    unsupported: str | None = None  # the reason, if the backend declined
    checks: list[Check] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    modelled: bool = False
    seconds: float = 0.0  # that the call took
    stderr: str = ""  # the end of it, if the backend raised, died or hung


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
        self._counted: dict[str, int] = {}  # the current kernel's totals, as last reported
        self._members: dict[str, set[str]] = {}  # what has been reported of each set

    def answer(self, function: Callable[..., Any], arguments: Sequence[Any]) -> tuple[str, Any]:
        """Run a request. An exception comes back as plain data, since it may not pickle."""
        try:
            return "returned", function(self, *arguments)
        except Unavailable as error:
            if function is Host.probe:
                return "unavailable", (str(error.reason), str(error.remedy))
            return "failed", (Finding("error", f"Unavailable: {error.reason}"), "")
        except Unsupported as error:
            return "unsupported", str(error.reason)
        except UsageError as error:
            return "usage", str(error)
        except Violation as error:
            check, message = str(error.check), str(error.message)
            if check not in _VIOLATIONS and not check.startswith("static:"):
                check, message = "error", f"{check}: {message}"
            return "failed", (Finding(check, message), "")
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            if isinstance(error, SystemExit):
                message = f"the backend called exit({error.code!r})"
            else:
                message = f"{type(error).__name__}: {error}".strip().removesuffix(":")
            trace = "".join(traceback.format_exception(error, limit=-4))
            return "failed", (Finding("error", message), trace)

    def probe(self, spec: BackendSpec) -> tuple[Capabilities, bool]:
        """Build the adapter. Returns what it claims, and whether it has `prepare`."""
        self.backend, folder = _build(spec)
        capabilities = _plain(self.backend.probe(), spec, folder)
        return capabilities, callable(getattr(self.backend, "prepare", None))

    def prepare(self, graphs: Sequence[Graph]) -> None:
        self.backend.prepare(graphs)

    def compile(self, graph: Graph, executes: bool) -> tuple[Execution, Counters]:
        self.kernel, self._counted = None, {}
        kernel = self.backend.compile(graph)
        if kernel is None or (executes and not callable(kernel)):
            message = f"compile returned {_kind_of(kernel)}, not a kernel to call"
            raise Violation("error", message)
        self.kernel = kernel
        return self._attributes(Execution())

    def call(self, inputs: Sequence[Array]) -> tuple[Execution, Counters]:
        assert self.kernel is not None
        views = [raw_bytes(array).data for array in inputs]
        before = [bytearray(view) for view in views]
        start = time.perf_counter()
        result: object = self.kernel(*inputs)

        execution = Execution(seconds=time.perf_counter() - start)
        for index, (copy, view) in enumerate(zip(before, views, strict=True)):
            if copy != view:
                execution.findings.append(_changed(index, copy, view, inputs[index]))
        # NumPy itself returns a scalar for a result of rank 0.
        if not isinstance(result, np.ndarray | np.generic):
            message = f"the kernel returned {_kind_of(result)}, not a NumPy array"
            execution.findings.append(Finding("error", message))
        elif dtype_of(output := np.asarray(result)) not in DTYPES:
            message = f"the output's dtype is {output.dtype}, which no graph has"
            execution.findings.append(Finding("dtype", message))
        else:
            execution.output = output
            for index, array in enumerate(inputs):
                if result is array or np.may_share_memory(output, array):
                    message = f"the kernel returned its own input {index}, or a view of it"
                    execution.findings.append(Finding("memory", message))
        return self._attributes(execution)

    def listings(self) -> dict[str, str]:
        listings = getattr(self.kernel, "listings", None) or {}
        return {str(title): str(text) for title, text in listings.items()}

    def script(self, graph: Graph) -> str | None:
        script = getattr(self.backend, "script", None)
        return str(script(graph)) if script else None

    def _attributes(self, execution: Execution) -> tuple[Execution, Counters]:
        """Read what a kernel may carry. Of its counters, only what is new is returned."""
        execution.modelled = bool(getattr(self.kernel, "modelled", False))
        execution.checks = [
            Check(str(check.name), bool(check.passed), str(check.message), check.informational)
            for check in getattr(self.kernel, "checks", None) or ()
        ]
        new: Counters = {}
        for name, value in (getattr(self.kernel, "counters", None) or {}).items():
            if isinstance(value, numbers.Real):
                total = int(float(value))
                new[str(name)] = total - self._counted.get(name, 0)
                self._counted[name] = total
            else:
                seen = self._members.setdefault(name, set())
                new[str(name)] = members = set(map(str, value)) - seen
                seen |= members
        return execution, new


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


def _adapters(module: ModuleType) -> str:
    names = [
        name
        for name, value in vars(module).items()
        if inspect.isclass(value) and value.__module__ == module.__name__
        if hasattr(value, "probe")
    ]
    return f" Did you mean {' or '.join(names)}?" if names else ""


def _plain(claimed: object, spec: BackendSpec, folder: Path) -> Capabilities:
    """The capabilities, checked, and in types that another process can read."""
    if not isinstance(claimed, Capabilities):
        raise UsageError(f"{spec.name}: probe returned {_kind_of(claimed)}, not Capabilities")
    for name, choices in (("profile", get_args(Profile)), ("kind", get_args(Kind))):
        if (value := getattr(claimed, name)) not in choices:
            raise UsageError(f"{spec.name}: the {name} {value!r} is not one of {choices}")
    for name in ("ops", "dtypes", "deviations"):
        if isinstance(value := getattr(claimed, name), str | Path):
            raise UsageError(f"{spec.name}: {name} is a collection: write [{str(value)!r}]")
    dtypes = claimed.dtypes
    if dtypes is not None:
        dtypes = frozenset(
            name if isinstance(name, str) else np.dtype(name).name for name in dtypes
        )
    ops = None if claimed.ops is None else frozenset(map(str, claimed.ops))
    _refuse_misspellings(spec, ops, OPS)
    _refuse_misspellings(spec, dtypes, DTYPES)
    return dataclasses.replace(
        Capabilities(str(claimed.device), str(claimed.driver), str(claimed.compiler)),
        versions={str(name): str(version) for name, version in claimed.versions.items()},
        profile=claimed.profile,
        kind=claimed.kind,
        deviations=[_beside(folder, Path(path)) for path in claimed.deviations],
        ops=ops,
        dtypes=dtypes,
    )


def _refuse_misspellings(
    spec: BackendSpec, claimed: Collection[str] | None, known: Collection[str]
) -> None:
    """A misspelt claim would leave its cases unsupported, unnoticed. Other names do no harm."""
    for name in sorted(set(claimed or ()).difference(known)):
        nearest = difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.8)
        if nearest and nearest[0] not in (claimed or ()):
            raise UsageError(f"{spec.name} claims {name!r}. Did you mean {nearest[0]!r}?")


def _beside(folder: Path, path: Path) -> Path:
    """A relative path is from the adapter's folder, or failing that from the current one."""
    return folder / path if (folder / path).exists() else path.absolute()


def _changed(index: int, before: bytearray, after: memoryview, array: Array) -> Finding:
    differing = np.frombuffer(before, np.uint8) != np.frombuffer(after, np.uint8)
    changed = np.flatnonzero(differing.reshape(-1, array.itemsize).any(axis=1))
    where = f"{len(changed):,} of {array.size:,} elements, from element {changed[0]}"
    return Finding("memory", f"the kernel changed its input {index}: {where}")


def _kind_of(value: object) -> str:
    return "None" if value is None else f"a {type(value).__name__}"
