"""Try random graphs on a backend, and save the smallest form of each new fault.

Exit status: 0 no new fault; 1 a fault; 2 a wrong call; 3 not checked; 130 interrupted.
"""

import argparse
import math
import secrets

from ..run import arguments
from ..support.errors import UsageError

_DEFAULT_SECONDS = 60.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-b", "--backend", action="append", required=True, help="the one backend to fuzz")
    limit = parser.add_mutually_exclusive_group().add_argument
    limit("--seconds", type=arguments.seconds, metavar="S", help=f"default: {_DEFAULT_SECONDS:g}")
    limit("--count", type=arguments.count, metavar="N", help="try this many graphs instead")
    add("--seed", type=_natural, metavar="N", help="default: a new one, which is printed")
    add("--start", type=_natural, default=0, metavar="INDEX", help="the first graph (default: 0)")
    add(
        "--shrink-time",
        type=arguments.seconds,
        default=20,
        metavar="S",
        help="seconds allowed for shrinking one failure (default: %(default)g)",
    )
    arguments.add_report(parser, "conformance-fuzz")
    arguments.add_jobs(parser)
    arguments.add_shard(parser)
    arguments.add_judging(parser)
    arguments.add_coverage(parser)


def run(args: argparse.Namespace) -> int:
    if len(set(args.backend)) > 1:
        raise UsageError("fuzz takes one backend, since its graphs follow what that one claims")
    if args.shard and args.seed is None:
        raise UsageError("--shard needs --seed, so that the shards are parts of one run")
    arguments.limit_threads()
    from ..fuzz.command import Budget, fuzz
    from ..run.options import Options

    options = Options.from_arguments(args, kind="fuzz")
    if args.shard:
        options.recorded["shard"] = list(args.shard)
    budget = Budget(
        seed=secrets.randbelow(10**6) if args.seed is None else args.seed,
        start=args.start,
        count=args.count,
        seconds=math.inf if args.count else args.seconds or _DEFAULT_SECONDS,
        shard=args.shard or (1, 1),
        shrink_seconds=args.shrink_time,
    )
    return fuzz(options, budget)


def _natural(text: str) -> int:
    if not text.isdecimal() or len(text) > 15:  # JSON's readers would round a longer one
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of up to 15 digits")
    return int(text)
