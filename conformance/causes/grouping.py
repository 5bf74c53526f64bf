"""The steps of the grouping. Each takes some failures of one kind out of those that are left."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from ..graph.dtypes import INTEGERS
from ..ops import parts_of
from .rows import Evidence

K = TypeVar("K", bound=Hashable)

# How many ops must fail independently before a common cause is likelier than a fault in each.
_OPS_WITH_ONE_MESSAGE = 4
_OPS_WITH_WRONG_VALUES = 8
_OPS_WITH_ONE_WORD = 3
_GROUPS_WITH_ONE_DTYPE = 3
GRADIENTS = "gradients"  # each op has a derivative of its own, so this feature is no one cause


@dataclass(eq=False)
class Group:
    """Failures that one fault probably explains."""

    own: list[Evidence]  # those that show it directly
    op: str = ""  # that is at fault; empty if the fault is in no one op
    title: str = ""  # that names such a fault
    trait: str = ""  # that its cases have in common
    relatives: list[Evidence] = field(default_factory=list)  # of ops that are often built from it
    users: list[Evidence] = field(default_factory=list)  # unshrunk chains that contain it

    @property
    def members(self) -> list[Evidence]:
        return [*self.own, *self.relatives]


def groups_of(failures: Sequence[Evidence], attempted: Sequence[Evidence]) -> list[Group]:
    """Every failure in one group. They are all of one kind, and among all that were attempted."""
    groups: list[Group] = []
    left = list(failures)
    for step in (_habits, _features, _across_ops, _lone_ops):
        groups += step(left, attempted)
        taken = {each for group in groups for each in group.members}
        left = [each for each in left if each not in taken]
    chains: list[Evidence] = []
    for chain in left:
        hosts = [] if chain.was_shrunk else [g for g in groups if _may_explain(g, chain)]
        (max(hosts, key=lambda g: len(g.own)).users if hosts else chains).append(chain)
    groups += _combinations(chains, attempted)
    return _joined_by_dtype(_joined_by_code(groups, attempted), attempted)


def _by(
    rows: Iterable[Evidence], keys: Callable[[Evidence], Iterable[K]]
) -> dict[K, list[Evidence]]:
    index = defaultdict(list)
    for row in rows:
        for key in keys(row):
            index[key].append(row)
    return index


def _ops(rows: Iterable[Evidence]) -> set[str]:
    return {row.lone_op for row in rows if row.lone_op}


def _habits(left: Sequence[Evidence], attempted: Sequence[Evidence]) -> Iterator[Group]:
    for title, rows in _by(left, lambda each: each.row.get("habits", [])[:1]).items():
        yield Group(rows, title=title)


def _features(left: Sequence[Evidence], attempted: Sequence[Evidence]) -> Iterator[Group]:
    """Shrinking drops every feature that it can, so one that is left is needed for the fault."""
    needing = [each for each in left if each.was_shrunk and each.features != [GRADIENTS]]
    while index := _by(needing, lambda each: set(each.features) - {GRADIENTS}):
        feature = max(sorted(index), key=lambda name: len(index[name]))
        yield Group(index[feature], trait=f"the feature `{feature}`")
        needing = [each for each in needing if feature not in each.features]


def _scopes(row: Evidence) -> Iterator[tuple[str, str]]:
    """A dtype and a trait, where "" is any."""
    return ((dtype, trait) for dtype in ("", row.dtype) for trait in ("", *row.traits))


def _across_ops(left: Sequence[Evidence], attempted: Sequence[Evidence]) -> Iterator[Group]:
    """Faults that belong to no one op: they follow a message, a dtype, a size or a variant."""
    lone = [each for each in left if each.lone_op]
    culprits = _culprits(lone, attempted)
    if lone and lone[0].kind[0] != "value":
        if len(set(culprits.values())) >= _OPS_WITH_ONE_MESSAGE:
            yield Group(list(left), trait=_rarest_trait(lone, attempted))
        return
    if len(set(culprits.values())) < _OPS_WITH_WRONG_VALUES:
        return
    tried_in = _by((each for each in attempted if each.lone_op), _scopes)
    while True:
        scores = {}
        for scope, failed in sorted((failed_in := _by(lone, _scopes)).items()):
            tried = tried_in[scope]
            if (
                len({culprits[each] for each in failed}) >= _OPS_WITH_WRONG_VALUES
                and len(_ops(failed)) >= 0.75 * len(_ops(tried))
                and len(failed) >= 0.5 * len(tried)
            ):
                scores[scope] = len(failed) ** 2 / len(tried)  # as many as can be, with few passes
        if not scores:
            return
        best = max(scores, key=scores.__getitem__)
        yield Group(failed_in[best], title="nearly every op", trait=best[1])
        taken = set(failed_in[best])
        lone = [each for each in lone if each not in taken]


def _rarest_trait(failures: Sequence[Evidence], attempted: Sequence[Evidence]) -> str:
    """One that they all have, and that few cases which pass have."""
    dtypes = {each.dtype for each in failures}
    others = [each for each in attempted if each.dtype in dtypes and not each.failed]
    shared = frozenset.intersection(*(each.traits for each in failures))
    passes = {trait: sum(trait in each.traits for each in others) for trait in sorted(shared)}
    telling = [trait for trait, count in passes.items() if count < min(len(failures), len(others))]
    return min(telling, key=passes.__getitem__, default="")


def _culprits(lone: Sequence[Evidence], attempted: Sequence[Evidence]) -> dict[Evidence, str]:
    """For each failure of a lone op: its most primitive part that fails likewise, or the op.

    A part fails likewise if it fails half of its own cases with this dtype and input class, or
    with this dtype if it has none of that class.
    """

    def keys(row: Evidence) -> list[tuple[str | None, ...]]:
        return [(row.lone_op, row.dtype), (row.lone_op, row.dtype, row.input_class)]

    failed, tried = _by(lone, keys), _by(attempted, keys)

    def rate(part: str, row: Evidence) -> float:
        # A 16-bit op is often built from float32 ones.
        dtypes = [row.dtype, *["float32"] * row.dtype.endswith("float16")]
        alike = [(part, dtype, row.input_class) for dtype in dtypes]
        chosen = [key if key in tried else key[:2] for key in alike]
        return max(len(failed.get(key, ())) / len(tried.get(key, [row])) for key in chosen)

    def culprit(row: Evidence) -> str:
        suspects = [part for part in sorted(parts_of(row.ops[0])) if rate(part, row) >= 0.5]
        primitive = [part for part in suspects if parts_of(part).isdisjoint(suspects)]
        return max(primitive, key=lambda part: rate(part, row), default=row.ops[0])

    return {row: culprit(row) for row in lone}


def _lone_ops(left: Sequence[Evidence], attempted: Sequence[Evidence]) -> Iterator[Group]:
    culprits = _culprits([each for each in left if each.lone_op], attempted)
    for op, rows in _by(culprits, lambda each: [culprits[each]]).items():
        if own := [each for each in rows if each.lone_op == op]:
            yield Group(own, op, relatives=[each for each in rows if each.lone_op != op])
        else:  # its own failures were put down to a part of it in turn
            yield from (Group(its, name) for name, its in _by(rows, lambda each: each.ops).items())


def _joined_by_code(groups: list[Group], attempted: Sequence[Evidence]) -> list[Group]:
    """Join the groups of several ops if one word of the generated code marks their failures.

    A lost barrier, say, breaks every kernel that has shared memory, whatever its op.
    """
    candidates = [group for group in groups if group.op or not group.title]
    # Only short runs keep the code of the cases that pass, without which no word stands out.
    if len(candidates) < 2 or 2 * sum("listings" in each.row for each in attempted) < len(
        attempted
    ):
        return groups
    marked: defaultdict[str, list[Group]] = defaultdict(list)
    for group in candidates:
        counts = Counter(word for each in group.own for word in each.code_words)
        for word in (word for word, count in counts.items() if count >= 0.9 * len(group.own)):
            marked[word].append(group)
    rows_with = _by(attempted, lambda each: each.code_words & marked.keys())

    scores = {}
    for word, joined in sorted(marked.items()):
        failing = sum(each.failed for each in rows_with[word]) / len(rows_with[word])
        is_rare = len(rows_with[word]) <= len(attempted) / 3
        ops = {each.ops[-1] for group in joined for each in group.own}
        if len(joined) > 1 and len(ops) >= _OPS_WITH_ONE_WORD and failing >= 0.5 and is_rare:
            scores[word] = len(joined), failing
    if not scores:
        return groups
    word = max(scores, key=scores.__getitem__)
    return _joined(groups, marked[word], f"`{word}` in the generated code")


def _joined_by_dtype(groups: list[Group], attempted: Sequence[Evidence]) -> list[Group]:
    """Join the groups of many ops that fail in one integer dtype and are right in the others.

    A load that loses the sign, say, breaks comparisons, divisions and casts, but no sum. Floats are
    left out, since each of their functions has an approximation of its own.
    """
    if len(groups) < _GROUPS_WITH_ONE_DTYPE:
        return groups
    tried_in = _by(attempted, lambda each: each.ops)
    for dtype in INTEGERS:
        confined = [
            group
            for group in groups
            if {each.dtype for each in group.members} == {dtype}
            and any(each.dtype != dtype for each in tried_in.get(group.op, ()))
        ]
        ops = {each.ops[-1] for group in confined for each in group.members}
        if len(confined) >= _GROUPS_WITH_ONE_DTYPE and len(ops) >= _OPS_WITH_WRONG_VALUES:
            groups = _joined(groups, confined)
    return groups


def _joined(groups: list[Group], chosen: list[Group], trait: str = "") -> list[Group]:
    """The groups, with the chosen ones made into one."""
    own = [each for group in chosen for each in group.members]
    users = [each for group in chosen for each in group.users]
    return [Group(own, trait=trait, users=users), *(g for g in groups if g not in chosen)]


def _may_explain(group: Group, chain: Evidence) -> bool:
    """Whether the chain has an op that fails in the group, and the dtypes in which it does."""
    ops = set(chain.ops).union(*map(parts_of, chain.ops))
    return any(
        ops.issuperset(each.ops)
        and (each.dtypes if "cast" in each.ops else {each.dtype}) <= chain.dtypes
        and set(each.features) <= set(chain.features)
        for each in group.own
    )


def _combinations(left: Sequence[Evidence], attempted: Sequence[Evidence]) -> Iterator[Group]:
    """For ops that fail only together: the op that best tells these from the chains that pass."""
    passing = _by((each for each in attempted if not each.failed), lambda each: each.ops)
    while failing := _by(left, lambda each: each.ops):
        scores = {}
        for op, rows in sorted(failing.items()):
            dtypes = {each.dtype for each in rows}
            passes = sum(each.dtype in dtypes for each in passing.get(op, ()))
            # Every op that shrinking left is needed, so there the passes only break ties.
            shrunk = sum(each.was_shrunk for each in rows)
            scores[op] = op != "gradient", shrunk, len(rows) / math.sqrt(len(rows) + passes)
        op = max(scores, key=scores.__getitem__)
        yield Group(failing[op], op)
        left = [each for each in left if op not in each.ops]
