"""Build one static site from many runs.

The site has a front page of platforms by backends, a report for each run, a matrix across
platforms, each platform's history, badges and a Markdown table. Shards of a run are merged.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from conformance.support.errors import ExitStatus, UsageError

from .text import one_line, plural

_MARKER = ".conformance-site"  # says that the folders and files below are ours to replace
_FOLDERS = ("platforms", "badges")
_FILES = ("index.html", "matrix.html", "compatibility.md")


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


def run(args: argparse.Namespace) -> int:
    from . import shards
    from .reading import read_all
    from .site import write_site

    out: Path = args.out
    _check_destination(out)
    if pipe := next(filter(_is_pipe, args.results), None):
        raise UsageError(f"{pipe} is a pipe, and a site reads each file twice; save it first")
    sources = {
        file.resolve(): shards.describe(file, results)
        for path in args.results
        for file, results in read_all(path, skip=out)
    }
    runs = shards.group(sources.values())
    try:
        out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".building-", dir=out) as scratch:
            platforms = write_site(runs, Path(scratch, "new"))
            _replace(out, Path(scratch))
    except OSError as error:
        raise UsageError(f"cannot write to {out}: {error.strerror}") from None

    for platform in platforms:
        label = one_line(platform.label)
        print(f"{label}: {plural(len(platform.runs), 'run')}; {platform.headline.title}")
        for each in platform.runs:
            for problem in each.results["run"].get("shard_problems", []):
                print(f"conformance: {label}, {each.name}: {one_line(problem)}", file=sys.stderr)
    print(f"Site: {out / 'index.html'}")
    return ExitStatus.CONFORMS


def _is_pipe(path: Path) -> bool:
    return os.path.exists(path) and path.is_fifo()  # noqa: PTH110  (Path.exists can raise)


def _check_destination(out: Path) -> None:
    existing = next(path for path in (out, *out.absolute().parents) if os.path.lexists(path))
    if not existing.is_dir():
        raise UsageError(f"cannot write to {out}: {existing} is not a folder")
    if not os.access(existing, os.W_OK):
        raise UsageError(f"cannot write to {out}: no permission to write in {existing}")
    for name in (*_FOLDERS, *_FILES):
        if os.path.lexists(out / name) and not (out / _MARKER).exists():
            raise UsageError(
                f"{out / name} is not from an earlier site, and would be replaced; "
                "choose another --out"
            )


def _replace(out: Path, scratch: Path) -> None:
    """Move the finished site into place. Files that are not ours, such as CNAME, stay."""
    for name in (_MARKER, ".nojekyll"):
        (out / name).touch()
    for name in _FOLDERS:
        if os.path.lexists(out / name):
            (out / name).rename(scratch / name)
        if (scratch / "new" / name).exists():
            (scratch / "new" / name).rename(out / name)
    for name in _FILES:
        (scratch / "new" / name).replace(out / name)
