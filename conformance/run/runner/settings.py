"""What a run was asked to do."""

import argparse
from dataclasses import dataclass
from pathlib import Path

from ...graph.case import Level
from ...support.errors import UsageError
from ...support.folders import check_writable
from .. import catalogue
from ..bundles import adopt_bundles
from ..options import Options


@dataclass(frozen=True)
class Settings:
    """The arguments of a run, checked. They are pickled for xdist's workers."""

    options: Options
    patterns: list[str]
    level: Level
    case_files: list[str]
    small: bool
    shard: tuple[int, int] | None
    draft: str | None
    list_failures: bool
    resume: bool
    finished: frozenset[str] = frozenset()  # the ids of the cases that a resumed run already has
    standalone: bool = False  # one of our commands, as opposed to someone's own pytest run

    @classmethod
    def from_arguments(cls, args: argparse.Namespace) -> "Settings":
        """Raises UsageError."""
        options = adopt_bundles(args, Options.from_arguments(args))
        if args.draft_deviations is not None:
            draft = Path(args.draft_deviations)
            check_writable(draft.parent, draft.name)
            if draft.exists():
                raise UsageError(f"{draft} exists, and may hold your work: name a new file")
        if args.resume and not options.out:
            raise UsageError("--resume needs the --out of the run to go on with")
        options.recorded.update({"level": args.level, "patterns": args.patterns})
        if args.small:
            options.recorded["small"] = True
        if args.shard:
            options.recorded["shard"] = list(args.shard)
        return cls(
            options=options,
            patterns=args.patterns,
            level=args.level,
            case_files=list(dict.fromkeys(args.cases)),
            small=args.small,
            shard=args.shard,
            draft=args.draft_deviations and str(Path(args.draft_deviations).absolute()),
            list_failures=args.list_failures,
            resume=args.resume,
        )

    def load_selection(self) -> catalogue.Selection:
        """The cases of the run. Raises UsageError."""
        selection = catalogue.select(self.patterns, self.level, self.case_files, self.small)
        if self.shard:
            selection = selection.shard(*self.shard)
        catalogue.check_inputs(self.case_files, selection)
        return selection
