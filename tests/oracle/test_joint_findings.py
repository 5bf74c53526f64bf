"""A failure of a whole result goes through the terminal, `repro` and deviations like any other."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from conformance import Graph, op, tensor
from conformance.oracle import Oracle

MINE = """
import os
from conformance import Case, Graph, op, tensor
from conformance.backends.numpy import TABLE, NumpyBackend

def matmul(x, y):
    return x @ y * (1 if x.shape[-1] < 14_336 or "FIXED" in os.environ else 1.005)

class Backend(NumpyBackend):
    table = TABLE | {"matmul": matmul}

def cases():
    x, y = tensor(0, (4, 14_336), "float32"), tensor(1, (14_336, 8), "float32")
    graph = Graph(op("relu", op("matmul", x, y)))
    inputs = lambda random: [random.uniform(-1, 1, x.shape).astype(x.dtype) for x in graph.inputs]
    yield Case("mine/matmul/float32/x", graph, inputs)
"""
ARGUMENTS = ("mine/matmul/float32/x", "--cases", "mine.py", "-b", "mine.py:Backend")


def test_the_terminal_says_what_is_wrong_and_a_script_repeats_it(project, monkeypatch):
    project.write("mine.py", MINE)
    done = project.conformance("repro", *ARGUMENTS, "--shrink-time", "0.01", "--out", "bug.py")
    assert done.status == 1
    assert "but together 0.5% too large" in done.out

    def script():
        command = [sys.executable, "bug.py"]
        return subprocess.run(command, cwd=project.path, capture_output=True, text=True)

    assert "off by 0.50%" in script().stderr
    monkeypatch.setenv("FIXED", "1")
    assert script().returncode == 0


@pytest.mark.parametrize(("allowed", "excused"), [(0.006, True), (0.001, False)])
def test_a_wider_bound_for_one_op_is_carried_to_the_limits(random, allowed, excused):
    x, y = (random.normal(size=shape).astype("float32") for shape in [(4, 14_336), (14_336, 8)])
    scaled = op("negative", tensor(0, x.shape, "float32"))
    oracle = Oracle(Graph(op("matmul", scaled, tensor(1, y.shape, "float32"))), [x, y])
    (finding,) = oracle.judge(-x @ y * np.float32(1.005), "strict").findings
    assert finding.mismatches.comparison.jointly_wrong

    def adjust(node, args, usual):
        each = usual(args)
        slack = np.abs(each.value) * allowed * (node == scaled)
        return replace(each, low=each.low - slack, high=each.high + slack)

    right, _ = finding.mismatches.rejudge(adjust)
    assert right.tolist() == [excused] * right.size
