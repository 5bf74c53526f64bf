"""Both architectures under unicorn, whichever this machine is, and the loop that only loads."""

import ctypes
import mmap
import resource
from pathlib import Path

import numpy as np
import pytest

from conformance import Violation
from conformance.backends.tinygrad import libraries
from conformance.backends.tinygrad.handwritten import compiler
from conformance.backends.tinygrad.handwritten.emulation import EmulatedKernel
from conformance.backends.tinygrad.plan import Argument, Output, Plan, Step
from conformance.support import toolchain
from conformance.support.errors import UsageError

LENGTH = 1_024
X = np.arange(LENGTH, dtype=np.float32)


@pytest.fixture
def emulated(tmp_path):
    """A kernel whose output and inputs each have LENGTH floats."""

    def emulated(source, name="mine.c", inputs=1):
        (tmp_path / name).write_text(source)
        lengths = [LENGTH] * (inputs + 1)
        build = compiler.build(toolchain.clang(), tmp_path / name, "kernel", lengths, emulate=True)
        arguments = tuple(Argument(number, 0, X.nbytes) for number in range(inputs + 1))
        step = Step("kernel", "", build.binary, (1,), None, arguments)
        sizes = (X.nbytes,) * (inputs + 1)
        plan = Plan((step,), sizes, tuple(range(1, inputs + 1)), (Output(0, X.shape, "float32"),))
        return EmulatedKernel(plan, build)

    return emulated


@pytest.fixture(params=["x86_64", "aarch64"])
def only(request):
    """The start of a C file that compiles for just one architecture."""
    return f"#ifndef __{request.param}__\n#error\n#endif\n"


def test_arguments_on_the_stack_and_static_data_and_memcpy_work(emulated, only):
    names = [f"x{n}" for n in range(9)]
    source = f"""{only}
    static float scratch[LENGTH0];
    static volatile float weight = 3;
    void kernel(float *out, {", ".join(f"float *{name}" for name in names)}) {{
        for (int i = 0; i < LENGTH0; i++) scratch[i] += x0[i] + x6[i] + weight * x8[i];
        __builtin_memcpy(out, scratch, sizeof scratch);
    }}"""
    kernel = emulated(source, inputs=9)
    np.testing.assert_array_equal(kernel(*(X + n for n in range(9))), 5 * X + 30)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("*out = x[LENGTH1 + 16]", "read past the end of input 0: byte 4160 of a buffer of 4096"),
        ("out[-9999] = 0", "wrote before the start of the output: byte -39996"),
        ("out[LENGTH0] = 0", "wrote past the end of the output: bytes 4096 to 4099"),
        ("*out = *(volatile float *)8", "read address 0x8, which is in no buffer"),
        ("__builtin_trap()", "the emulator stopped at byte"),
    ],
)
def test_a_stray_access_is_named(emulated, only, statement, message):
    kernel = emulated(f"{only}void kernel(float *out, float *x) {{ {statement}; }}")
    with pytest.raises(Violation, match=message):
        kernel(X)


@pytest.mark.parametrize(
    ("instruction", "register"),
    [
        ("movi v9.4s, #0", "d9"),
        ("mov x19, #0", "x19"),
        ("sub sp, sp, #16", "sp"),
        ("inc %rbx", "rbx"),
    ],
)
def test_the_callers_registers_must_be_preserved(emulated, instruction, register):
    kernel = emulated(f".globl kernel\nkernel:\n{instruction}\nret\n", "mine.s")
    with pytest.raises(Violation, match=f"changed {register}, which it must preserve"):
        kernel(X)


def test_an_error_is_shown_for_the_architecture_that_was_meant(emulated):
    source = ".globl kernel\nkernel:\nld1 {v0.4s}, [x1]\nfadd v0.4s, v0.4s, v0.4s\nsst1 v0\nret\n"
    with pytest.raises(UsageError, match=r"(?s)for aarch64:.*mine.s:5:1: error"):
        emulated(source, "mine.s")


def test_a_missing_function_and_a_missing_library_are_told_apart(emulated):
    with pytest.raises(UsageError, match="has no function `kernel`"):
        emulated("other:\nmov x0, #0\nret\n", "mine.s")
    with pytest.raises(UsageError, match=r"(?s)no C library.*undefined symbol: puts"):
        emulated('int puts(const char *); void kernel(void) { puts(""); }')


@pytest.mark.parametrize("streams", [1, 2, 4, 8])
def test_the_baseline_really_loads_every_page(streams):
    source = Path(compiler.__file__).with_name("loads.c").read_text()
    load = libraries.function(libraries.build(toolchain.clang(), source), f"load_{streams}")
    pages = 201  # too few for a huge page
    untouched = np.frombuffer(mmap.mmap(-1, pages * mmap.PAGESIZE, mmap.MAP_PRIVATE), np.uint8)
    before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
    load(ctypes.c_void_p(untouched.ctypes.data), ctypes.c_size_t(untouched.size))
    assert resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before >= pages
