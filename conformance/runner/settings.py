"""What a run was asked to do."""

import argparse
import shlex
from dataclasses import dataclass
from pathlib import Path

from ..judging import deviations
from ..model.case import Level
from ..results import Row
from ..session.output import check_writable, report_files
from ..support.discovery import DEFAULT_BACKENDS, find_backend
from ..support.errors import UsageError
from ..support.privacy import public_path


@dataclass(frozen=True)
class Settings:
    """The arguments of a run, checked. They are sent to xdist's workers."""

    patterns: list[str]
    level: Level
    case_files: list[str]
    public_case_files: list[str]  # as they may be published
    shard: tuple[int, int] | None
    backends: dict[str, str]  # its name in the results -> what was typed
    named: bool  # with -b
    deviations: list[deviations.Deviation] | None  # beyond the backends' own; None for none at all
    timeout: float
    in_process: bool
    jobs: int | None
    label: str | None
    out: str | None
    draft: str | None
    standalone: bool = False  # `conformance run`, as opposed to someone's own pytest run

    @classmethod
    def from_arguments(cls, args: argparse.Namespace) -> "Settings":
        """Raises UsageError."""
        backends = {find_backend(text).name: text for text in args.backend or DEFAULT_BACKENDS}
        if args.in_process and (len(backends) > 1 or (args.jobs or 1) > 1):
            raise UsageError("--in-process takes one backend, named with -b, and one job")
        entries = [entry for file in args.deviations for entry in deviations.load(file)]
        if args.out == "":
            raise UsageError("--out needs a folder's name")
        if args.out is not None:
            check_writable(Path(args.out), "pytest.html", *report_files())
        if args.draft_deviations is not None:
            draft = Path(args.draft_deviations)
            check_writable(draft.parent, draft.name)
            if draft.exists():
                raise UsageError(f"{draft} exists, and may hold your work: name a new file")
        case_files = list(dict.fromkeys(args.cases))
        return cls(
            patterns=args.patterns,
            level=args.level,
            case_files=case_files,
            public_case_files=[public_path(Path(file)) for file in case_files],
            shard=args.shard,
            backends=backends,
            named=bool(args.backend),
            deviations=None if args.no_deviations else entries,
            timeout=args.timeout,
            in_process=args.in_process,
            jobs=args.jobs,
            label=args.label,
            out=args.out and str(Path(args.out).absolute()),
            draft=args.draft_deviations and str(Path(args.draft_deviations).absolute()),
        )

    def repro_command(self, row: Row) -> str:
        files = [word for file in self.public_case_files for word in ("--cases", file)]
        return shlex.join(["conformance", "repro", row["case"], "-b", row["backend"], *files])
