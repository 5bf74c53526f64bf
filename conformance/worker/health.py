"""Whether a backend's process still works after it has raised an error.

On CUDA, one illegal access makes every later call in the process fail. So after an error, the
process is given a *canary*: the smallest call that it once answered. Unless it gives the same
answer again, it is replaced, and the next case is not blamed.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ..graph.dtypes import Array
from ..graph.exceptions import Unsupported
from ..graph.graph import Graph
from ..oracle.findings import Finding
from ..support.errors import UsageError
from .connection import Connection
from .host import BackendError, Host

_HARMLESS_AFTER = 2  # a message that was followed by so many good tests is not tested again
# With no canary, only a restart is safe. But a backend may raise on every one of 10,000 cases, so
# after this many restarts there is one for every this many errors.
_BLIND_RESTARTS = 30


class _Canary(NamedTuple):
    size: int
    graph: Graph
    inputs: Sequence[Array]
    answer: list[bytes]


class Health:
    def __init__(self) -> None:
        self._canary: _Canary | None = None
        self._error: tuple[str, int] | None = None  # the last one's message, and its process
        self._survived: Counter[str] = Counter()
        self._errors_without_canary = 0

    def note_success(self, graph: Graph, inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
        size = sum(array.size for array in inputs)
        # An empty or constant result may never reach the device.
        if size and outputs[0].size and not graph.features:
            size *= len(graph.nodes)
            if not self._canary or size < self._canary.size:
                self._canary = _Canary(size, graph, inputs, [x.tobytes() for x in outputs])

    def note_error(self, finding: Finding, process: int) -> None:
        """`process` tells one process from the next. A crash or a timeout has ended its own."""
        is_harmless = self._survived[finding.message] >= _HARMLESS_AFTER
        if finding.check not in ("crash", "timeout") and not is_harmless:
            self._error = finding.message, process

    def is_in_doubt(self, process: int) -> bool:
        return self._error is not None and self._error[1] == process

    def test(self, connection: Connection) -> bool:
        """Whether the process may be kept. It leaves the canary's kernel as the current one."""
        assert self._error
        message, self._error = self._error[0], None
        if connection.probe().kind == "compile-only":
            return True
        if not (canary := self._canary):
            count = self._errors_without_canary = self._errors_without_canary + 1
            return count > _BLIND_RESTARTS and count % _BLIND_RESTARTS != 0
        try:
            answer = connection.request(_answer, canary.graph, canary.inputs)
        except (BackendError, Unsupported, UsageError):
            answer = None
        self._survived[message] += answer == canary.answer
        return answer == canary.answer


def _answer(host: Host, graph: Graph, inputs: Sequence[Array]) -> list[bytes]:
    host.compile(graph, executes=True)
    return [array.tobytes() for array in host.call(inputs).outputs]
