"""Failures grouped by likely cause, so that a broken sqrt is one line and not pages about asinh.

It is a guess, made from a results file alone. A run shrinks each failure's graph while time allows,
and what is left stands for the case here.

Terms

    kind     The check that failed, and the gist of its message. Each kind is grouped by itself.
    habit    A behaviour that many backends have, and that gives exactly the wrong values.
    lone op  The only op of a graph.
    part     An op that backends often build another from, as they build asinh from sqrt.
    trait    What cases of different ops can share: a size, a variant, a feature, a word of code.

A failure goes to the first of these that fits: its habit; a feature that shrinking could not drop;
a message or a trait with which many ops fail; its lone op, or a part that fails likewise; a cause
that the graph contains, if it was not shrunk; the op that most such combinations have in common.
Several causes are then joined if one word of the generated code, or one integer dtype, marks them.

An example. sqrt is wrong for large float32 values. Three of its own cases fail, as do
`sum(sqrt(abs(a)))`, which shrinks to `sqrt(a)`, and two cases of asinh on large values:

    sqrt on float32: wrong values in 4 cases; also 2 cases of asinh, often built from it
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ..graph.dtypes import DTYPES
from ..ops import parts_of
from ..results import FAILURES, Results, Row
from ..support.text import counted
from .grouping import Group, groups_of
from .rows import Evidence

__all__ = ["Cause", "group_failures"]

_NAMED = 4  # ops or dtypes, in a headline


@dataclass(frozen=True)
class Cause:
    """Failures of one backend that one fault probably explains."""

    backend: str
    op: str  # the op at fault; for a fault that many ops share, the op of `lead`
    headline: str  # "sqrt on float32: wrong values in 6 cases, and 2 cases that use it"
    lead: Row  # the plainest case that shows the fault
    others: tuple[Row, ...]
    more_ops: tuple[str, ...] = ()  # that fail in it, but are too many for the headline

    @property
    def rows(self) -> tuple[Row, ...]:
        return self.lead, *self.others


def group_failures(results: Results) -> list[Cause]:
    """Every failing row in exactly one cause: by backend, primitives before what contains them."""
    records, listings = results.get("cases", {}), results.get("listings", {})
    failing = {row["backend"] for row in results["results"] if row["status"] in FAILURES}
    attempted = defaultdict(list)
    for row in sorted((row for row in results["results"] if row["backend"] in failing), key=_by_id):
        if row["status"] in ("pass", "known", "compiled", *FAILURES):
            attempted[row["backend"]].append(Evidence(row, records.get(row["case"]), listings))
    backends = dict.fromkeys([*results["backends"], *sorted(attempted)])
    return [cause for name in backends for cause in _causes(attempted[name])]


def _by_id(row: Row) -> tuple[str, str]:
    """Numbers go by value, so that a model's node 80 comes before its node 181."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), row["case"]), row["case"]


def _causes(attempted: Sequence[Evidence]) -> Iterator[Cause]:
    by_kind = defaultdict(list)
    for each in attempted:
        if each.failed:
            by_kind[each.kind].append(each)
    groups = [group for failures in by_kind.values() for group in groups_of(failures, attempted)]
    fail_alone = {group.op for group in groups if group.own[0].lone_op}

    def order(group: Group) -> tuple[bool, bool, bool, int, str]:
        is_combination = bool(group.op) and not group.own[0].lone_op
        has_failing_part = not parts_of(group.op).isdisjoint(fail_alone)
        size = len(group.own) + len(group.relatives) + len(group.users)
        return bool(group.op), is_combination, has_failing_part, -size, group.op

    return map(_cause, sorted(groups, key=order))


def _cause(group: Group) -> Cause:
    ops = Counter(each.ops[-1] for each in group.own)
    # The most primitive op that fails throughout is the best place to start looking.
    op = group.op or min(ops, key=lambda op: (bool(parts_of(op) & ops.keys()), -ops[op], op))
    own = sorted(group.own, key=lambda each: (each.ops[-1] != op, _plainness(each)))
    more = [] if group.op else sorted(ops)

    cases = counted(len(own), "case")
    if group.title == "nearly every op":
        where = f"{group.title} {_on(own)}"
    elif group.title:
        where = group.title
        if len(more) <= _NAMED:
            cases, more = f"{cases} of {', '.join(more)}", []
    elif group.op:
        where = _one_op(group.op, own)
    elif len(more) <= _NAMED:
        where, more = f"{', '.join(more)} {_on(own)}", []
    else:
        where = f"{op} and {len(more) - 1} other ops {_on(own)}"
    where += f", with {group.trait}" if group.trait else ""

    headline = f"{where}: {own[0].complaint} in {cases}"
    if users := len(group.users):
        headline += f", and {counted(users, 'case')} that {'uses' if users == 1 else 'use'} it"
    if group.relatives:
        names = sorted({each.ops[0] for each in group.relatives})
        which = ", ".join(names) if len(names) <= _NAMED else counted(len(names), "op")
        headline += (
            f"; also {counted(len(group.relatives), 'case')} of {which}, often built from it"
        )
        more = names if len(names) > _NAMED else []
    rest = sorted([*group.relatives, *group.users], key=_plainness)
    lead, *others = (each.row for each in (*own, *rest))
    return Cause(lead["backend"], op, headline, lead, tuple(others), tuple(more))


def _plainness(each: Evidence) -> tuple[bool, int, bool, bool]:
    return each.was_shrunk, len(each.ops), each.dtype != "float32", each.input_class != "ordinary"


def _one_op(op: str, own: Sequence[Evidence]) -> str:
    first = own[0]
    if not first.lone_op:
        if first.was_shrunk and all(each.ops == first.ops for each in own):
            return f"{' then '.join(first.ops)} {_on(own)}"
        return f"{op} {_on(own)}, with other ops"
    targets = first.dtypes - {first.dtype}
    if op == "cast" and targets and len({(each.dtype, each.dtypes) for each in own}) == 1:
        return f"cast from {first.dtype} to {min(targets)}"
    return f"{op} {_on(own)}"


def _on(rows: Iterable[Evidence]) -> str:
    found = {each.dtype for each in rows}
    dtypes = [*(dtype for dtype in DTYPES if dtype in found), *sorted(found.difference(DTYPES))]
    return f"on {', '.join(dtypes)}" if len(dtypes) <= _NAMED else f"on {len(dtypes)} dtypes"
