"""Build one static site from many runs, or add runs to a site.

The site has a front page of platforms by backends, a report for each run, a matrix across
platforms, each platform's history, badges and a Markdown table. Shards of a run are merged.
The runs that the site holds already stay in it.
"""

import argparse
import os
import sys
from pathlib import Path

from conformance.support.errors import ExitStatus, UsageError
from conformance.support.text import counted

from .text import short_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "results",
        metavar="RESULTS",
        type=Path,
        nargs="+",
        help="results files, or folders to search for them",
    )
    parser.add_argument(
        "--out",
        metavar="DIR",
        type=Path,
        default=Path("site"),
        help="where to write the site (default: site)",
    )
    parser.add_argument(
        "--keep",
        metavar="N",
        type=int,
        help="keep only each platform's newest N runs of the catalogue, of each model and of "
        "fuzzing (default: all)",
    )
    parser.add_argument("--fresh", action="store_true", help="drop the runs that DIR holds already")


def run(args: argparse.Namespace) -> int:
    from . import shards
    from .reading import read_all, read_stored
    from .site import write_site
    from .site_folder import SiteFolder

    if args.keep is not None and args.keep < 1:
        raise UsageError(f"--keep is a number from 1, not {args.keep}")
    folder = SiteFolder(args.out)
    if pipe := next(filter(_is_pipe, args.results), None):
        raise UsageError(f"{pipe} is a pipe, and a site reads each file twice; save it first")
    stored = [shards.describe(file, read_stored(file)) for file in folder.results_files()]
    sources = {} if args.fresh else {source.path.resolve(): source for source in stored}
    for path in args.results:
        for file, results in read_all(path, skip=args.out):
            sources[file.resolve()] = shards.describe(file, results)
    runs = shards.newest(shards.group(sources.values()), args.keep)
    slugs = {each.label: each.path.relative_to(args.out).parts[1] for each in stored}
    with folder.rebuilding() as build:
        platforms = write_site(runs, build, slugs)

    for platform in platforms:
        label = short_line(platform.label)
        headlines = (
            f"{platform.title(each)}: " * (each is not platform.catalogue) + each.headline.title
            for each in platform.series
        )
        verdicts = short_line("; ".join(headlines), 1000)
        print(f"{label}: {counted(len(platform.runs), 'run')}; {verdicts}")
        for each in platform.runs:
            for problem in each.header["run"].get("shard_problems", []):
                print(f"conformance: {label}, {each.name}: {short_line(problem)}", file=sys.stderr)
    print(f"Site: {args.out / 'index.html'}")
    return ExitStatus.CONFORMS


def _is_pipe(path: Path) -> bool:
    return os.path.exists(path) and path.is_fifo()  # noqa: PTH110  (Path.exists can raise)
