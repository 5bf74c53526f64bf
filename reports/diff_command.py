"""Compare two runs case by case, and exit 1 on a regression.

A regression is a pass that became anything else, a new failure, an error that more than doubled
and is above 1 ULP, many more wrong values, fewer values compared, a looser profile, or a backend
or check that is gone. A case that was not run, or that has changed, is not compared. Exit 3 means
inconclusive: nothing was compared, a failure has no earlier result, or the new run is incomplete
or checked too little.
"""

import argparse
from collections.abc import Collection
from pathlib import Path

from conformance.support.errors import ExitStatus, UsageError

from .text import short_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    where = "a results file, or a folder that holds one run or its shards"
    parser.add_argument("old", metavar="OLD", type=Path, help=where)
    parser.add_argument("new", metavar="NEW", type=Path, help="the same, for the later run")
    parser.add_argument(
        "--pair",
        metavar=("OLD_BACKEND", "NEW_BACKEND"),
        nargs=2,
        action="append",
        default=[],
        help="compare two backends of different names; may be repeated",
    )
    parser.add_argument(
        "--format",
        type=str.lower,
        choices=("text", "markdown"),
        default="text",
        help="markdown is for a pull request (default: text)",
    )


def run(args: argparse.Namespace) -> int:
    from conformance.support.heap import collector_paused

    from .diff import compare_runs
    from .diff_text import as_markdown, as_text
    from .outcomes import reduce_run
    from .shards import read_one_run

    with collector_paused():
        # Each run is reduced before the next is read, so only one is ever whole in memory.
        old, new = (reduce_run(read_one_run(path)) for path in (args.old, args.new))
        for old_name, new_name in args.pair:
            _check_backend(old_name, old.outcomes, args.old)
            _check_backend(new_name, new.outcomes, args.new)
        diff = compare_runs(old, new, list(dict.fromkeys(map(tuple, args.pair))))
    if not args.pair and old.outcomes.keys() - new.outcomes and new.outcomes.keys() - old.outcomes:
        diff.caveats.append("To compare backends of different names, give --pair and both names.")
    if new.conclusion.status != ExitStatus.CONFORMS:
        diff.caveats.append(f"The new run's own verdict is: {new.conclusion.sentence}")
    print(as_markdown(diff) if args.format == "markdown" else as_text(diff))
    return diff.status


def _check_backend(name: str, backends: Collection[str], path: Path) -> None:
    if name not in backends:
        known = short_line(", ".join(backends)) or "none"
        raise UsageError(f"--pair: {path} has no backend {short_line(name)}; it has {known}")
