import os

import pytest

from conformance import Graph, Unavailable, tensor
from conformance.backends.gl import GLBackend
from conformance.dtypes import dtype_of


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI has every driver that these tests need, so a skip there means that one has gone."""
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"A GL test may not skip in CI. {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session")
def gl():
    backend = GLBackend()
    try:
        backend.probe()
    except Unavailable as error:
        pytest.skip(f"{error.reason}; {error.remedy}")
    return backend


@pytest.fixture
def fresh_gl(gl):
    """A backend with no programs and no buffers yet."""
    backend = GLBackend()
    backend.probe()
    return backend


@pytest.fixture(scope="session")
def run(gl):
    """`run(build, *arrays)` runs the graph that `build` makes from one node for each array."""

    def run(build, *arrays):
        nodes = [tensor(i, array.shape, dtype_of(array)) for i, array in enumerate(arrays)]
        return gl.compile(Graph(build(*nodes)))(*arrays)

    return run
