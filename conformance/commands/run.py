"""Run cases on backends, and write the report.

Arguments after -- go to pytest, as in `conformance run -b gl -- --maxfail 5`.
Exit status: 0 conforms; 1 does not; 2 a wrong call; 3 not checked; 4 a fault in the suite.
"""

import argparse
import os

from ..session.arguments import DEFAULT_FOLDER, add_run

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    # nox uses up the first --, so the options that people reach for work without one.
    add = parser.add_argument_group("pytest's options that need no --").add_argument
    add("-k", metavar="EXPRESSION", help="only the items that match, as in 'sqrt and not gl'")
    add("-x", "--exitfirst", action="store_true", help="stop at the first failure")
    add("--lf", "--last-failed", action="store_true", help="only what failed last time in DIR")
    add("-n", metavar="N", help="the number of xdist workers, in place of -j")
    add("-v", "--verbose", action="store_true", help="print pytest's line for each item")
    parser.set_defaults(passed_on=[], out=DEFAULT_FOLDER)


def run(args: argparse.Namespace) -> int:
    for name in _THREAD_LIMITS:  # before NumPy is imported: the cores are shared out by process
        os.environ.setdefault(name, "1")
    from ..runner.settings import Settings
    from ..runner.standalone import run_pytest

    flags = {"-x": args.exitfirst, "--lf": args.lf, "-v": args.verbose}
    for_pytest = [flag for flag, given in flags.items() if given]
    for option, value in (("-k", args.k), ("-n", args.n)):
        for_pytest += [] if value is None else [option, value]
    return run_pytest(Settings.from_arguments(args), [*for_pytest, *args.passed_on])
