"""What results amount to: an exit status and a sentence. Every command and report asks here."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from ..support.errors import ExitStatus
from ..support.limits import DEFAULT_MIN_CHECKED
from ..support.text import counted, cut, one_line
from .coverage import Category, Coverage, coverage
from .records import Results, Run

_WORST_FIRST = (
    ExitStatus.INTERRUPTED,
    ExitStatus.SUITE_FAULT,
    ExitStatus.DOES_NOT_CONFORM,
    ExitStatus.NOT_CHECKED,
    ExitStatus.CONFORMS,
)


class Conclusion(NamedTuple):
    status: ExitStatus
    sentence: str


def conclude(results: Results, backend: str | None = None) -> Conclusion:
    """Of the whole run, or of one backend as if it alone had been named with -b."""
    run = results.get("run", {})
    covered = {name: each for name, each in coverage(results).items() if backend in (None, name)}
    absent = [name for name in covered if not results["backends"][name]["available"]]
    rows = sum((each.rows for each in covered.values()), Counter[Category]())
    named = backend is not None or not run.get("default_backends")
    failures = _listed({"failed": rows[Category.FAILED], "not run": rows[Category.NOT_RUN]})

    if run.get("interrupted"):
        status, text = ExitStatus.INTERRUPTED, "Interrupted: the report is incomplete"
    elif run.get("suite_faults"):
        status, text = ExitStatus.SUITE_FAULT, "There is a fault in the suite itself"
    elif rows[Category.FAILED]:
        status, text = ExitStatus.DOES_NOT_CONFORM, f"Does not conform: {' and '.join(failures)}"
    elif problems := [*failures, *run.get("shard_problems", ())]:
        status, text = ExitStatus.DOES_NOT_CONFORM, f"Incomplete: {'; '.join(problems)}"
    elif not results["complete"] and backend is None:
        status, text = ExitStatus.DOES_NOT_CONFORM, "Incomplete: the run ended early"
    elif gaps := list(_gaps(covered, absent, run, named)):
        status, text = ExitStatus.NOT_CHECKED, f"Not checked: {'; '.join(gaps)}"
    else:
        lead = "No new fault" if run.get("kind") == "fuzz" else "Conforms"
        status, text = ExitStatus.CONFORMS, f"{lead}: {', '.join(_successes(rows))}"
    present = [each for name, each in covered.items() if name not in absent]
    sentence = f"{text}. {_extent(present)}."
    if waived := sorted({name for each in present for name in each.waived}):
        sentence += f" Waived: {', '.join(waived)}."
    return Conclusion(status, one_line(sentence))


def worst(conclusions: Iterable[Conclusion]) -> Conclusion:
    return min(conclusions, key=lambda each: _WORST_FIRST.index(each.status))


def min_checked(run: Run) -> float:
    """The share of its claimed cases that each backend had to check."""
    return run.get("min_checked", 1.0 if run.get("kind") == "model" else DEFAULT_MIN_CHECKED)


def narrowings(run: Run) -> list[str]:
    """All that kept a run from being the whole of its level, in words. Empty if nothing did."""
    words = [f"only {' '.join(run['patterns'])}"] if run.get("patterns") else []
    words += ["--small"] if run.get("small") else []
    words += ["shard {} of {}".format(*run["shard"])] if "shard" in run else []
    words += [*run.get("shard_problems", ()), *run.get("filters", ())]
    return words + ([run["stopped"]] if "stopped" in run else [])


def _gaps(
    covered: Mapping[str, Coverage], absent: list[str], run: Run, named: bool
) -> Iterator[str]:
    """Why a run in which nothing failed has not earned "Conforms"."""
    # A catalogue's run has rows even for a backend that is absent.
    has_rows = any(each.selected for each in covered.values())
    if not has_rows and (run.get("kind") == "catalogue" or not absent):
        yield "there was no case to run"
        return
    if not named and not any(each.checked for name, each in covered.items() if name != "numpy"):
        yield (
            "no backend but numpy checked a case, and numpy only tests the suite. "
            "`conformance backends` says what the others need"
        )
    for name, each in covered.items():
        if run.get("filters") and not each.rows and len(covered) > 1:
            continue  # -k or --lf left this backend out
        if name in absent or not each.claimed:
            if named:
                yield f"{name} is unavailable" if name in absent else f"{name} claims no case here"
            continue
        if not each.checked or each.checked / each.claimed < min_checked(run):
            yield _shortfall(name, each, min_checked(run))
        elif each.whole_not_run and min_checked(run) == 1:
            yield f"the model does not run as a whole on {name} ({cut(each.whole_not_run)})"
        if each.lost:
            waivers = " ".join(f"--waive {lost}" for lost in each.lost)
            yield f"{name} has lost {', '.join(each.lost)} (`{waivers}` accepts that)"


def _shortfall(name: str, each: Coverage, share: float) -> str:
    if each.unit == "node":
        which, reason = "first", next(iter(each.not_checked))
    else:
        which, reason = "most often", each.not_checked.most_common(1)[0][0]
    amount = f"{each.not_checked.total():,} of {counted(each.claimed, each.unit)}"
    limit = f", where --min-checked is {share:g}" if each.checked else ""
    return f"{amount} on {name} ({which}: {cut(reason)}){limit}"


def _successes(rows: Counter[Category]) -> list[str]:
    others = {
        "within known deviations": rows[Category.KNOWN],
        "compiled but not executed": rows[Category.COMPILED],
    }
    return [f"{rows[Category.PASSED]:,} passed", *_listed(others)]


def _extent(covered: list[Coverage]) -> str:
    if not any(each.selected for each in covered):
        return "Nothing was checked"
    unit = covered[0].unit
    checked, claimed = sum(e.checked for e in covered), sum(e.claimed for e in covered)
    text = f"Checked {checked:,} of {counted(claimed, unit)}"
    if (backends := sum(bool(each.selected) for each in covered)) > 1:
        text += f" on {backends} backends"
    if unclaimed := sum(each.unclaimed for each in covered):
        whose = "their" if backends > 1 else "the backend's"
        text += f", with {unclaimed:,} more outside {whose} claims"
    return text


def _listed(counts: Mapping[str, int]) -> list[str]:
    return [f"{count:,} {words}" for words, count in counts.items() if count]
