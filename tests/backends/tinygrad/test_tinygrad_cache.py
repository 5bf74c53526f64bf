"""What the cache of Plans may save, what its key covers, and compiling in batches."""

import json
import shlex
import signal

import pytest

from conformance.support import toolchain

# Runs a + b and a * b on our `ctypes`, and says what that took.
PROGRAM = """
import json, os
import numpy as np
from conformance import Graph, op, tensor
from conformance.support import machine
from ours.tinygrad.ctypes import CtypesBackend

if features := os.environ.get("FEATURES"):
    machine.cpu_identity = lambda: features

class Watched(CtypesBackend):
    generated = 0
    def generate(self, graph, **options):
        self.generated += 1
        return super().generate(graph, **options)

backend = Watched()
backend.probe()
backend.generated = 0
x = np.float32([2, 3, 5])
a, b = (tensor(index, x.shape, "float32") for index in range(2))
answers = [backend.compile(Graph(op(name, a, b)))(x, x).tolist() for name in ("add", "multiply")]
print(json.dumps([backend.generated, answers]))
"""
RIGHT = [[4, 6, 10], [4, 9, 25]]


def run(project, **environment):
    """How many of the two graphs had code generated, and the answers."""
    usual, project.env = project.env, project.env | environment
    done = project.python("-c", PROGRAM)
    project.env = usual
    assert done.status == 0, done.err
    return tuple(json.loads(done.out))


def wrap_clang(project, body):
    """Set CC to a script, in which `clang` is the real one."""
    clang = shlex.join(toolchain.clang().command)
    project.write("cc", f'#!/bin/sh\nclang() {{ {clang} "$@"; }}\n{body}\n')
    (project.path / "cc").chmod(0o755)
    project.env["CC"] = str(project.path / "cc")


def test_a_warm_run_generates_nothing_until_any_part_of_the_key_changes(
    project, our_source, checkout
):
    assert run(project) == (2, RIGHT)  # two graphs, so two entries
    assert run(project, DEBUG="0", UNRELATED="1") == (0, RIGHT)

    for name, value in {
        "NOOPT": "1",  # a ContextVar
        "ALIGNED": "0",  # a getenv in the renderer
        "CCC_OVERRIDE_OPTIONS": "#+-O1",  # clang's own
        "FEATURES": "flags: sse2",
        "CONFORMANCE_NO_CACHE": "1",
    }.items():
        assert run(project, **{name: value}) == (2, RIGHT), name
    assert run(project) == (0, RIGHT)

    checkout.edit("codegen/__init__.py", "\ndef do_to_program", "\n# edited\ndef do_to_program")
    assert run(project) == (2, RIGHT)
    our_source.edit("tinygrad/libraries.py", '"-O2"', '"-O1", "-g"')
    assert run(project) == (2, RIGHT)
    for file in ("lowering.py", "batching.py", "ops_ctypes.py"):
        our_source.edit(f"tinygrad/{file}", "import ", "import  ")
        assert run(project) == (2, RIGHT), file
    our_source.edit("tinygrad/spellings.py", '"add": "+ add"', '"add": "*0+"')
    assert run(project) == (1, [[2, 3, 5], RIGHT[1]])


def test_a_changed_compiler_is_never_served_an_old_binary(project, our_source):
    wrap_clang(project, 'clang "$@"')
    assert run(project) == (2, RIGHT)
    assert run(project) == (0, RIGHT)
    wrap_clang(project, "sed 's/+val/-val/' | clang \"$@\"")  # the same path, version and flags
    assert run(project) == (2, [[0, 0, 0], RIGHT[1]])


def test_nor_is_one_behind_tinygrads_own_device(project):
    case = "binary/add/float32/3-ordinary"
    for body, status in (('clang "$@"', 0), ("sed 's/+val/-val/' | clang \"$@\"", 1)):
        wrap_clang(project, body)
        assert project.conformance("run", case, "-b", "tinygrad:CPU", "-j", "1").status == status


@pytest.mark.parametrize("libraries", [True, False], ids=["libraries", "plans"])
def test_damage_costs_a_compile_and_nothing_more(project, our_source, libraries):
    run(project)
    for path in (project.path / "cache/programs").glob("*/*"):
        if (b"\x7fELF" in (data := path.read_bytes())) == libraries:
            path.write_bytes(data[: len(data) // 2])
    assert run(project) == (2, RIGHT)


BATCH = """
import sys
import numpy as np
from conformance import Graph, op, tensor
from conformance.backends.tinygrad.ctypes import CtypesBackend
from conformance.backends.tinygrad.device import DeviceBackend

def calls():
    return open("calls").read().count("-O2")

backend = CtypesBackend() if sys.argv[1] == "ctypes" else DeviceBackend("CPU")
backend.probe()
for lengths in (range(20, 26), range(10, 16)):
    # tinygrad gives the two kernels of each length the same name.
    graphs = {
        (name, n): Graph(op(name, tensor(0, (n,), "float32")))
        for n in lengths
        for name in ("negative", "square")
    }
    before = calls()
    backend.prepare(graphs.values())
    for (name, n), graph in graphs.items():
        x = np.arange(n, dtype=np.float32)
        try:
            kernel = backend.compile(graph)
        except Exception:
            print(name, n)
        else:
            np.testing.assert_array_equal(kernel(x), getattr(np, name)(x))
    print(calls() - before == 1)
"""


@pytest.mark.parametrize("declared", ["", "void missing(void);"], ids=["compiling", "loading"])
@pytest.mark.parametrize("backend", ["ctypes", "CPU"])
def test_a_batch_takes_one_call_and_a_bad_kernel_in_it_fails_alone(project, backend, declared):
    spoil = f"sed 's/\\*(data0_13+Lidx0) = -/{declared} missing(); &/'"
    wrap_clang(project, f'echo "$@" >> calls; {spoil} | clang "$@"')
    done = project.python("-c", BATCH, backend)
    assert done.out.splitlines() == ["True", "negative 13", "False"], done.err


@pytest.mark.parametrize("backend", ["ctypes", "CPU"])
def test_a_kernel_that_clang_takes_for_unreachable_traps_and_runs_no_neighbour(project, backend):
    spoil = "sed 's/\\*(data0_13+Lidx0) = -/__builtin_unreachable(); &/'"
    wrap_clang(project, f'echo "$@" >> calls; {spoil} | clang "$@"')
    done = project.python("-c", BATCH, backend)
    assert -done.status in (signal.SIGILL, signal.SIGTRAP), done.err


def test_a_kernel_that_two_graphs_share_is_generated_once(project):
    program = """
from conformance import Graph, op, tensor
from conformance.backends.tinygrad.ctypes import CtypesBackend
backend = CtypesBackend()
backend.probe()
from tinygrad import codegen
generate, kernels = codegen.do_to_program, []
codegen.do_to_program = lambda *args: kernels.append(args) or generate(*args)
x = tensor(0, (5, 7), "float32")
steps = [backend.plan(Graph(op(name, x, axis=1))).steps for name in ("softmax", "log_softmax")]
print(sum(map(len, steps)) - len(kernels))
"""
    assert project.python("-c", program).out == "1\n"  # each row's maximum
