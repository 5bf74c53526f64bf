"""Measure the suite's power: which of tinygrad's rules it fires, and which mutants it kills."""

import argparse
import hashlib
import itertools
import multiprocessing
import os
import sys
import tomllib
from collections import Counter, defaultdict
from pathlib import Path

from mutated import FILES, parsed
from sites import PARTS
from survey import ADAPTERS, survey

from conformance.graph.exceptions import Unavailable
from conformance.results import FAILURES
from conformance.run.catalogue import op_of
from conformance.run.checker import Checker
from conformance.run.reference import Reference
from conformance.support.discovery import find_backend
from conformance.worker import BackendError, Worker

_VERDICTS = tomllib.loads(Path(__file__).with_name("verdicts.toml").read_text("utf-8"))
UNREACHABLE, HARMLESS = (
    {name for group in _VERDICTS[kind] for name in group["names"]}
    for kind in ("unreachable", "harmless")
)
_CLANG_SECONDS, _VALUE_SECONDS = 0.05, 2e-7
_NEAR = 10  # lines
# Some mutants never stop rewriting. A graph gets this long, and as long again for each second that
# it took in the survey.
_TIMEOUT = 10

reaches = {}  # of each survey. The pool's processes inherit it.


def graphs_to_try(name, graphs, seconds):
    """Those on which the change makes a difference, as many as took this long in the survey.

    Three orders take turns. They begin with the graphs that do the most unusual things near the
    change, with the cheapest of each family and dtype, and with the most nodes for their cost.
    """
    reaching = [reach for reach in graphs if reach.cases and name in reach.differed]
    if not reaching and any(name in reach.differed for reach in graphs):
        # It ran once, in the probe, and what it made then may serve any graph.
        reaching = [reach for reach in graphs if reach.cases]
    by_op = _in_turns(sorted(reaching, key=_cost), lambda reach: op_of(reach.cases[0]))
    varied = _in_turns(by_op, lambda reach: tuple(reach.cases[0].id.split("/")[::2]))
    dense = sorted(reaching, key=lambda reach: _cost(reach) / len(reach.cases[0].graph.nodes))
    orders = zip(_unusual_first(name, reaching), varied, dense, strict=True)
    for reach in dict.fromkeys(itertools.chain.from_iterable(orders)):
        if _cost(reach) < seconds:
            seconds -= _cost(reach)
            yield reach


def _unusual_first(name, graphs):
    file, line, _ = name.split(":")
    near = tuple(f"{file}:{int(line) + step}:" for step in range(-_NEAR, _NEAR + 1))
    sites = {reach: [site for site in reach.differed if site.startswith(near)] for reach in graphs}
    counts = Counter(itertools.chain.from_iterable(sites.values()))
    return sorted(graphs, key=lambda reach: -sum(1 / counts[site] for site in sites[reach]))


def _cost(reach):
    judged = sum(node.size for case in reach.cases for node in case.graph.nodes)
    return reach.seconds + _CLANG_SECONDS + judged * _VALUE_SECONDS


def _in_turns(items, group):
    seen = defaultdict(itertools.count)
    return [
        item for _, _, item in sorted((next(seen[group(x)]), i, x) for i, x in enumerate(items))
    ]


def killer(task):
    """The mutant's name, the survey whose case failed on it, and what that case said."""
    name, seconds = task
    if name in HARMLESS:
        seconds = min(seconds, 2)  # enough to show a label that is plainly wrong
    os.environ["MUTANT"] = name
    tries = [
        (source, case, _TIMEOUT * (1 + reach.seconds))
        for source, graphs in reaches.items()
        for reach in graphs_to_try(name, graphs, seconds)
        for case in reach.cases
    ]
    with Worker(find_backend(f"{ADAPTERS}:Mutant"), _TIMEOUT) as worker:
        try:
            checker = Checker(worker) if tries else None
        except (BackendError, Unavailable) as error:
            return name, "standard", f"error in the probe: {error}"
        for source, case, timeout in tries:
            worker.timeout = timeout
            row = checker.check(Reference(case)).row
            if row["status"] in FAILURES:
                return name, source, f"{row['status']} in {case.id}"
    reaching = sum(name in reach.differed for graphs in reaches.values() for reach in graphs)
    return name, None, f"{len({case.graph for _, case, _ in tries})} of {reaching} graphs tried"


def report_rules():
    standard, fuzzed = (set().union(*(r.fired for r in graphs)) for graphs in reaches.values())
    offered = set().union(*(reach.offered for graphs in reaches.values() for reach in graphs))
    reachable = (offered - UNREACHABLE) | standard | fuzzed
    print("Rules that a CPU could fire, and the standard level does not:")
    for rule in sorted(reachable - standard):
        print(f"  {rule}{' (fuzzing does)' * (rule in fuzzed)}")
    print(f"Of {len(offered)} rules, a CPU can reach {len(reachable)}.")
    _shares(len(standard), len(standard | fuzzed), len(reachable), "fires")


def _shares(alone, together, total, verb):
    print(
        f"The standard level {verb} {alone} ({alone / total:.0%}), "
        f"and with a minute's fuzzing {together} ({together / total:.0%}).\n"
    )


def drawn(names, count, seed):
    """By a digest of the name, so that a new case which reaches more sites changes few of them."""
    digests = {name: hashlib.sha256(f"{seed} {name}".encode()).digest() for name in names}
    return sorted(names, key=digests.get)[:count]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="MUTANT", help="default: a seeded sample")
    parser.add_argument("--count", type=int, default=150, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=1, help="default: %(default)s")
    parser.add_argument(
        "--parts", nargs="+", choices=PARTS, default=PARTS, help="to draw from (default: all)"
    )
    parser.add_argument(
        "--seconds",
        type=float,
        default=30,
        help="a mutant's time for the graphs of each survey (default: %(default)s)",
    )
    parser.add_argument(
        "--survey",
        type=Path,
        default=Path("conformance-mutants"),
        help="the folder that keeps what each graph reaches; delete it when tinygrad changes",
    )
    args = parser.parse_args()
    sites = {site.name: site for file in FILES for site in parsed(file)[1]}
    if unknown := set(args.names) - sites.keys():
        parser.error(f"no such mutant: {', '.join(sorted(unknown))}")
    reaches.update({name: survey(name, args.survey) for name in ("standard", "fuzz")})
    report_rules()

    met = set().union(*(r.differed | r.evaluated for graphs in reaches.values() for r in graphs))
    print(f"Of {len(sites):,} sites, {len(met):,} are in code that these runs execute.")
    met = {name for name in met if FILES[name.partition(":")[0]] in args.parts}
    names, outcomes = args.names or drawn(met, args.count, args.seed), Counter()
    with multiprocessing.get_context("fork").Pool() as pool:
        for name, source, said in pool.imap(killer, [(name, args.seconds) for name in names]):
            outcome = source or ("harmless" if name in HARMLESS else "SURVIVED")
            outcomes[outcome] += 1
            print(f"{outcome:<9}{name}  {sites[name]}  [{said}]", flush=True)
    harmful = len(names) - outcomes["harmless"]
    print(f"\nOf {len(names)} mutants, {harmful} can change a result.")
    _shares(outcomes["standard"], outcomes["standard"] + outcomes["fuzz"], harmful or 1, "kills")


if __name__ == "__main__":
    sys.exit(main())
