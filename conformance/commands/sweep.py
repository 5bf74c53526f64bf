"""Check a unary op on every float32 input, and find its true worst error.

An interrupted sweep goes on from where it stopped, when the same command is given again.
Exit status: 0 conforms; 1 does not; 2 a wrong call; 3 not checked; 130 interrupted.
"""

import argparse
import re

from ..run import arguments
from ..support.discovery import suggestion
from ..support.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("ops", nargs="+", type=str.lower, metavar="OP", help="a unary op, such as sqrt or exp")
    add("-b", "--backend", action="append", required=True, help="may be repeated")
    add(
        "--range",
        nargs=2,
        type=float,
        metavar=("LOW", "HIGH"),
        help="only the inputs from LOW to HIGH (default: all 2^32 patterns, NaNs included)",
    )
    arguments.add_report(parser, "conformance-sweep")
    arguments.add_jobs(parser)
    arguments.add_judging(parser)
    # By itself argparse takes -1e8 and -inf for options.
    parser._negative_number_matcher = re.compile(r"-(\.?\d|inf)", re.IGNORECASE)


def run(args: argparse.Namespace) -> int:
    from ..ops import OPS
    from ..run.options import Options
    from ..sweep.binade import spans
    from ..sweep.command import sweep

    unary = [n for n, op in OPS.items() if op.family == "unary" and "float32" in op.dtypes]
    for name in args.ops:
        if name not in unary:
            hint = suggestion(name, unary) or f" Those are: {', '.join(unary)}."
            raise UsageError(f"{name!r} is not a unary op on float32.{hint}")
    limits = (args.range[0], args.range[1]) if args.range else None
    if limits and not (limits[0] <= limits[1] and spans(limits)):
        raise UsageError(f"--range: there is no float32 from {limits[0]} up to {limits[1]}")
    return sweep(Options.from_arguments(args, kind="sweep"), list(dict.fromkeys(args.ops)), limits)
