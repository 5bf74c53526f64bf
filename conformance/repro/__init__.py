"""`conformance repro`: shrinking a failure, and writing it as a script."""

from ..graph.protocol import Backend
from ..support.discovery import find_backend
from ..worker import Host


def load_backend(name: str) -> Backend:
    """The adapter that `-b NAME` means, built and probed in this process.

    Scripts that were written for users call this, so it has to stay.
    """
    host = Host()
    host.probe(find_backend(name))
    backend: Backend = host.backend
    return backend
