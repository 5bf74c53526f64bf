"""Adapters that each do one thing wrong, most of them only in sqrt."""

import ctypes
import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import filelock
import numpy as np

from conformance import Capabilities, Unavailable, Unsupported
from conformance.backends.numpy import NumpyBackend


class Right:
    def probe(self):
        return Capabilities(device=os.environ.get("DEVICE_NAME", "a test"))

    def compile(self, graph):
        right = NumpyBackend().compile(graph)
        if "sqrt" not in graph.ops:
            return right
        return lambda *inputs: self.spoil(right(*inputs), inputs)

    def spoil(self, output, inputs):
        return output


def _doing(spoil):
    return type("Adapter", (Right,), {"spoil": staticmethod(spoil)})


def hang(*_):
    """In native code, where no Python signal handler runs, and with a child of its own."""
    child = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(600)"])
    Path(f"hanging-{os.getpid()}-{child.pid}").touch()
    ctypes.PyDLL(None).sleep(600)


def _abort(*_):
    print("assertion failed: lanes == 4", file=sys.stderr)
    os.abort()


def _raise(*_):
    raise RuntimeError("[bold]out of \x1b[31mregisters[/]")


def _chatter(output, _):
    print("conf" * 50_000)
    os.write(1, bytes(range(256)))
    sys.stdin.read()
    return output


def _change_input(output, inputs):
    inputs[0].flat[-1] = 7
    return output


Wrong = _doing(lambda output, _: output * output.dtype.type(1.001))
Segfault = _doing(lambda *_: ctypes.string_at(0))
Abort = _doing(_abort)
Hang = _doing(hang)
Raise = _doing(_raise)
Chatter = _doing(_chatter)
Exit = _doing(lambda *_: sys.exit(0))
HardExit = _doing(lambda *_: os._exit(0))
ReturnsNone = _doing(lambda *_: None)
ReturnsList = _doing(lambda output, _: output.tolist())
WrongDtype = _doing(lambda output, _: output.astype("float64"))
WrongShape = _doing(lambda output, _: output[:-1])
ReturnsInput = _doing(lambda _, inputs: inputs[0])
ChangesInput = _doing(_change_input)


class Leak(Right):
    kept = ()

    def spoil(self, output, inputs):
        self.kept += (np.ones(2**22),)
        return output


class GrowsWithEachGraph(Right):
    kept = ()

    def compile(self, graph):
        self.kept += (np.ones(2**23),)
        return super().compile(graph)


class GrowsOnce(GrowsWithEachGraph):
    def compile(self, graph):
        return Right.compile(self, graph) if self.kept else super().compile(graph)


class Swells(Right):
    def spoil(self, output, inputs):
        self.kept = np.ones(2**24)
        time.sleep(600)


class DeclinesNan(Right):
    def spoil(self, output, inputs):
        if np.isnan(inputs[0]).any():
            raise Unsupported("no NaN")
        return output


class DeclinesWhenCalled(Right):
    def spoil(self, output, inputs):
        raise Unsupported("not today")


class WrongOnce(Right):
    """In whichever process comes first."""

    def spoil(self, output, inputs):
        if Path("was-wrong").exists():
            return output
        Path("was-wrong").touch()
        return output + 1


class WrongAfterExp(Right):
    """Compiling exp leaves something behind that spoils sqrt."""

    spoilt = False

    def compile(self, graph):
        self.spoilt |= "exp" in graph.ops
        return super().compile(graph)

    def spoil(self, output, inputs):
        return output + 1 if self.spoilt else output


class Exclusive(Right):
    """Its device can be open in only one process."""

    def probe(self):
        self.open()
        return super().probe()

    def open(self):
        self.device = filelock.FileLock("device.lock", blocking=False)
        self.device.acquire()


class ExclusiveOnFirstUse(Exclusive):
    device = None

    def probe(self):
        return Right.probe(self)

    def compile(self, graph):
        if not self.device:
            self.open()
        return super().compile(graph)


class SaysItIsExclusive(Exclusive):
    def probe(self):
        return replace(super().probe(), processes=1)


class Stale(Right):
    """Its kernels give their first answer for ever."""

    def compile(self, graph):
        right, answers = super().compile(graph), []

        def kernel(*inputs):
            answers.append(right(*inputs))
            return answers[0]

        return kernel


class CrashesCompiling(Right):
    def compile(self, graph):
        return os.abort() if "sqrt" in graph.ops else super().compile(graph)


class ComplainsAtLength(Right):
    def compile(self, graph):
        raise RuntimeError("x" * 5_000)


class AlwaysHangs(Right):
    def compile(self, graph):
        return lambda *inputs: time.sleep(600)


class DiesInProbe(Right):
    def probe(self):
        _abort()


class Absent(Right):
    def probe(self):
        raise Unavailable("there is no NPU", "plug one in")


class DeclinesAll(Right):
    def compile(self, graph):
        raise Unsupported("not today")


class BreaksItsClaim(DeclinesAll):
    def probe(self):
        return Capabilities(device="a test", ops={"sqrt"}, dtypes={"float32"})


class Misspells(Right):
    def probe(self):
        return Capabilities(device="a test", ops={"sqrt", "constant", "fft", "arcsin"})


class NoCompile:
    def probe(self):
        return Capabilities(device="a test")


class RunsOnlyAbs(Right):
    """It claims everything."""

    def compile(self, graph):
        if graph.ops != {"abs"}:
            raise Unsupported("not today")
        return super().compile(graph)


class ClaimsOnlyAbs(RunsOnlyAbs):
    def probe(self):
        return Capabilities(device="a test", ops={"abs"})


class HasLostAGuard(Right):
    def probe(self):
        return replace(super().probe(), lost={"memory-checks": "its allocator has moved"})


class Configurable(Right):
    def configure(self, options, profile):
        if unknown := options.keys() - {"speed"}:
            raise ValueError(f"there is no option {min(unknown)}")
        self.speed, self.profile = options.get("speed"), profile

    def probe(self):
        return Capabilities(device=f"speed {self.speed}, held to {self.profile}")

    def spoil(self, output, inputs):
        return output + 1 if self.speed == "reckless" else output


class Poisoned(Right):
    """As on CUDA, one illegal access makes every later call fail."""

    is_useless = False

    def compile(self, graph):
        right = super().compile(graph)

        def kernel(*inputs):
            self.is_useless |= "sqrt" in graph.ops
            if self.is_useless:
                raise RuntimeError("an illegal memory access was encountered")
            return right(*inputs)

        return kernel


def _compile_slowly(*_):
    with Path("compiles").open("a") as log:
        log.write("x")
    time.sleep(600)


class CompilesSlowly(Right):
    def compile(self, graph):
        return _compile_slowly() if "sqrt" in graph.ops else super().compile(graph)


CompilesSlowlyWhenCalled = _doing(_compile_slowly)


class RoughExp(Right):
    """About 4 ULP off, which WGSL allows."""

    def compile(self, graph):
        return lambda x: (np.exp(x.astype("float64")).astype(x.dtype).view("int32") + 4).view(
            x.dtype
        )
