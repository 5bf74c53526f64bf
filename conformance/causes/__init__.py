"""Failures grouped by likely cause, so that a broken sqrt is one line and not pages about asinh."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ..graph.dtypes import DTYPES
from ..numerics.display import counted
from ..ops import parts_of
from ..results import FAILURES, Results, Row
from .blame import blame
from .evidence import Trial
from .spread import Spread, find_spread

__all__ = ["Cause", "group_failures"]

_OPS_NAMED = 4  # in a headline


@dataclass(frozen=True)
class Cause:
    """Failures of one backend that one fault probably explains."""

    backend: str
    op: str  # the op at fault; for a fault that many ops share, the op of `lead`
    dtypes: tuple[str, ...]
    headline: str  # "sqrt on float32: wrong values in 6 cases, and 2 cases that use it"
    lead: Row  # the plainest case that shows the fault
    others: tuple[Row, ...]
    more_ops: tuple[str, ...] = ()  # that fail in it, but are too many for the headline

    @property
    def rows(self) -> tuple[Row, ...]:
        return self.lead, *self.others


def group_failures(results: Results) -> list[Cause]:
    """Every failing row in exactly one cause: by backend, primitives before what contains them."""
    records = results.get("cases", {})
    failing = {row["backend"] for row in results["results"] if row["status"] in FAILURES}
    trials = defaultdict(list)
    for row in sorted(results["results"], key=_by_id):
        if row["backend"] in failing and row["status"] in ("pass", "known", "compiled", *FAILURES):
            trials[row["backend"]].append(Trial(row, records.get(row["case"])))
    backends = dict.fromkeys([*results["backends"], *sorted(trials)])
    return [cause for name in backends for cause in _causes(trials[name])]


def _by_id(row: Row) -> tuple[str, str]:
    """Numbers go by value, so that a model's node 80 comes before its node 181."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), row["case"]), row["case"]


def _causes(trials: Sequence[Trial]) -> Iterator[Cause]:
    by_check = defaultdict(list)
    for trial in trials:
        if trial.failed:
            by_check[trial.check].append(trial)

    spreads = []
    groups: defaultdict[tuple[str, str], list[Trial]] = defaultdict(list)
    for check, failures in by_check.items():
        blamed = blame(failures, trials)
        while spread := find_spread(blamed, trials):
            spreads.append(spread)
            for trial in spread.failures:
                del blamed[trial]
        for trial, op in blamed.items():
            groups[op, check].append(trial)

    for spread in sorted(spreads, key=lambda spread: -len(spread.failures)):
        yield _spread_cause(spread, trials)

    failing_alone = {op for (op, _), group in groups.items() if any(t.subject for t in group)}

    def order(key: tuple[str, str]) -> tuple[bool, bool, int, str]:
        op, group = key[0], groups[key]
        in_chains_only = not any(trial.subject for trial in group)
        return in_chains_only, not parts_of(op).isdisjoint(failing_alone), -len(group), op

    for op, check in sorted(groups, key=order):
        yield _op_cause(op, groups[op, check])


def _plainness(trial: Trial) -> tuple[bool, int, int, bool, bool]:
    depth = len(parts_of(trial.subject or ""))
    return (
        not trial.subject,
        len(trial.ops),
        depth,
        trial.dtype != "float32",
        trial.variant != "ordinary",
    )


def _op_cause(op: str, failures: Sequence[Trial]) -> Cause:
    ordered = sorted(failures, key=lambda trial: (trial.subject != op, _plainness(trial)))
    own = [trial for trial in ordered if trial.subject == op]
    users = sum(op in trial.ops for trial in ordered) - len(own)
    relatives = [trial for trial in ordered if op not in trial.ops]
    where = f"{op} {_on(own or ordered)}"
    one_pair = len({(trial.dtype, trial.named_op) for trial in own}) == 1
    if op == "cast" and one_pair and own[0].named_op.startswith("to_"):
        where = f"cast from {own[0].dtype} {own[0].named_op.replace('_', ' ')}"
    if own:
        headline = f"{where}: {_complaint(own)} in {counted(len(own), 'case')}"
        if users:
            headline += f", and {counted(users, 'case')} that {'uses' if users == 1 else 'use'} it"
    else:
        headline = f"{where}, with other ops: {_complaint(ordered)} in {counted(users, 'case')}"
    names = _ops_under_test(relatives)
    if relatives:
        which = ", ".join(names) if len(names) <= _OPS_NAMED else counted(len(names), "op")
        headline += f"; also {counted(len(relatives), 'case')} of {which}, often built from it"
    return _cause(op, own or ordered, headline, ordered, names * (len(names) > _OPS_NAMED))


def _ops_under_test(trials: Iterable[Trial]) -> list[str]:
    return sorted({trial.proven or trial.subject or trial.named_op for trial in trials})


def _spread_cause(spread: Spread, trials: Sequence[Trial]) -> Cause:
    ordered = sorted(spread.failures, key=_plainness)
    simple = [trial for trial in ordered if trial.subject]
    counts = Counter(str(trial.subject) for trial in simple)
    # The most primitive op that fails throughout is the best place to start looking.
    op = min(counts, key=lambda op: (bool(parts_of(op) & counts.keys()), -counts[op], op))
    ordered.sort(key=lambda trial: trial.subject != op)

    dtypes = {trial.dtype for trial in simple}
    tried = {t.subject for t in trials if t.dtype in dtypes and spread.trait in {"", *t.traits}}
    most = len(counts) >= 0.75 * len(tried - {None})
    others = [name for name in sorted(counts) if name != op]
    where = "nearly every op" if most else f"{op} and {len(others)} other ops"
    where += f" {_on(simple)}" + (f", with {spread.trait}" if spread.trait else "")
    headline = f"{where}: {_complaint(ordered)} in {counted(len(ordered), 'case')}"
    return _cause(op, simple, headline, ordered, [op] * most + others)


def _cause(
    op: str, own: Sequence[Trial], headline: str, ordered: Sequence[Trial], more: Sequence[str]
) -> Cause:
    lead, *others = (trial.row for trial in ordered)
    return Cause(lead["backend"], op, _dtypes(own), headline, lead, tuple(others), tuple(more))


def _dtypes(trials: Iterable[Trial]) -> tuple[str, ...]:
    found = {trial.dtype for trial in trials}
    return (*(dtype for dtype in DTYPES if dtype in found), *sorted(found.difference(DTYPES)))


def _on(trials: Iterable[Trial]) -> str:
    dtypes = _dtypes(trials)
    return f"on {', '.join(dtypes)}" if len(dtypes) <= 4 else f"on {len(dtypes)} dtypes"


def _complaint(trials: Sequence[Trial]) -> str:
    check, message = trials[0].check, trials[0].message
    if check == "value":
        return "wrong values"
    return f"{check} ({message[:80]}{'...' * (len(message) > 80)})" if message else check
