"""Show which backends are available here, and why the rest are not.

With names, it looks at only those, and exits 3 if one of them is unavailable.
"""

import argparse
import json

from ..results.publishing import published
from ..support.discovery import find_backend, registered
from ..support.errors import ExitStatus


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="BACKEND", help="default: all registered ones")
    parser.add_argument(
        "-b", "--backend", action="append", default=[], help="the same as naming it"
    )
    parser.add_argument("--json", action="store_true", help="print `backends` of results.json")


def run(args: argparse.Namespace) -> int:
    from ..run.backend import OpenBackend
    from ..run.options import Options
    from ..run.terminal import Terminal

    named = [*args.names, *args.backend]
    specs = [find_backend(name) for name in named or registered("conformance.backends")]
    records = {}
    for spec in specs:
        with OpenBackend(spec, Options(named=bool(named), deviations=None)) as backend:
            records[spec.name] = backend.record
    if args.json:
        print(json.dumps(published(records, "backends"), indent=2))
    else:
        Terminal().backends(records, detailed=True)
        if not named:
            forms = [f"{prefix}:NAME" for prefix in registered("conformance.backend_prefixes")]
            print(f"\n-b also takes {', '.join(forms)}, file.py:Name and package.module:Name.")
    missing = named and not all(record["available"] for record in records.values())
    return ExitStatus.NOT_CHECKED if missing else ExitStatus.CONFORMS
