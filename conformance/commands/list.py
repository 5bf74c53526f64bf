"""Print case ids, one a line."""

import argparse

from ..run.arguments import add_selection
from ..support.errors import ExitStatus


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_selection(parser)


def run(args: argparse.Namespace) -> int:
    from ..run.catalogue import select

    for case in select(args.patterns, args.level, args.cases, args.small).cases:
        print(case.id)
    return ExitStatus.CONFORMS
