"""The arguments that commands share, checked."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from ..deviations import Deviation, load
from ..graph.profile import PROFILES, Profile
from ..oracle.profiles import find_profile
from ..results import Platform, Run
from ..support.discovery import DEFAULT_BACKENDS, find_backend
from ..support.errors import UsageError
from ..support.limits import DEFAULT_TIMEOUT
from ..support.privacy import public_path
from .report import check_report_folder


@dataclass(frozen=True, kw_only=True)
class Options:
    """Which backends to open, how to run and judge them, and where the report goes."""

    backends: dict[str, str] = field(default_factory=dict)  # its name in results -> what was typed
    named: bool = True  # with -b, as opposed to by default
    # Beyond the backends' own; None for none at all.
    deviations: Sequence[Deviation] | None = ()
    timeout: float = DEFAULT_TIMEOUT
    memory_limit: float | None = None  # in GB
    profile: Profile | None = None  # in the place of each backend's own
    adapter_options: dict[str, str] = field(default_factory=dict)
    in_process: bool = False
    jobs: int | None = None
    label: str | None = None
    platform: Platform | None = None  # if the cases ran on another machine
    out: str | None = None
    recorded: Run = field(default_factory=Run)  # what the results say of these arguments

    @classmethod
    def from_arguments(
        cls,
        args: argparse.Namespace,
        default_backends: Sequence[str] = DEFAULT_BACKENDS,
        kind: str = "catalogue",
    ) -> Self:
        """From `backend`, `arguments.add_judging`, and any other shared argument that is there.

        `kind` is the kind of run, as the results give it. Raises UsageError.
        """
        given: dict[str, Any] = vars(args)
        backends = {find_backend(text).name: text for text in args.backend or default_backends}
        if given.get("in_process") and (len(backends) > 1 or (given.get("jobs") or 1) > 1):
            raise UsageError("--in-process takes one backend, named with -b, and one job")
        if args.option and not args.backend:
            raise UsageError("--option needs -b, to name the backend that takes it")
        entries = [entry for file in args.deviations for entry in load(file)]
        if (out := given.get("out")) == "":
            raise UsageError("--out needs a folder's name")
        if out is not None:
            check_report_folder(Path(out))
        return cls(
            backends=backends,
            named=bool(args.backend),
            deviations=None if args.no_deviations else entries,
            timeout=args.timeout,
            memory_limit=args.memory_limit,
            profile=None if args.profile is None else find_profile(args.profile),
            adapter_options=dict(args.option),
            in_process=given.get("in_process", False),
            jobs=given.get("jobs"),
            label=given.get("label"),
            out=out and str(Path(out).absolute()),
            recorded=_recorded(args, kind),
        )


def _recorded(args: argparse.Namespace, kind: str) -> Run:
    """All that `results.conclude` and `results.repro_command` need of the arguments."""
    run = Run(kind=kind, deviations=not args.no_deviations)
    if not args.backend:
        run["default_backends"] = True
    if "min_checked" in args:
        run["min_checked"] = args.min_checked
    if waived := getattr(args, "waive", ()):
        run["waived"] = sorted({name.strip() for text in waived for name in text.split(",")})
    if args.option:
        run["options"] = dict(args.option)
    if "cases" in args:
        run["case_files"] = [public_path(Path(file)) for file in dict.fromkeys(args.cases)]
    if args.deviations:
        run["deviation_files"] = [public_path(Path(file)) for file in args.deviations]
    if args.timeout != DEFAULT_TIMEOUT:
        run["timeout"] = min(args.timeout, 1e9)  # JSON has no infinity
    if args.memory_limit:
        run["memory_limit"] = args.memory_limit
    if name := args.profile:
        run["profile"] = name if name.lower() in PROFILES else public_path(Path(name))
    return run
