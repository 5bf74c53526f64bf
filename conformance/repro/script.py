"""A failure as a script, which exits with an error until the fault is fixed."""

import base64
import math
import re
import subprocess
import sys
import tempfile
import textwrap
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..judging.findings import Finding
from ..model.dtypes import FLOATS, Array, bits, dtype_of
from ..model.graph import Graph
from ..numerics.expected import Expected
from ..support.privacy import scrub
from .attempt import Attempt

_LISTED = 32  # elements that are still readable as a list

_UNPACK = """\
def unpack(text, dtype):
    return np.frombuffer(bytearray(zlib.decompress(base64.b64decode(text))), dtype)
"""
_PATCHED = """\
def ones_but(size, dtype, positions, values):
    array = np.ones(size, dtype)
    array[positions] = values
    return array
"""
_SUPERVISOR = """\
if "child" not in sys.argv:  # ending early is the fault, even with a status of 0
    child = subprocess.run([sys.executable, __file__, "child"], stdout=subprocess.PIPE)
    sys.exit(0 if child.stdout.split()[-1:] == [b"ok"] else "the process ended early")"""


def adapter_source(backend: str, graph: Graph, folder: str | None) -> str:
    """Source that defines `kernel` by loading the adapter. `folder` is where `backend` is valid."""
    lines = ["import os", ""] if folder else []
    used = ["Graph", *["constant"] * any(n.op == "constant" for n in graph.nodes), "op", "tensor"]
    lines += [f"from conformance import {', '.join(used)}"]
    lines += ["from conformance.repro import load_backend", ""]
    if folder:
        lines += [f"os.chdir(os.path.join(os.path.dirname(os.path.abspath(__file__)), {folder!r}))"]
    names = {node: f"n{index}" for index, node in enumerate(graph.nodes)}
    for node, name in names.items():
        if node.op == "input":
            call = f"tensor({node.attrs['index']}, {node.shape}, {node.dtype!r})"
        elif node.op == "constant":
            call = f"constant({_number(node.attrs['value'])}, {node.dtype!r})"
        else:
            attrs = [f"{key}={_number(value)}" for key, value in node.attrs.items()]
            call = f"op({', '.join([repr(node.op), *(names[arg] for arg in node.args), *attrs])})"
        lines.append(f"{name} = {call}")
    lines.append(f"kernel = load_backend({backend!r}).compile(Graph({names[graph.output]}))")
    return "\n".join(lines) + "\n"


def script(
    title: str,
    attempt: Attempt,
    finding: Finding,
    source: str,
    *,
    standalone: bool,
    calls: bool,
    timeout: float,
) -> str:
    """`source` defines `kernel`. If it is standalone, bfloat16 travels as uint16 bit patterns."""
    graph = attempt.example.graph
    comment = [title, str(graph), "", *finding.message.strip().splitlines()[:5], ""]
    comment.append("This script exits with an error for as long as the fault is there.")
    wrapped = [part for line in comment for part in textwrap.wrap(scrub(line), 98) or [""]]
    header = "".join(f"# {_printable(line)}".rstrip() + "\n" for line in wrapped)

    body = []
    names = ", ".join(map(str, graph.inputs))
    for number, inputs in enumerate(attempt.example.calls if calls else (), 1):
        for node, array in zip(graph.inputs, inputs, strict=True):
            body.append(f"{node} = {_array(array, standalone)}")
        if number < len(attempt.example.calls):
            body += [f"kernel({names})  # only a later call fails", ""]
            continue
        if finding.check == "memory":
            body.append(f"before = [x.tobytes() for x in [{names}]]")
        body.append(f"got = kernel({names})")
    body += _assertions(attempt, finding, standalone, calls)
    checks = "\n".join([*body, 'print("ok")']) + "\n"

    modules = {"base64", "zlib"} if "unpack(" in checks else set()
    setup = []
    if finding.check in ("crash", "timeout"):
        modules.add("faulthandler")
        hang = f"faulthandler.dump_traceback_later({timeout:g}, exit=True)"
        setup.append("faulthandler.enable()" if finding.check == "crash" else hang)
    if _ends_early(finding):
        modules |= {"subprocess", "sys"}
        setup.append(_SUPERVISOR)
    # NumPy is imported after the source, which may have to set the environment first.
    parts = [header, "".join(f"import {name}\n" for name in sorted(modules))]
    parts += [*(f"{line}\n" for line in setup), source]
    parts += ["import numpy as np\n"] * ("import numpy as np" not in source)
    parts += [f"\n{text}\n" for name, text in _HELPERS.items() if f"{name}(" in checks]
    return "\n".join(part for part in [*parts, checks] if part)


_HELPERS = {"unpack": _UNPACK, "ones_but": _PATCHED}


def _ends_early(finding: Finding) -> bool:
    return finding.message.startswith(("the backend called exit", "the process exited"))


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)


