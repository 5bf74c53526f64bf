"""The guarded memory that `ctypes` and `lvp` run in, tried with C written to misbehave."""

import signal

import numpy as np
import pytest

from conformance import Violation
from conformance.backends.tinygrad import libraries
from conformance.backends.tinygrad.ctypes import load
from conformance.backends.tinygrad.host import GuardedBuffer, HostKernel
from conformance.backends.tinygrad.plan import Argument, Output, Plan, Step
from conformance.support import toolchain

SIZES = (0, 1, 63, 64, 65, 4_096, 100_001, 9_000_000)
STATEMENTS = {
    "copies": "for (int i = 0; i < 5; i++) out[i] = x[i]",
    "skips": "for (int i = 0; i < 4; i++) out[i] = x[i]",
    "overruns": "out[5] = 0",
    "underruns": "out[-1] = 0",
    "underruns_far": "out[-3000] = 0",
    "overruns_input": "x[7] = 0",
    "overruns_scratch": "scratch[5] = 0",
    "changes_input": "x[3] ^= 1",
    "reads_scratch": "for (int i = 0; i < 5; i++) out[i] = scratch[i]",
    "reads_canary": "for (int i = 0; i < 5; i++) out[i] = x[i + 1]",
}
X = np.array([1, 0, 1, 1, 0], np.uint8)


@pytest.fixture(scope="module")
def kernel():
    source = "\n".join(
        f"void {name}(char *out, char *x, char *scratch) {{ {statement}; }}"
        for name, statement in STATEMENTS.items()
    )
    binary = libraries.build(toolchain.clang(), source)

    def kernel(name, dtype="uint8"):
        step = Step(name, "", binary, (1,), None, tuple(Argument(n, 0, 5) for n in range(3)))
        return HostKernel(Plan((step,), (5, 5, 5), (1,), (Output(0, (5,), dtype),)), load)

    return kernel


@pytest.mark.parametrize("size", SIZES)
def test_a_buffer_is_aligned_and_has_a_canary_on_each_side(size):
    buffer = GuardedBuffer(size)
    assert (buffer.address % 64, buffer.data.size) == (0, size)
    assert 1 <= buffer.pages.stop - (buffer.address + size) <= 64
    buffer.data[:] = 0
    buffer.check_canaries("it")


@pytest.mark.parametrize(
    ("offset", "survives"), [(127, True), (128, False), (4_000, False), (-5_000, False)]
)
def test_a_read_beyond_the_canary_hits_a_guard_page(project, offset, survives):
    done = project.python(
        "-c",
        "import ctypes, resource; from conformance.backends.tinygrad.host import GuardedBuffer;"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0));"
        "buffer = GuardedBuffer(10**6); buffer.resize(100);"
        f"ctypes.string_at(buffer.address + {offset}, 1)",
    )
    assert done.status == (0 if survives else -signal.SIGSEGV)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("overruns", "wrote past the end of the output: bytes 5 to 5 of a buffer of 5"),
        ("underruns", "wrote before the start of the output: bytes -1 to -1"),
        ("underruns_far", "wrote before the start of the output: bytes -3000 to -3000"),
        ("overruns_input", "wrote past the end of input 0: bytes 7 to 7"),
        ("overruns_scratch", "wrote past the end of an intermediate buffer"),
        ("changes_input", "changed input 0 at element 3"),
    ],
)
def test_a_stray_write_is_named_and_spoils_no_later_call(kernel, name, message):
    with pytest.raises(Violation, match=message) as caught:
        kernel(name)(X)
    assert caught.value.check == "memory"
    np.testing.assert_array_equal(kernel("copies")(X), X)


def test_what_a_kernel_does_not_write_is_poison_and_never_an_earlier_answer(kernel):
    kernel("copies")(X)
    assert kernel("skips")(X).tolist() == [1, 0, 1, 1, 0x7B]
    assert kernel("reads_scratch")(X).tolist() == [0x7B] * 5
    with pytest.raises(Violation, match="never wrote element 4"):
        kernel("skips", "bool")(X)


def test_a_short_over_read_gets_a_canary(kernel):
    assert kernel("reads_canary")(X)[-1] == 0xFD


def test_an_output_outlives_the_next_call(kernel):
    first = kernel("copies")(X)
    kernel("copies")(X + 1)
    np.testing.assert_array_equal(first, X)


def test_an_input_of_the_wrong_size_is_refused(kernel):
    with pytest.raises(ValueError, match=r"takes inputs of \[5\] bytes, not \[10\]"):
        kernel("copies")(X.astype(np.uint16))


AS_A_DEVICE = """
import numpy as np
from conformance import Violation
from conformance.backends.tinygrad import environment

environment.start("CTYPES")
from conformance.backends.tinygrad import ops_ctypes
from tinygrad import Device, Tensor

x = np.arange(12, dtype=np.float32).reshape(3, 4)
assert Tensor(x).device == "CTYPES"
np.testing.assert_array_equal((Tensor(x)[1:] @ Tensor(x).T).numpy(), x[1:] @ x.T)

allocator = Device["CTYPES"].allocator
memory = allocator.alloc(100)
assert memory.data.ctypes.data % 64 == 0 and (memory.data == 0x7B).all()

build = ops_ctypes.CtypesCompiler.compile
ops_ctypes.CtypesCompiler.compile = lambda it, c: build(it, c.replace("(data0_3+", "(data0_3+1+"))
try:
    (Tensor(x[:, 0].copy()) + 1).realize()
except Violation as violation:
    print(violation)
"""


def test_ctypes_is_a_device_for_plain_tensors_and_guards_them_too(project):
    done = project.python("-c", AS_A_DEVICE)
    assert done.out.startswith("wrote past the end of argument 0"), done.err
