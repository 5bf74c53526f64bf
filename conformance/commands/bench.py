"""Time a few workloads on backends, beside NumPy, after checking their answers.

Exit status: 0 all were right; 1 an answer was wrong; 2 a wrong call; 3 a backend was not timed.
"""

import argparse
import math
from pathlib import Path

from ..session import arguments
from ..support.discovery import find_backend, suggestion
from ..support.errors import ExitStatus, UsageError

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
    parser.add_argument(
        "--out",
        type=Path,
        default="conformance-bench",
        metavar="DIR",
        help="the folder for the report (default: %(default)s)",
    )
    parser.add_argument(
        "--label", help="the platform's name in reports (default: its system, CPU and GPU)"
    )
    parser.add_argument(
        "--seconds",
        type=arguments.seconds,
        default=1.0,
        metavar="S",
        help="how long to call each workload on each backend, five times at least (default: 1)",
    )
    arguments.add_judging(parser)


def run(args: argparse.Namespace) -> int:
    from ..bench.session import Session
    from ..judging import deviations
    from ..session import output

    if math.isinf(args.seconds):
        raise UsageError("--seconds must be finite")
    names = _workloads(args.names)
    named = [find_backend(text) for text in args.backend]
    specs = [find_backend("numpy"), *(named or map(find_backend, _DEFAULT_BACKENDS))]
    output.check_writable(args.out, *output.report_files())
    entries = [entry for file in args.deviations for entry in deviations.load(file)]

    session = Session(
        args.timeout, args.seconds, args.label, None if args.no_deviations else entries
    )
    if not session.run(list(dict.fromkeys(specs)), names, args.out):
        return ExitStatus.SUITE_FAULT
    return session.status([spec.name for spec in named])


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
