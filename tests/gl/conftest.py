import pytest

from conformance import Graph, tensor
from conformance.backends.gl import GLBackend
from conformance.dtypes import dtype_of


@pytest.fixture(scope="session")
def gl():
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
