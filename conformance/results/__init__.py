"""results.json, format 1: its records, and what the terminal and every report derive from them."""

import shlex
from collections import Counter

from .conclusion import Conclusion, conclude, min_checked, narrowings
from .coverage import Category, Coverage, category, coverage, why_not_checked
from .publishing import to_json
from .records import (
    FORMAT,
    Arithmetic,
    BackendRecord,
    Benchmark,
    CaseRecord,
    CurvePoint,
    DeviationRecord,
    ErrorMap,
    FindingRecord,
    ModelNode,
    ModelRecord,
    ModelVerdict,
    Platform,
    Results,
    Row,
    Run,
    Sample,
    Smallest,
    Sweep,
)
from .status import FAILURES, STATUSES, UNCHECKED, Status, in_order, shown_status

__all__ = [
    "FAILURES",
    "FORMAT",
    "STATUSES",
    "UNCHECKED",
    "Arithmetic",
    "BackendRecord",
    "Benchmark",
    "CaseRecord",
    "Category",
    "Conclusion",
    "Coverage",
    "CurvePoint",
    "DeviationRecord",
    "ErrorMap",
    "FindingRecord",
    "ModelNode",
    "ModelRecord",
    "ModelVerdict",
    "Platform",
    "Results",
    "Row",
    "Run",
    "Sample",
    "Smallest",
    "Status",
    "Sweep",
    "case_changed",
    "category",
    "conclude",
    "count_statuses",
    "coverage",
    "in_order",
    "min_checked",
    "narrowings",
    "repro_command",
    "repro_options",
    "shown_status",
    "to_json",
    "why_not_checked",
]


def count_statuses(results: Results) -> dict[str, Counter[str]]:
    """For each backend, how many rows have each `shown_status`, in the usual order."""
    counts: dict[str, Counter[str]] = {name: Counter() for name in results["backends"]}
    for row in results["results"]:
        counts[row["backend"]][shown_status(row)] += 1
    return {name: Counter({s: count[s] for s in in_order(count)}) for name, count in counts.items()}


def case_changed(old: CaseRecord | None, new: CaseRecord | None) -> bool:
    """Whether two runs are known to have had different cases under one id."""
    parts = [record.get("digest", "").split("-") if record else [] for record in (old, new)]
    # The inputs' part is absent where no backend executed the case.
    return any(a and b and a != b for a, b in zip(*parts, strict=False))


def repro_command(row: Row, run: Run) -> str:
    """The command that repeats a row of this run, in the folder where the run began."""
    earlier = [word for case in row.get("after", ()) for word in ("--after", case)]
    words = ["conformance", "repro", row["case"], "-b", row["backend"]]
    return shlex.join([*words, *repro_options(run), *earlier])


def repro_options(run: Run) -> list[str]:
    """The words that every `repro_command` of a run has after the backend's name."""
    words = [word for file in run.get("case_files", ()) for word in ("--cases", file)]
    words += [word for file in run.get("deviation_files", ()) for word in ("--deviations", file)]
    if not run.get("deviations", True):
        words.append("--no-deviations")
    if "profile" in run:
        words += ["--profile", run["profile"]]
    for name, value in run.get("options", {}).items():
        words += ["--option", f"{name}={value}"]
    if "timeout" in run:
        words += ["--timeout", f"{run['timeout']:g}"]
    if "memory_limit" in run:
        words += ["--memory-limit", f"{run['memory_limit']:g}"]
    return words