def _assertions(attempt: Attempt, finding: Finding, standalone: bool, calls: bool) -> Iterator[str]:
    """Only the check that failed, so that another fault cannot outlast the fix of this one."""
    graph, check = attempt.example.graph, finding.check
    dtype = graph.output.dtype
    if check == "error" and calls:
        yield 'assert isinstance(got, (np.ndarray, np.generic)), f"got {type(got)}, not an array"'
    elif check == "error":
        yield "assert kernel is not None"
    elif check == "shape":
        yield f'assert got.shape == {graph.output.shape}, f"got shape {{got.shape}}"'
    elif check == "dtype":
        wanted = "uint16" if standalone and dtype == "bfloat16" else dtype
        yield f'assert got.dtype == "{wanted}", f"got {{got.dtype}}, wanted {wanted}"'
    elif check == "memory" and calls:
        yield f"for x, old in zip([{', '.join(map(str, graph.inputs))}], before):"
        yield '    assert x.tobytes() == old, "the kernel changed an input"'
        yield '    assert got is not x and not np.may_share_memory(got, x), "it returned an input"'
    elif check.startswith("static:") and not standalone:
        yield 'for check in getattr(kernel, "checks", ()):'
        yield f"    assert check.passed or check.name != {check[7:]!r}, check.message"
    elif finding.mismatches:
        yield from _value_assertions(attempt.oracle.expected(attempt.profile), dtype, standalone)


def _value_assertions(expected: Expected, dtype: str, standalone: bool) -> Iterator[str]:
    yield ""
    if expected.stored is not None:
        unsigned = bits(expected.stored).dtype
        yield f"wanted = {_array(expected.stored, standalone)}"
        yield f'right = got.ravel().view("{unsigned}") == wanted.view("{unsigned}")'
    else:
        if standalone and dtype == "bfloat16":
            yield 'got = (got.ravel().astype("uint32") << 16).view("float32")'
        if expected.is_float:
            yield 'got = got.ravel().astype("float64")'
        else:  # any byte but 0 and 1 is a wrong bool
            yield "got = got.ravel()" + '.view("uint8")' * (dtype == "bool")
        value, low, high = map(_plain_nans, (expected.value, expected.low, expected.high))
        yield f"wanted = {_array(value)}"
        if np.array_equal(low, value, equal_nan=True) and np.array_equal(high, low, equal_nan=True):
            yield "right = got == wanted"
        else:
            yield f"low = {_array(low)}"
            yield f"high = {_array(high)}"
            yield "right = (low <= got) & (got <= high)"
        if expected.is_float and np.isnan(low).any():
            yield "right |= np.isnan(got) & np.isnan(wanted)"
        if expected.is_float and expected.signed_zero and (value == 0).any():
            yield "right &= (got != 0) | (wanted != 0) | (np.signbit(got) == np.signbit(wanted))"
    if expected.free is not None and expected.free.any():
        yield f"right |= {_array(expected.free)}  # any value will do there"
    yield 'assert right.all(), f"got {got.ravel()[~right][0]}, wanted {wanted[~right][0]}"'


def _plain_nans(array: Array) -> Array:
    return np.where(np.isnan(array), np.nan, array) if array.dtype.kind == "f" else array


def _array(array: Array, standalone: bool = False) -> str:
    """An expression for the array, exact to the bit."""
    if dtype_of(array) == "bfloat16" and standalone:
        return _array(bits(array))
    dtype, flat = dtype_of(array), array.reshape(-1)
    reshape = "" if array.ndim == 1 else f".reshape({array.shape})"
    if flat.size > _LISTED:
        if (bits(flat) == bits(flat)[0]).all():
            return f"{_array(flat[:1])}.repeat({flat.size}){reshape}"
        others = np.flatnonzero(bits(flat) != bits(np.ones(1, dtype)))
        if others.size <= _LISTED:
            patch = f"{others.tolist()}, {_array(flat[others])}"
            return f'ones_but({flat.size}, "{dtype}", {patch}){reshape}'
        text = base64.b64encode(zlib.compress(flat.tobytes(), 1)).decode()
        return f'unpack("{text}", "{dtype}"){reshape}'

    if dtype not in FLOATS:
        return f'np.array({flat.tolist()}, "{dtype}"){reshape}'
    with np.errstate(invalid="ignore"):
        values = flat.astype(np.float64).tolist()
    values = [_shortest(value, dtype) for value in values]
    if np.array(values, dtype).tobytes() == flat.tobytes():
        return f'np.array([{", ".join(map(_number, values))}], "{dtype}"){reshape}'
    patterns = ", ".join(map(hex, bits(flat).tolist()))  # a NaN with a sign or a payload
    return f'np.array([{patterns}], "{bits(flat).dtype}").view("{dtype}"){reshape}'


def _shortest(value: float, dtype: str) -> float:
    if math.isnan(value):
        return math.nan
    return value if dtype == "float64" else float(str(np.float32(value)))


def _number(value: object) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        sign = "-" if math.copysign(1, value) < 0 else ""
        return f'float("{sign}{abs(value)}")'
    return repr(value)


def fails(path: Path, finding: Finding, timeout: float) -> bool:
    """Whether the script, in a process of its own, ends as this finding would end it."""
    command = [sys.executable, "-B", str(path.absolute())]
    nothing = subprocess.DEVNULL
    with tempfile.TemporaryFile() as log:  # a pipe could be held open by the backend's children
        try:
            done = subprocess.run(
                command, stdin=nothing, stdout=nothing, stderr=log, timeout=timeout + 60
            )
        except subprocess.TimeoutExpired:
            return False
        log.seek(0)
        errors = log.read().decode(errors="replace")
    if done.returncode == 0:
        return False
    if finding.check == "timeout":
        return "Timeout (" in errors  # faulthandler's words
    if finding.check == "crash" or _ends_early(finding):
        return "Traceback (most recent call last)" not in errors
    # Any other exception, from a device that is not here say, is not the fault.
    raised = ["AssertionError", "Violation"]
    if finding.check == "error":
        raised += re.findall(r"^\w+(?=:|$)", finding.message)
        raised += ["Unsupported"] * finding.message.startswith("declined")
    return any(name in errors for name in raised)
