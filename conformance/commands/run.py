"""Run cases on backends, and write the report.

Arguments after -- go to pytest, as in `conformance run -b gl -- -x -k sqrt`.
Exit status: 0 conforms; 1 does not; 2 a wrong call; 3 not checked; 4 a fault in the suite.
"""

import argparse

from ..arguments import DEFAULT_FOLDER
from ..runner import settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    settings.add_arguments(parser)
    parser.set_defaults(passed_on=[], out=DEFAULT_FOLDER)


def run(args: argparse.Namespace) -> int:
    from ..runner.standalone import run_pytest

    return run_pytest(settings.Settings.from_arguments(args), args.passed_on)
