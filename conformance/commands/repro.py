"""Explain one failure, shrink it, and write it as a script.

Exit status: 0 the case passes, or fails within known deviations; 1 it fails; 2 a wrong call;
3 the backend is unavailable or does not support the case.
"""

import argparse

from ..run import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("case", metavar="CASE", help="a case's id, at any level")
    add("-b", "--backend", nargs=1, required=True, help="as for `conformance run`")
    add(
        "--out",
        dest="script",
        type=arguments.path,
        metavar="FILE",
        help="for the script (default: a new file named after the op)",
    )
    add(
        "--shrink-time",
        type=arguments.seconds,
        default=120,
        metavar="S",
        help="seconds to spend on shrinking, at most (default: %(default)g)",
    )
    add(
        "--after",
        action="append",
        default=[],
        metavar="CASE",
        help="run this case first, for a fault that needs it; may be repeated",
    )
    arguments.add_case_files(parser)
    arguments.add_checking(parser)


def run(args: argparse.Namespace) -> int:
    from ..repro.command import reproduce

    return reproduce(args)
