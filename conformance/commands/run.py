"""Run cases on backends, and write the report.

Arguments after -- go to pytest, as in `conformance run -b gl -- --maxfail 5`.
Exit status: 0 conforms; 1 does not; 2 a wrong call; 3 not checked; 4 a fault in the suite.
"""

import argparse
import sys

from ..run.arguments import add_run, limit_threads
from ..support.errors import ExitStatus, UsageError
from ..support.text import quoted

_CANNOT_TELL = 125  # `git bisect run` skips the commit


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument(
        "--bisect",
        action="store_true",
        help=f"for `git bisect run`: exit {_CANNOT_TELL} unless the cases show good or bad",
    )
    # nox uses up the first --, so the options that people reach for work without one.
    add = parser.add_argument_group("pytest's options that need no --").add_argument
    add("-k", metavar="EXPRESSION", help="only the items that match, as in 'sqrt and not gl'")
    add("-x", "--exitfirst", action="store_true", help="stop at the first failure")
    add("--lf", "--last-failed", action="store_true", help="only what failed last time in DIR")
    add("-n", metavar="N", help="the number of xdist workers, in place of -j")
    add("-v", "--verbose", action="store_true", help="print pytest's line for each item")
    parser.set_defaults(passed_on=[])


def run(args: argparse.Namespace) -> int:
    limit_threads()
    from ..results import FAILURES
    from ..run.runner.settings import Settings
    from ..run.runner.standalone import run_pytest

    flags = {"-x": args.exitfirst, "--lf": args.lf, "-v": args.verbose}
    for_pytest = [flag for flag, given in flags.items() if given]
    for option, value in (("-k", args.k), ("-n", args.n)):
        for_pytest += [] if value is None else [option, value]
    try:
        ending = run_pytest(Settings.from_arguments(args), [*for_pytest, *args.passed_on])
    except UsageError as error:  # at some commits, the adapter may not even import
        if not args.bisect:
            raise
        print(f"conformance: {quoted(str(error))}", file=sys.stderr)
        return _CANNOT_TELL
    if not args.bisect or ending.status in (ExitStatus.CONFORMS, ExitStatus.INTERRUPTED):
        return ending.status
    failed = any(  # a backend that never started fails every case, and tells nothing
        row["status"] in FAILURES and results["backends"][row["backend"]]["available"]
        for results in ending.reports
        for row in results["results"]
    )
    return ExitStatus.DOES_NOT_CONFORM if failed else _CANNOT_TELL
