"""Command-line arguments that several commands share."""

import argparse
import math

from .case import LEVELS

DEFAULT_FOLDER = "conformance-report"
DEFAULT_TIMEOUT = 60.0


def add_selection(parser: argparse.ArgumentParser) -> None:
    """`patterns`, `level` and `cases`: the arguments of `catalogue.select`."""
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
    parser.add_argument(
        "--cases",
        action="append",
        default=[],
        metavar="FILE",
        help="add the cases that this file's cases() yields; may be repeated",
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
