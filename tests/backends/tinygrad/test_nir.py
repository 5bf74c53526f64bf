"""What `lvp` and `nak` check and show of their NIR. Each needs a process of its own."""

import base64
from dataclasses import replace

import numpy as np
import pytest

from conformance import Case, Graph, op, tensor
from conformance.backends.tinygrad.mesa import NakBackend
from conformance.run.checker import Checker, Reference
from conformance.support.discovery import find_backend
from conformance.support.toolchain import tinymesa
from conformance.worker import Worker

pytestmark = pytest.mark.skipif(not tinymesa.locate(), reason="needs `conformance setup`")

MULTIPLY = Case(
    "mine/multiply/float32/small",
    Graph(op("multiply", tensor(0, (3,), "float32"), tensor(1, (3,), "float32"))),
    lambda random: [np.float32([1, 2, 3]), np.float32([4, 5, 6])],
)


class Lossy(NakBackend):
    """Its shaders end in bytes that deserialising drops."""

    def plan(self, graph):
        plan = super().plan(graph)
        [step] = plan.steps
        source = base64.b64encode(base64.b64decode(step.source) + bytes(4)).decode()
        return replace(plan, steps=(replace(step, source=source),))


def check(name):
    with Worker(find_backend(name)) as worker:
        row = Checker(worker).check(Reference(MULTIPLY)).row
        return row, worker.listings(MULTIPLY.graph)


@pytest.mark.parametrize(("name", "status"), [("lvp", "pass"), ("nak", "compiled")])
def test_the_shader_survives_a_round_trip_and_is_listed_as_text(name, status):
    row, listings = check(name)
    assert row["status"] == status
    assert row["checks"] == {"nir-round-trip": True}
    [listing] = listings.values()
    assert "MESA_SHADER_COMPUTE" in listing
    assert "= fmul " in listing


def test_a_shader_that_comes_back_changed_fails():
    row, _ = check(f"{__file__}:Lossy")
    [finding] = row["findings"]
    assert (row["status"], finding["check"]) == ("fail", "static:nir-round-trip")
    assert "bytes of NIR came back as" in finding["message"]
