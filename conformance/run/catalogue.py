"""Selecting cases by pattern, level and shard, and building no more of them than that takes."""

import heapq
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..graph.case import FAMILIES, LEVELS, Case, Level
from ..graph.dtypes import RECORDS
from ..graph.graph import Graph
from ..ops import OPS
from ..support import globs, heap
from ..support.discovery import suggestion
from ..support.errors import UsageError
from ..support.importing import describe_exception
from ..support.limits import MAX_ELEMENTS
from .case_sources import Group, digest, file_groups, registered_groups

__all__ = ["Selection", "check_inputs", "digest", "find_case", "is_gone", "op_of", "select"]

_FEWEST_VALUES = 100  # in the inputs of a case that stands for its op
_GROUPS_SEARCHED = 50  # at most so many are built only to see whether a pattern matches


@dataclass(frozen=True)
class Selection:
    """Cases in catalogue order."""

    cases: list[Case]
    redrawn: frozenset[str]  # ids of the cases that are run again with new data: one a graph
    positions: dict[str, int] = field(default_factory=dict)  # of a shard's ids, in the whole

    def by_graph(self) -> dict[Graph, list[Case]]:
        groups: dict[Graph, list[Case]] = {}
        for case in self.cases:
            groups.setdefault(case.graph, []).append(case)
        return groups

    def breadth_first(self) -> list[Case]:
        """A graph of every op, then a second of each, and so on, so that a broad fault shows early.

        A graph's cases stay together, since one kernel serves them all.
        """
        seen: Counter[str] = Counter()
        rounds = []
        for cases in self.by_graph().values():
            seen[op := op_of(cases[0])] += 1
            rounds.append((min(LEVELS.index(case.level) for case in cases), seen[op], cases))
        return [case for *_, cases in sorted(rounds, key=lambda each: each[:2]) for case in cases]

    def shard(self, index: int, count: int) -> "Selection":
        """Part `index` of `count`, from 1. The costliest graph left goes to the lightest part."""
        costs = {graph: _cost(graph, len(cases)) for graph, cases in self.by_graph().items()}
        loads = [(0, part) for part in range(1, min(count, len(costs)) + 1)]
        mine = set()
        for graph in sorted(costs, key=lambda graph: (-costs[graph], graph.digest)):
            load, part = loads[0]
            heapq.heapreplace(loads, (load + costs[graph], part))
            if part == index:
                mine.add(graph)
        positions = {case.id: at for at, case in enumerate(self.cases) if case.graph in mine}
        return Selection([self.cases[at] for at in positions.values()], self.redrawn, positions)


@heap.collector_paused()
def select(
    patterns: Sequence[str] = (),
    level: Level = "standard",
    files: Sequence[str | Path] = (),
    small: bool = False,
) -> Selection:
    """The cases of a level that match any pattern. Raises UsageError if a pattern matches none.

    A case that is named by its whole id is selected whatever its level. With `small`, one small
    case stands for all that are selected of an op and dtype.
    """
    own = [group for file in dict.fromkeys(files) for group in file_groups(Path(file))]
    groups = [*registered_groups(), *own]
    chosen: dict[str, Case] = {}
    for pattern in patterns or ["*"]:
        matches = _named(pattern, groups) or _matching(pattern, groups, level)
        if not matches:
            raise UsageError(_no_match(pattern, level, groups))
        for case in matches:
            if chosen.setdefault(case.id, case) is not case:
                raise UsageError(f"two cases have the id {case.id}")
    if small:
        chosen = {case.id: case for case in _smallest_of_each(chosen.values(), groups)}
    built = [group for group in groups if group.is_built]
    cases = [case for group in built for case in group.cases if chosen.get(case.id) is case]
    return Selection(cases, frozenset(chosen).intersection(i for g in built for i in g.redrawn))


def _named(pattern: str, groups: Sequence[Group]) -> list[Case]:
    """The case that has the pattern for its id. Lower levels are quicker to build, so go first."""
    if pattern.count("/") != 3 or globs.has_wildcards(pattern):
        return []
    in_order = sorted(groups, key=lambda group: LEVELS.index(group.level))
    found = (case for case in _cases_near(pattern, in_order) if case.id == pattern)
    # A second case of this id is looked for only where users' cases are, which is cheap.
    others = (c for g in groups if not g.prefix for c in g.cases if c.id == pattern)
    return [*itertools.islice(found, 1), *others]


def _matching(pattern: str, groups: Iterable[Group], level: Level) -> list[Case]:
    """A prefix ends at a slash, so that `unary/exp` leaves out `unary/exp2`."""
    try:
        matches = globs.case_pattern([pattern]).match
    except ValueError as error:
        raise UsageError(str(error)) from None
    levels = LEVELS[: LEVELS.index(level) + 1]
    candidates = _cases_near(pattern, (group for group in groups if group.level in levels))
    return [case for case in candidates if case.level in levels and matches(case.id)]


def _cases_near(pattern: str, groups: Iterable[Group]) -> Iterator[Case]:
    """The cases of each group whose prefix does not rule the pattern out."""
    return (c for group in groups if globs.may_match(pattern, group.prefix) for c in group.cases)


