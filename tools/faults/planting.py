"""The means of planting a fault in NumPy or in the C that `ctypes` generates."""

import dataclasses

import numpy as np

from conformance.backends.composites import composites, in_float32
from conformance.backends.numpy import TABLE, NumpyBackend
from conformance.backends.tinygrad import libraries
from conformance.backends.tinygrad.ctypes import CtypesBackend, load
from conformance.backends.tinygrad.host import HostKernel

FAULTS = {}  # name -> the ops of which the first failure should name one


def blames(*names):
    def register(backend):
        FAULTS[backend.__name__] = names
        return backend

    return register


class Planted(NumpyBackend):
    def probe(self):
        own, borrowed = super().probe(), CtypesBackend().probe()
        return dataclasses.replace(
            own,
            compiler=borrowed.compiler,
            versions={**own.versions, **borrowed.versions},
            deviations=[*own.deviations, *borrowed.deviations],
        )


class _NumpyWith:
    def __init__(self, name, function):
        setattr(self, name, function)

    def __getattr__(self, name):
        return getattr(np, name)


def _widened(function):
    return in_float32(function, lambda x: x.itemsize == 2, lambda x, dtype: x.astype(dtype))


def replaces(name, on, to=None):
    """Make a backend that uses the function for one op on one dtype, or for one cast."""

    def backend(faulty):
        def chosen(right):
            def function(*xs, **attrs):
                applies = np.asarray(xs[-1 if name == "where" else 0]).dtype == on
                applies &= to is None or attrs["dtype"] == to
                return (faulty if applies else right)(*xs, **attrs)

            return function

        table = dict(TABLE)
        if name in ("sqrt", "exp", "log", "tanh"):
            made = composites(_NumpyWith(name, chosen(getattr(np, name))))
            table |= {key: _widened(function) for key, function in made.items()}
        table[name] = chosen(TABLE[name])
        return blames(name)(type(faulty.__name__, (Planted,), {"table": table}))

    return backend


class EditedC(CtypesBackend):
    """A plan whose source `edit` changes is compiled anew, and kept out of the cache."""

    def compile(self, graph):
        plan = self.plan(graph)
        sources = [self.edit(graph, step.source) for step in plan.steps]
        if sources == [step.source for step in plan.steps]:
            return HostKernel(plan, load)
        steps = [
            dataclasses.replace(step, source=source, binary=self._built(source))
            for step, source in zip(plan.steps, sources, strict=True)
        ]
        return HostKernel(dataclasses.replace(plan, steps=tuple(steps)), load)

    def _built(self, source):
        return libraries.build(self.renderer.compiler.clang, source)
