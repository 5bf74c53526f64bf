"""The lines of a script that call the kernel, and that assert what the failure broke."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..graph.case import Call, Case, Result
from ..graph.dtypes import Array, bits
from ..graph.graph import Graph
from ..numerics.expected import Expected
from ..oracle.findings import Finding
from ..oracle.joint import Breach
from ..run.reference import Reference
from ..run.shrinking import Attempt
from .literals import array_source, is_foreign


def calls(example: Case, standalone: bool, before_last: Sequence[str] = ()) -> Iterator[str]:
    """Earlier calls leave their results in `result0`, `result1`..., and the last in `got`."""
    graph, reference = example.graph, Reference(example)
    for number in range(len(example.datasets)):
        link = reference.call(number) or Call()
        for index, array in enumerate(reference.inputs(number)):
            source = link.reuse.get(index)
            if isinstance(source, Result):
                yield f"{graph.inputs[index]} = {_result(graph, source)}"
            elif source is None:
                yield f"{graph.inputs[index]} = {array_source(array, standalone)}"
        for index, other in link.reuse.items():
            if isinstance(other, int):
                yield f"{graph.inputs[index]} = {graph.inputs[other]}"
        sizes = [f"{name}={value}" for name, value in reference.sizes(number).items()]
        call = f"kernel({', '.join([*map(str, graph.inputs), *sizes])})"
        if number < len(example.datasets) - 1:
            yield from (f"result{number} = {call}", "")
        else:
            yield from (*before_last, f"got = {call}")


def _result(graph: Graph, result: Result) -> str:
    return f"result{result.call}" + f"[{result.position}]" * graph.returns_tuple


def snapshot(example: Case) -> list[str]:
    """Lines that copy what the last call must leave alone: its inputs, and earlier outputs."""
    graph = example.graph
    reused = [source for link in example.calls for source in link.reuse.values()]
    earlier = [
        Result(n, p) for n in range(len(example.calls) - 1) for p in range(len(graph.outputs))
    ]
    arrays = [*map(str, graph.inputs), *(_result(graph, r) for r in earlier if r not in reused)]
    lines = [f"watched = [{', '.join(arrays)}]"]
    if graph.updated:
        others = " and ".join(f"x is not {node}" for node in graph.updated)
        lines.append(f"watched = [x for x in watched if {others}]")
    return [*lines, "before = [x.tobytes() for x in watched]"]


def assertions(attempt: Attempt, finding: Finding, standalone: bool, ran: bool) -> Iterator[str]:
    """Only the check that failed, so that another fault cannot outlast the fix of this one."""
    graph, check = attempt.oracle.graph, finding.check
    each = "got" if graph.returns_tuple else "[got]"
    if check == "error" and ran:
        if graph.returns_tuple:
            yield f"assert isinstance(got, (tuple, list)) and len(got) == {len(graph.results)}"
        yield f"for x in {each}:"
        yield '    assert isinstance(x, (np.ndarray, np.generic)), f"got {type(x)}, not an array"'
    elif check == "error":
        yield "assert kernel is not None"
    elif check in ("shape", "dtype"):
        for position, node in enumerate(graph.results):
            got = "got" + f"[{position}]" * graph.returns_tuple
            as_bits = standalone and is_foreign(node.dtype)
            dtype = f"uint{8 * np.dtype(node.dtype).itemsize}" if as_bits else node.dtype
            wanted = node.shape if check == "shape" else f'"{dtype}"'
            yield f'assert {got}.{check} == {wanted}, f"got {check} {{{got}.{check}}}"'
    elif check == "memory" and ran:
        yield "for x, old in zip(watched, before):"
        yield '    assert x.tobytes() == old, "the kernel changed an input or an earlier result"'
        yield f"for x in [{', '.join(map(str, graph.inputs))}]:"
        yield f"    for y in {each}" + f"[:{len(graph.outputs)}]" * bool(graph.updates) + ":"
        yield '        assert y is not x and not np.may_share_memory(y, x), "it returned an input"'
    elif check.startswith("static:") and not standalone:
        yield 'for check in getattr(kernel, "checks", ()):'
        yield f"    assert check.passed or check.name != {check[7:]!r}, check.message"
    elif finding.mismatches and (wrong := finding.mismatches.node):
        position = attempt.position_of(finding)
        yield from [f"got = got[{position}]"] * graph.returns_tuple
        # Where ties allow several answers, the script asks for the one nearest to what it got.
        output = attempt.execution.outputs[position]
        comparison = attempt.oracle.compare(output, attempt.profile, position=position)
        yield from _value_assertions(comparison.expected, wrong.dtype, standalone)
        if comparison.jointly_wrong:
            yield from _joint_assertion(comparison.jointly_wrong, comparison.expected)


def _value_assertions(expected: Expected, dtype: str, standalone: bool) -> Iterator[str]:
    yield ""
    if expected.bit_exact is not None:
        unsigned = bits(expected.bit_exact).dtype
        yield f"wanted = {array_source(expected.bit_exact, standalone)}"
        yield f'right = got.ravel().view("{unsigned}") == wanted.view("{unsigned}")'
    else:
        if standalone and dtype == "bfloat16":
            yield 'got = (got.ravel().astype("uint32") << 16).view("float32")'
        elif standalone and is_foreign(dtype):
            with np.errstate(invalid="ignore"):
                every_value = np.arange(256, dtype="uint8").view(dtype).astype("float32")
            yield f"got = {array_source(every_value)}[got]"
        if expected.is_float:
            yield 'got = got.ravel().astype("float64")'
        else:  # any byte but 0 and 1 is a wrong bool
            yield "got = got.ravel()" + '.view("uint8")' * (dtype == "bool")
        value, low, high = map(_plain_nans, (expected.value, expected.low, expected.high))
        yield f"wanted = {array_source(value)}"
        if np.array_equal(low, value, equal_nan=True) and np.array_equal(high, low, equal_nan=True):
            yield "right = got == wanted"
        else:
            yield f"low = {array_source(low)}"
            yield f"high = {array_source(high)}"
            yield "right = (low <= got) & (got <= high)"
        if expected.is_float and np.isnan(low).any():
            yield "right |= np.isnan(got) & np.isnan(wanted)"
        if expected.nan_allowed is not None and expected.nan_allowed.any():
            yield f"right |= np.isnan(got) & {array_source(expected.nan_allowed)}"
        if expected.is_float and expected.signed_zero and (value == 0).any():
            yield "right &= (got != 0) | (wanted != 0) | (np.signbit(got) == np.signbit(wanted))"
    if expected.unchecked is not None and expected.unchecked.any():
        yield f"right |= {array_source(expected.unchecked)}  # any value will do there"
    yield 'assert right.all(), f"got {got.ravel()[~right][0]}, wanted {wanted[~right][0]}"'


def _joint_assertion(breach: Breach, expected: Expected) -> Iterator[str]:
    yield ""
    yield "# The errors are also limited together, each as a share of its own bound."
    radius = "np.maximum(high - wanted, wanted - low)"
    if breach.sample.indices.size < expected.value.size:
        yield f"some = {array_source(breach.sample.indices)}"
        yield "got, wanted, low, high = got[some], wanted[some], low[some], high[some]"
    yield f"errors, sizes = np.array([got - wanted, wanted]) / {radius}"
    if breach.is_bias:
        yield "bias = errors @ sizes / (sizes @ sizes)"
        yield f'assert abs(bias) <= {float(breach.limit)!r}, f"the values are off by {{bias:.2%}}"'
    else:
        yield "rms = np.sqrt(np.mean(errors**2))"
        yield f'assert rms <= {float(breach.limit)!r}, f"the RMS error is {{rms:.3g}} of the bound"'


def _plain_nans(array: Array) -> Array:
    return np.where(np.isnan(array), np.nan, array) if array.dtype.kind == "f" else array
