"""The model and inputs that go beside a script for an ONNX runtime, ready for a bug report."""

import io
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..graph.case import Case
from ..graph.exceptions import Unsupported
from ..graph.graph import Graph
from ..onnx.models import Runnable
from ..run.reference import Reference
from ..support.textfiles import read_text, write_bytes
from ..worker import BackendError, Host, Worker


def write(worker: Worker, case: Case, script: Path) -> list[Path]:
    """Write the model, and the inputs of the last call. Empty if a user's file is in the way."""
    paths = model, inputs = script.with_suffix(".onnx"), script.with_suffix(".npz")
    are_ours = script.is_file() and 'with_suffix(".onnx")' in read_text(script)
    if are_ours or not any(map(os.path.lexists, paths)):
        with suppress(BackendError, Unsupported):
            source = worker.request(_runnable, case.graph)
            reference, last = Reference(case), case.call_count - 1
            feed: dict[str, Any] = source.feed(reference.inputs(last), reference.sizes(last))
            np.savez(archive := io.BytesIO(), **feed)
            write_bytes(model, source.model)
            write_bytes(inputs, archive.getvalue())
            return list(paths)
    return []


def _runnable(host: Host, graph: Graph) -> Runnable:
    source: Runnable = host.backend.runnable(graph)
    return source
