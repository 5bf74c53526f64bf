"""Graphs with features, on the backends that run them through tinygrad's Tensors."""

import numpy as np
import pytest

from conformance import Graph, Size, Update, op, tensor
from conformance.backends.tinygrad.script import script

ONE_OF_EACH = [
    "state/update/int32/old-value-in-another-update",
    "replay/flip/int32/fed-back",
    "dynamic/sum/float32/rows",
    "devices/transfer/float32/of-rows",
    "schedule/max/float32/17x17-seed7",
]
# Each is in docs/findings/tinygrad.md.
KNOWN = {
    "state/roll/float32/own-buffer-backward-33": "fail",
    "schedule/matmul/float32/17x17x17-seed3": "fail",
    "dynamic/argmax/float32/rows": "error",
    "devices/cumsum/float32/axis0-of-4": "error",
}


def run(project, backend, *arguments):
    project.conformance("run", *arguments, "-b", backend, "-j", "1")
    return project.rows(backend)


def statuses(rows):
    return {case: row["status"] for case, row in rows.items()}


@pytest.mark.parametrize("backend", ["lvp", "amd-rdna3"])
def test_a_borrowed_renderer_runs_every_feature(shared_project, backend):
    rows = run(shared_project, backend, *ONE_OF_EACH)
    assert statuses(rows) == dict.fromkeys(ONE_OF_EACH, "pass")
    assert rows["dynamic/sum/float32/rows"]["checks"]["compiled-once"]
    assert "PADTO(1, " in rows["schedule/max/float32/17x17-seed7"]["notes"][0]


def test_known_faults_fail_and_a_clear_refusal_is_unsupported(shared_project):
    refused = "state/update/int32/crossed"
    rows = run(shared_project, "ctypes", *KNOWN, refused, "--no-deviations")
    assert statuses(rows) == KNOWN | {refused: "unsupported"}


def test_a_compile_only_backend_compiles_a_schedule(shared_project):
    row = run(shared_project, "amd-cdna", case := "schedule/matmul/float16/32x32x32-seed5")[case]
    assert row["status"] == "compiled"
    assert "TC(" in row["notes"][0]


def test_a_script_keeps_state_between_calls_with_only_tinygrad_and_numpy(shared_project):
    position = Size("position", 0, 3)
    cache, row = tensor(0, (4,), "int32"), tensor(1, (1,), "int32")
    place = op("slice", cache, start=(position,), stop=(position + 1,))
    graph = Graph(op("sum", cache), [Update(place, row)], replay=True, seed=0)
    calls = """
import sys
cache = np.zeros(4, "int32")
for position in range(4):
    total, cache = kernel(cache, np.array([position + 1], "int32"), position=position)
    print(total, *cache)
assert "conformance" not in sys.modules
"""
    shared_project.write("alone.py", script(graph, "CPU") + calls)
    done = shared_project.python("alone.py")
    assert done.status == 0, done.err
    printed = np.array(done.out.split(), int).reshape(4, 5).tolist()
    assert printed == [[0, 1, 0, 0, 0], [1, 1, 2, 0, 0], [3, 1, 2, 3, 0], [6, 1, 2, 3, 4]]


def test_a_seeds_high_bits_leave_out_its_opts(shared_project):
    shared_project.write(
        "seeds.py",
        """
import numpy as np
from conformance import Graph, op, tensor
from conformance.backends.tinygrad.ctypes import CtypesBackend

backend = CtypesBackend()
backend.probe()
for left_out in (0, 1, 2):
    graph = Graph(op("sum", tensor(0, (17,), "int32")), seed=3 | left_out << 32)
    kernel = backend.compile(graph)
    total = kernel(np.ones(17, "int32"))
    print(*(name for name in ("PADTO", "UNROLL") if name in kernel.notes[0]), total == 17)
""",
    )
    whole, without_first, without_second = shared_project.python("seeds.py").out.splitlines()
    assert whole.startswith("PADTO UNROLL")
    assert "PADTO" not in without_first
    assert without_first.endswith("True")
    assert without_second == "PADTO True"
