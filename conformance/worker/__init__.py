"""A backend in a process of its own, so that a crash or a hang costs one case.

    with Worker(find_backend("ctypes")) as worker:
        capabilities = worker.probe()
        execution = worker.run(graph, inputs)  # its output, findings, or why it was declined
        listings = worker.listings(graph)

For a new kind of request, write a module-level function that takes a `Host`, and pass it to
`Worker.request`. `conformance.run.checker.Checker` judges what a worker returns.
"""

from .client import Worker
from .host import BackendError, Configuration, Execution, Host

__all__ = ["BackendError", "Configuration", "Execution", "Host", "Worker"]
