"""Command-line arguments that several commands share."""

import argparse
import math
from typing import NoReturn

from .errors import UsageError

DEFAULT_FOLDER = "conformance-report"
DEFAULT_TIMEOUT = 60.0


class Parser(argparse.ArgumentParser):
    """Reports a wrong call as any other is reported: in one line."""

    def error(self, message: str) -> NoReturn:
        if message.startswith("unrecognized") and self.get_default("passed_on") is not None:
            message += " (other options for pytest go after --)"
        raise UsageError(f"{message}. `{self.prog} --help` lists the arguments.")


def add_selection(parser: argparse.ArgumentParser) -> None:
    """`patterns`, `level` and `cases`: the arguments of `catalogue.select`."""
    from .case import LEVELS  # which needs NumPy, and `conformance --help` does not

    parser.add_argument(
        "patterns",
        nargs="*",
        metavar="PATTERN",
        help="a glob over case ids, or a prefix such as unary/exp (default: every case)",
    )
    parser.add_argument(
        "--level",
        type=str.lower,
        choices=LEVELS,
        default="standard",
        help="each level includes those before it (default: standard)",
    )
    add_case_files(parser)


def add_case_files(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cases",
        action="append",
        default=[],
        metavar="FILE",
        help="add the cases that this file's cases() yields; may be repeated",
    )


def add_checking(parser: argparse.ArgumentParser) -> None:
    """`timeout`, `deviations`, `no_deviations` and `in_process`."""
    add = parser.add_argument
    add(
        "--timeout",
        type=seconds,
        default=DEFAULT_TIMEOUT,
        metavar="S",
        help="seconds allowed for one compile or one call (default: %(default)g)",
    )
    add(
        "--deviations",
        action="append",
        default=[],
        metavar="FILE",
        help="apply these deviations as well as the backend's own; may be repeated",
    )
    add("--no-deviations", action="store_true", help="apply none, so that known faults fail")
    add(
        "--in-process",
        action="store_true",
        help="run one backend in this process, for pdb and gdb; a crash then ends the command",
    )


def seconds(text: str) -> float:
    """An argument's type: a positive time."""
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not value > 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number of seconds")
    return value


def count(text: str) -> int:
    """An argument's type: a whole number from 1."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)
