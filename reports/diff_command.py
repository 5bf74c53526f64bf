"""Compare two runs case by case, and exit 1 on a regression.

A regression is a pass that became anything else, a new failure, an error that more than doubled
and is above 1 ULP, or a backend that is gone. Runs with no result in common exit 3.
"""

import argparse
from pathlib import Path

from conformance.support.errors import ExitStatus


def add_arguments(parser: argparse.ArgumentParser) -> None:
    where = "a results file, or a folder that holds one run or its shards"
    parser.add_argument("old", metavar="OLD", type=Path, help=where)
    parser.add_argument("new", metavar="NEW", type=Path, help="the same, for the later run")
    parser.add_argument(
        "--format",
        type=str.lower,
        choices=("text", "markdown"),
        default="text",
        help="markdown is for a pull request (default: text)",
    )


def run(args: argparse.Namespace) -> int:
    from .diff import compare
    from .diff_text import as_markdown, as_text
    from .shards import read_one_run

    diff = compare(read_one_run(args.old), read_one_run(args.new))
    print(as_markdown(diff) if args.format == "markdown" else as_text(diff))
    if diff.regressions:
        return ExitStatus.DOES_NOT_CONFORM
    return ExitStatus.CONFORMS if diff.compared else ExitStatus.NOT_CHECKED
