"""Command-line arguments that several commands share."""

import argparse
import math
import os
import re
from typing import NoReturn

from ..graph.case import LEVELS
from ..support.discovery import DEFAULT_BACKENDS
from ..support.errors import UsageError
from ..support.limits import DEFAULT_MEMORY_GB, DEFAULT_MIN_CHECKED, DEFAULT_TIMEOUT

DEFAULT_FOLDER = "conformance-report"


class Parser(argparse.ArgumentParser):
    """Reports a wrong call as any other is reported: in one line."""

    def error(self, message: str) -> NoReturn:
        if message.startswith("unrecognized") and self.get_default("passed_on") is not None:
            message += " (other options for pytest go after --)"
        raise UsageError(f"{message}. `{self.prog} --help` lists the arguments.")


def add_run(parser: argparse.ArgumentParser) -> None:
    """What `conformance run` and the pytest plugin both take."""
    add_selection(parser)
    add = parser.add_argument
    add(
        "-b",
        "--backend",
        action="append",
        default=[],
        help="a name, tinygrad:DEV, array-api:MODULE, file.py:Name or package.module:Name; "
        f"may be repeated (default: {', '.join(DEFAULT_BACKENDS)})",
    )
    add_report(parser, DEFAULT_FOLDER)
    add_jobs(parser)
    add_shard(parser)
    add_checking(parser)
    add_coverage(parser)
    add(
        "--draft-deviations",
        type=path,
        metavar="FILE",
        help="write entries for the failures to a new file",
    )
    add("--resume", action="store_true", help="keep the rows that an unfinished run left in DIR")
    add("--list-failures", action="store_true", help="print a line for each failure, ungrouped")


def add_jobs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-j", "--jobs", type=count, metavar="N", help="cores to use (default: all)")


def add_shard(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--shard", type=_shard, metavar="I/N", help="part I of N, counted from 1")


def add_report(parser: argparse.ArgumentParser, folder: str) -> None:
    """`out` and `label`."""
    add = parser.add_argument
    add("--out", type=path, default=folder, metavar="DIR", help=f"default: {folder}")
    add("--label", help="the platform's name in reports (default: its system, CPU and GPU)")


def add_coverage(parser: argparse.ArgumentParser, share: float = DEFAULT_MIN_CHECKED) -> None:
    """`min_checked` and `waive`: how much must be checked for a backend to conform."""
    parser.add_argument(
        "--min-checked",
        type=_share,
        default=share,
        metavar="SHARE",
        help="exit 3 if a backend checks less of what it claims (default: %(default)g)",
    )
    parser.add_argument(
        "--waive",
        action="append",
        default=[],
        metavar="NAME",
        help="accept that a backend has lost this check or feature; may be repeated",
    )


def add_selection(parser: argparse.ArgumentParser) -> None:
    """`patterns`, `level`, `cases` and `small`: the arguments of `catalogue.select`."""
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
    parser.add_argument(
        "--small",
        action="store_true",
        help="for a slow device: one small case for each op and dtype that is selected",
    )


def add_case_files(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cases",
        type=path,
        action="append",
        default=[],
        metavar="FILE",
        help="add the cases that this file's cases() yields; may be repeated",
    )


def add_checking(parser: argparse.ArgumentParser) -> None:
    """`in_process`, and the arguments of `add_judging`."""
    add_judging(parser)
    parser.add_argument(
        "--in-process",
        action="store_true",
        help="run one backend in this process, for pdb and gdb; a crash then ends the command",
    )


def add_judging(parser: argparse.ArgumentParser) -> None:
    """`timeout`, `memory_limit`, `profile`, `option`, `deviations` and `no_deviations`."""
    add = parser.add_argument
    add(
        "--timeout",
        type=seconds,
        default=DEFAULT_TIMEOUT,
        metavar="S",
        help="seconds allowed for one compile or one call (default: %(default)g)",
    )
    add(
        "--memory-limit",
        type=_gigabytes,
        metavar="GB",
        help=f"a backend's process is killed above this (default: {DEFAULT_MEMORY_GB}, "
        "or half of the machine's memory)",
    )
    add(
        "--profile",
        type=path,
        metavar="NAME_OR_FILE",
        help="hold the backends to this profile in the place of their own: a bundled one, "
        "such as strict or relaxed, or a file",
    )
    add(
        "--option",
        type=_option,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="an option for the library or provider of the backends named with -b; may be repeated",
    )
    add(
        "--deviations",
        type=path,
        action="append",
        default=[],
        metavar="FILE",
        help="apply these deviations as well as the backend's own; may be repeated",
    )
    add("--no-deviations", action="store_true", help="apply none, so that known faults fail")


def limit_threads() -> None:
    """For a command that shares the cores out by process. Call it before NumPy is imported."""
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(name, "1")


def cores() -> int:
    """How many this process may use: the default for -j."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def path(text: str) -> str:
    """An argument's type. Printed commands quote `~`, and not every shell expands it anyway."""
    return os.path.expanduser(text)  # noqa: PTH111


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


def _share(text: str) -> float:
    match = re.fullmatch(r"(\d{0,9}\.?\d{1,9}) ?(%?)", text.strip())
    value = float(match[1]) / (100 if match[2] else 1) if match else math.nan
    if not 0 <= value <= 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a share from 0 to 1, as in 0.9 or 90%")
    return value


def _option(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name.strip() or not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name.strip(), value.strip()


def _gigabytes(text: str) -> float:
    match = re.fullmatch(r"(\d{0,9}\.?\d{1,9}) ?(G|GB|GiB)?", text, re.IGNORECASE)
    if not match or not float(match[1]):
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number of gigabytes")
    return float(match[1])


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError(f"{text!r} is not I/N with I from 1 to N, as in 2/4")
    return int(match[1]), int(match[2])
