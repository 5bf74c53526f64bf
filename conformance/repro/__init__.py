"""`conformance repro`: shrinking a failure, and writing it as a script."""

from collections.abc import Mapping

from ..graph.protocol import Backend
from ..oracle.profiles import ProfileSource, find_profile
from ..support.discovery import find_backend
from ..worker import Configuration, Host


def load_backend(
    name: str, options: Mapping[str, str] | None = None, profile: ProfileSource | None = None
) -> Backend:
    """The adapter that `-b NAME` means, built and probed in this process.

    `options` and `profile` are those of `--option` and `--profile`.

    Scripts that were written for users call this, so it has to stay.
    """
    host = Host()
    host.probe(
        find_backend(name), Configuration(options or {}, find_profile(profile) if profile else None)
    )
    backend: Backend = host.backend
    return backend