def _smallest_of_each(chosen: Iterable[Case], groups: Sequence[Group]) -> Iterator[Case]:
    """For each op and dtype among the chosen, the least work that has enough values to tell."""

    def rank(case: Case) -> tuple[bool, int]:
        nodes = case.graph.nodes
        work = sum(node.size if node.is_leaf else OPS[node.op].cost(node) for node in nodes)
        return sum(node.size for node in case.graph.inputs) < _FEWEST_VALUES, work

    alike: dict[str, list[Case]] = {}
    for case in chosen:
        alike.setdefault(case.id.rpartition("/")[0], []).append(case)
    ops = {prefix.rpartition("/")[0] for prefix in alike}
    for group in groups:
        if group.level != "full" and any(globs.may_match(op, group.prefix) for op in ops):
            for case in (case for case in group.cases if case.level != "full"):
                alike.get(case.id.rpartition("/")[0], []).append(case)
    return (min(cases, key=rank) for cases in alike.values())


def op_of(case: Case) -> str:
    """The family and op of its id, as in "unary/sqrt"."""
    return case.id.rsplit("/", 2)[0]


def find_case(case_id: str, files: Sequence[str | Path] = ()) -> Case:
    """The one case with this id, at any level. Raises UsageError."""
    return select_one(case_id, files).cases[0]


def select_one(case_id: str, files: Sequence[str | Path] = ()) -> Selection:
    selection = select([case_id], "full", files)
    cases = selection.cases
    if len(cases) > 1:
        raise UsageError(f"{case_id!r} matches {len(cases)} cases. Name one, such as {cases[0].id}")
    check_inputs(files, selection)
    return selection


def check_inputs(files: Sequence[str | Path], selection: Selection) -> None:
    """Raise UsageError if a selected case from a user's file is too large, or has bad inputs."""
    selected = {case.id for case in selection.cases}
    for file in files:
        groups = [group for group in file_groups(Path(file)) if group.is_built]
        for case in (case for group in groups for case in group.cases if case.id in selected):
            largest = max(case.graph.nodes, key=lambda node: node.size)
            if largest.size > MAX_ELEMENTS:
                raise UsageError(
                    f"{file}: {case.id} has a tensor of shape {list(largest.shape)} (from "
                    f"`{largest.op}`), and the limit is {MAX_ELEMENTS:,} elements"
                )
            try:
                case.arrays()
            except Exception as error:
                problem = describe_exception(error)
                raise UsageError(f"{file}: the inputs of {case.id}: {problem}") from None


def is_gone(pattern: str, level: Level, files: Sequence[str | Path] = ()) -> bool:
    """Whether no case of any level matches, as far as a run at this level can cheaply tell."""
    groups = [group for file in files for group in file_groups(Path(file))]
    family = pattern.partition("/")[0]
    families = {*FAMILIES, *(c.id.partition("/")[0] for g in groups if g.is_built for c in g.cases)}
    if family not in families and not globs.has_wildcards(family):
        return False  # it may be in a cases file that this run was not given
    near = [g for g in (*registered_groups(), *groups) if globs.may_match(pattern, g.prefix)]
    unbuilt = [LEVELS.index(group.level) for group in near if not group.is_built]
    if unbuilt and (min(unbuilt) <= LEVELS.index(level) or len(unbuilt) > _GROUPS_SEARCHED):
        return False  # the run did not select this part of the catalogue, or it is too large
    near.sort(key=lambda group: (not group.is_built, LEVELS.index(group.level)))
    return not any(_matching(pattern, [group], "full") for group in near)


def _no_match(pattern: str, level: Level, groups: Sequence[Group]) -> str:
    near = [group for group in groups if globs.may_match(pattern, group.prefix)]
    searched = [group for group in near if group.is_built or len(near) <= _GROUPS_SEARCHED]
    for higher in LEVELS[LEVELS.index(level) + 1 :]:
        if _matching(pattern, searched, higher):
            return f"no {level} case matches {pattern!r}, but some do with --level {higher}"
    ids = [c.id for g in groups if g.is_built for c in g.cases]
    ids += [*(group.prefix for group in groups), *(f"*/*/{dtype}" for dtype in RECORDS)]
    bare = pattern.strip("/").lower()
    # An op or dtype without what comes before it.
    if inside := next((case_id for case_id in ids if f"/{bare}/" in f"{case_id}/"), None):
        before = inside[: f"{inside}/".index(f"/{bare}/")]
        hint = f" Did you mean {f'*/{bare}' if '/' in before else f'{before}/{bare}'!r}?"
    else:
        prefixes = {"/".join(case_id.split("/")[: bare.count("/") + 1]) for case_id in ids}
        hint = suggestion(bare, prefixes)
    return f"no case matches {pattern!r}.{hint} `conformance list` prints the ids."


def _cost(graph: Graph, cases: int) -> int:
    """Rough work, in units of judging one value. Compiling is worth about a million."""
    values = graph.output.size + sum(node.size for node in graph.inputs)
    return 1_000_000 + cases * (20_000 + values)
