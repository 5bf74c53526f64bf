"""Faults that reached tinygrad 0.14: the suite sees each, and a deviation records it."""

from importlib import metadata

import numpy as np
import pytest
from numpy import inf, nan

from conformance import Case, Graph, Unavailable, constant, op, tensor
from conformance.deviations import excuse
from conformance.run.checker import Checker, Reference
from conformance.support.discovery import find_backend
from conformance.worker import Worker

pytestmark = pytest.mark.skipif(
    not metadata.version("tinygrad").startswith("0.14."), reason="these are tinygrad 0.14's faults"
)

CPU = ("tinygrad:CPU", "ctypes")
LLVM = ("tinygrad:CPU:LLVM",)
LVP = ("lvp",)
X86 = ("tinygrad:CPU:X86",)
WGSL = ("tinygrad:WEBGPU",)
STRICT = CPU + LLVM + LVP + X86


def on(values, dtype, *steps):
    """A case of one input. Each step is an op's name, a dtype to cast to, or a function."""
    x = np.array(values, dtype)
    node = tensor(0, x.shape, dtype)
    for step in steps:
        if callable(step):
            node = step(node)
        else:
            node = op("cast", node, dtype=step) if step[-1].isdigit() else op(step, node)
    return Case(f"mine/{node.op}/{dtype}/known", Graph(node), [[x]])


def by(name, value=None):
    """A binary op, with a constant or with its one operand twice."""
    return lambda x: op(name, x, x if value is None else constant(value, x.dtype))


def unaligned(x):
    return op("contiguous", op("slice", x, start=[1], stop=x.shape))


# The backends, the case, and words of the finding.
FAULTS = [
    (CPU + LLVM, on(range(65), "float32", unaligned, "square"), "SIGSEGV"),
    (LVP, on([4], "float64", "sqrt"), "SIGABRT"),
    (LVP + X86, on(range(33), "bfloat16", "max"), "verification failed"),
    (LLVM, on(range(33), "float16", "cummax"), "verification failed"),
    (LLVM + LVP + X86, on([3], "int32", by("power")), "wanted 27"),
    (CPU, on([200], "uint8", by("add"), by("floor_divide", 3)), "wanted 48"),
    (STRICT, on([200], "uint8", by("add", 100), by("less", 50)), "got False, wanted True"),
    (STRICT, on([1e5], "float32", "float16", "float32"), "wanted inf"),
    (LVP + X86, on([3e9], "float32", "uint32"), "got 214748364"),
    (STRICT, on([1 + 2**-11 + 2**-30], "float64", "float16"), "correctly rounded"),
    (LLVM, on([1e-5], "float16", "float32"), "got 0.0"),
    (STRICT, on([1, nan, 3], "float32", "max"), "wanted nan"),
    (STRICT, on([nan], "float32", by("greater_equal", 1)), "got True, wanted False"),
    (STRICT, on([inf], "float32", by("multiply", 0)), "got 0.0"),
    (STRICT, on([0], "float32", by("divide")), "got 1.0"),
    (STRICT, on([41], "float32", by("floor_divide", 41)), "got 0.0, wanted 1.0"),
    (LLVM + LVP, on([25], "float32", "sqrt", "floor"), "wanted 5.0"),
    (STRICT, on([1e-8], "float32", "tanh"), "got 0.0"),
    (STRICT, on([-5000], "float32", "asinh"), "wanted -9.21"),
    (LVP, on([1e10], "float32", "sin"), "wanted -0.487"),
    (STRICT, on([1e8], "float32", "cos"), "wanted -0.363"),
    (CPU, on([0] * 70_000, "float16", "softmax"), "got 0.0"),
    (WGSL, on([-10, 300], "int32", "uint8", "int32"), "2 of 2 values are wrong"),
    (WGSL, on([40_000], "uint16", "square", by("minimum", 1)), "got 4096"),
    (WGSL, on([-1], "float16", lambda x: op("bitcast", x, dtype="int16"), "int32"), "got 48128"),
    (WGSL, on([3e9], "float32", "int64"), "wanted 3000000000"),
    (WGSL, on([1] * 65_537, "float32", "negative"), "cannot limit dim"),
]


@pytest.mark.parametrize("backend", STRICT + WGSL)
def test_each_known_fault_is_found_and_recorded(backend):
    with Worker(find_backend(backend)) as worker:
        try:
            entries = Checker(worker).deviations
        except Unavailable as error:
            if backend == "ctypes":
                raise  # or a machine without the toolchain would pass by skipping everything
            pytest.skip(str(error))
        bare = Checker(worker, use_deviations=False)

        problems = []
        for backends, case, words in FAULTS:
            if backend in backends:
                findings = bare.check(Reference(case)).unexcused
                if not any(words in finding.message for finding in findings):
                    problems.append(f"{case.graph} gave {[f.message for f in findings]}")
                elif not all(excuse(f, case.id, entries, case.graph) for f in findings):
                    problems.append(f"{case.graph} is not recorded")
        assert problems == []
