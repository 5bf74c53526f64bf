"""Write a starter adapter, which runs as it is, and its deviations file."""

import argparse
import importlib.util
import re
import shlex
from pathlib import Path
from string import Template

from ..support.errors import ExitStatus, UsageError
from ..support.textfiles import write_text

_ADAPTER = Template('''\
"""An adapter for the conformance suite. Check it with:

    conformance run -b $backend

It starts out computing with NumPy. Replace the functions in OPS with calls to your backend, then
add ops, dtypes and features. What it does not claim is reported as unsupported.
"""

import numpy as np

from conformance import Capabilities

# Each function takes a node's arguments, then its attributes by name.
OPS = {
    "negative": np.negative,
    "abs": np.abs,
    "sqrt": np.sqrt,
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "maximum": np.maximum,
    "less": np.less,
    "where": np.where,
    "sum": np.sum,
    "max": np.max,
    "matmul": np.matmul,
    "cast": lambda x, dtype: x.astype(dtype),
    "reshape": lambda x, shape: x.reshape(shape),
    "transpose": np.transpose,
    "broadcast_to": np.broadcast_to,
    "contiguous": np.copy,
}


class $name:
    def probe(self):
        # If the device or its library is missing, raise conformance.Unavailable(reason, remedy).
        return Capabilities(
            device="NumPy, standing in for $stem",
            kind="software",  # or "hardware", "emulated" or "compile-only"
            ops=set(OPS),
            dtypes={"bool", "int32", "float32"},
            # Kinds of program beyond one output of one size. The others are "updates", "replay",
            # "devices", "schedules" and "gradients".
            features={"outputs", "dynamic"},
            deviations=["$deviations"],  # beside this file
        )

    def compile(self, graph):
        table = OPS | {"constant": np.array}

        def kernel(*inputs, **sizes):  # "dynamic": each call gives the graph's sizes
            with np.errstate(all="ignore"):
                # A node's dtype is authoritative, so each result is cast to it.
                result = graph.fold(table, inputs, cast=np.asarray, sizes=sizes)
            if graph.returns_tuple:  # "outputs": one array for each
                return tuple(output.copy() for output in result)
            return result.copy()  # never a view of an input

        return kernel
''')

_DEVIATIONS = Template("""\
# Faults of $stem that are understood and have to stay for now. A failure inside an entry's limits
# is reported as `known` and does not fail the run. To draft entries from today's failures:
#
#     conformance run -b $backend --draft-deviations draft.toml
format = 1

# [[deviation]]
# cases = "unary/sqrt/float32"
# check = "value"
# symptom = "flushed"
# input_range = [0, 1.2e-38]
# reason = "The hardware reads subnormal operands as zero."
""")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="such as my_npu, or backends/my_npu")


def run(args: argparse.Namespace) -> int:
    given = Path(args.name)
    words = re.split(r"[-_. ]+", given.name.removesuffix(".py"))
    stem = "_".join(words)
    if not re.fullmatch(r"[^\W\d_]\w*", stem):
        raise UsageError(
            f"{args.name!r} cannot name an adapter: begin with a letter, and use only letters, "
            "digits, - and _"
        )
    name = "".join(word[:1].upper() + word[1:] for word in words).removesuffix("Backend")
    name += "Backend"
    # An adapter called torch.py would hide the very library that it is for.
    adapter = given.with_name(f"{stem}.py")
    if given.with_name(stem).is_dir() or (importlib.util.find_spec(stem) and not adapter.exists()):
        adapter = given.with_name(f"{stem}_backend.py")
    deviations = adapter.with_suffix(".deviations.toml")

    for path in (adapter, deviations):
        if path.exists() or path.is_symlink():
            raise UsageError(f"{path} exists already, so nothing was written")
    backend = shlex.quote(f"{adapter.as_posix()}:{name}")
    fields = {"stem": stem, "name": name, "backend": backend, "deviations": deviations.name}
    write_text(adapter, _ADAPTER.substitute(fields))
    write_text(deviations, _DEVIATIONS.substitute(fields))
    print(f"Wrote {adapter} and {deviations}. Next:\n\n    conformance run -b {backend}")
    return ExitStatus.CONFORMS
