"""Time a few workloads on backends, beside NumPy, after checking their answers.

Exit status: 0 all were right; 1 an answer was wrong; 2 a wrong call; 3 a backend was not timed.
"""

import argparse
import math

from ..run import arguments
from ..support.discovery import suggestion
from ..support.errors import UsageError

_DEFAULT_BACKENDS = ("ctypes", "tinygrad:CPU", "gl", "lvp", "amd")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    from ..bench.workloads import WORKLOADS

    parser.add_argument(
        "names",
        nargs="*",
        metavar="WORKLOAD",
        help=f"{', '.join(WORKLOADS)}, or a prefix such as matmul (default: all)",
    )
    parser.add_argument(
        "-b",
        "--backend",
        action="append",
        default=[],
        help=f"may be repeated (default: {', '.join(_DEFAULT_BACKENDS)}); numpy always runs",
    )
    arguments.add_report(parser, "conformance-bench")
    parser.add_argument(
        "--seconds",
        type=arguments.seconds,
        default=1.0,
        metavar="S",
        help="how long to call each workload on each backend, five times at least (default: 1)",
    )
    arguments.add_judging(parser)


def run(args: argparse.Namespace) -> int:
    from ..bench.command import bench
    from ..run.options import Options

    if math.isinf(args.seconds):
        raise UsageError("--seconds must be finite")
    names = _workloads(args.names)
    return bench(Options.from_arguments(args, _DEFAULT_BACKENDS, "bench"), names, args.seconds)


def _workloads(patterns: list[str]) -> list[str]:
    from ..bench.workloads import WORKLOADS

    chosen = set() if patterns else set(WORKLOADS)
    for pattern in patterns:
        matches = {
            name for name in WORKLOADS if f"{name}-".lower().startswith(f"{pattern}-".lower())
        }
        if not matches:
            hint = suggestion(pattern, WORKLOADS)
            raise UsageError(f"there is no workload {pattern!r}.{hint} See `conformance bench -h`.")
        chosen |= matches
    return [name for name in WORKLOADS if name in chosen]
