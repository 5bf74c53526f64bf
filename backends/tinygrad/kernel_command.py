"""Check and time a hand-written kernel in the place of the one that tinygrad generates.

    conformance kernel --case reduce/sum/float32/4096x4096-exact --show > sum.c
    conformance kernel sum.c --case reduce/sum/float32/4096x4096-exact

Every case that shares the graph is checked, and only a kernel that passes them all is timed.
Exit status: 0 right; 1 wrong; 2 a wrong call, or a file that does not build; 3 not checked.
"""

import argparse
import math
import sys
from pathlib import Path

from conformance.run import arguments
from conformance.support.errors import ExitStatus, UsageError
from conformance.support.limits import DEFAULT_TIMEOUT


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        nargs="?",
        type=Path,
        metavar="FILE",
        help="C (.c) or assembly (.s, .S), for x86-64 or AArch64",
    )
    parser.add_argument("--case", required=True, help="the id of the case to time")
    parser.add_argument(
        "--show", action="store_true", help="print the generated kernel, to start from, and stop"
    )
    parser.add_argument(
        "--function",
        default="kernel",
        metavar="NAME",
        help="the function to call (default: %(default)s)",
    )
    arguments.add_case_files(parser)
    parser.add_argument(
        "--seconds",
        type=arguments.seconds,
        default=2.0,
        metavar="S",
        help="how long to time, five rounds at least (default: %(default)g)",
    )
    parser.add_argument(
        "--timeout",
        type=arguments.seconds,
        default=DEFAULT_TIMEOUT,
        metavar="S",
        help="the limit on one call (default: %(default)g)",
    )


def run(args: argparse.Namespace) -> int:
    from conformance import Unavailable
    from conformance.run import catalogue
    from conformance.run.backend import BackendError

    from .handwritten import session

    _validate(args)
    case = catalogue.find_case(args.case, args.cases)
    if features := case.graph.features:
        needs = " and ".join(sorted(features))
        raise UsageError(f"{case.id} needs {needs}, and a file replaces only a plain kernel")
    with session.open_backend(args.file, args.function) as backend:
        try:
            if backend.problem:
                raise backend.problem
            assert backend.checker
            listing = session.listing(backend.worker, case.graph)
            if args.show:
                print(listing)
                return ExitStatus.CONFORMS
            prefix = case.id.rpartition("/")[0]
            cases = catalogue.select([prefix], "full", args.cases).by_graph()[case.graph]
            catalogue.check_inputs(args.cases, catalogue.Selection(cases, frozenset()))
            return session.check_and_time(
                backend.checker, args.file, case, cases, args.seconds, args.timeout
            )
        except Unavailable as error:
            print(f"conformance: not checked: {error.reason}: {error.remedy}", file=sys.stderr)
            return ExitStatus.NOT_CHECKED
        except BackendError as error:
            print(f"{error.finding.check} before the first call: {error}")
            return ExitStatus.DOES_NOT_CONFORM


def _validate(args: argparse.Namespace) -> None:
    from .handwritten.compiler import SUFFIXES

    if not (args.function.isidentifier() and args.function.isascii()):
        raise UsageError(f"{args.function!r} is not the name of a function")
    if math.isinf(args.seconds):
        raise UsageError("--seconds must be finite")
    if args.show:
        return
    if args.file is None:
        raise UsageError("name a FILE to check, or get one to start from with --show")
    if not args.file.is_file():
        raise UsageError(f"the file {args.file} does not exist")
    if args.file.suffix not in SUFFIXES:
        raise UsageError(f"{args.file} must be C (.c) or assembly (.s, .S)")
