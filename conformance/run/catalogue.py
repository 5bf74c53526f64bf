"""Finding and selecting cases: the registered families, and users' own files."""

import hashlib
import heapq
import importlib.util
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import EntryPoint
from pathlib import Path

from ..graph.case import FAMILIES, LEVELS, Case, Level
from ..graph.graph import Graph
from ..ops import OPS
from ..support import globs
from ..support.discovery import registered, suggestion
from ..support.errors import UsageError
from ..support.importing import describe_exception, import_file

_FEWEST_VALUES = 100  # in the inputs of a case that stands for its op
_WILDCARD = re.compile(r"[*?\[{]")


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
    sources = [_registered_cases(entry) for entry in _entries() if _may_match(entry, patterns)]
    sources += [_file_cases(Path(file)) for file in dict.fromkeys(files)]
    cases = _by_id(case for source in sources for case in source)

    levels = LEVELS[: LEVELS.index(level) + 1]
    within = [case.id for case in cases.values() if case.level in levels]
    chosen = set() if patterns else set(within)
    for pattern in patterns:
        matches = [pattern] if pattern in cases else _matching(pattern, within)
        if not matches:
            raise UsageError(_no_match(pattern, level, cases))
        chosen.update(matches)
    if small:
        chosen = _smallest_of_each(chosen, cases)
    redrawn = frozenset(case.id for source in sources for case in _first_of_each_graph(source))
    return Selection([case for case in cases.values() if case.id in chosen], redrawn & chosen)


def _smallest_of_each(chosen: set[str], cases: dict[str, Case]) -> set[str]:
    """For each op and dtype among the chosen, the least work that has enough values to tell."""

    def rank(case: Case) -> tuple[bool, int]:
        nodes = case.graph.nodes
        work = sum(node.size if node.is_leaf else OPS[node.op].cost(node) for node in nodes)
        return sum(node.size for node in case.graph.inputs) < _FEWEST_VALUES, work

    groups: dict[str, list[Case]] = {case_id.rpartition("/")[0]: [] for case_id in chosen}
    for case in cases.values():
        if case.level != "full" or case.id in chosen:
            groups.get(case.id.rpartition("/")[0], []).append(case)
    return {min(group, key=rank).id for group in groups.values()}


def selection_of(cases: Iterable[Case]) -> Selection:
    """All of these cases, whatever their level. Raises UsageError."""
    listed = list(_by_id(cases).values())
    return Selection(listed, frozenset(case.id for case in _first_of_each_graph(listed)))


def _by_id(cases: Iterable[Case]) -> dict[str, Case]:
    found: dict[str, Case] = {}
    for case in cases:
        if case.id in found:
            raise UsageError(f"two cases have the id {case.id}")
        found[case.id] = case
    return found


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


def digest(files: Sequence[str | Path] = ()) -> str:
    """A name for this version of the catalogue.

    It is taken from the source, which covers the inputs too and needs no family to be loaded.
    The ops' records and the random numbers shape the cases, so their source is included.
    """
    core = Path(__file__).parents[1]
    ops = sorted((core / "ops").rglob("*.py"), key=Path.as_posix)
    sources = dict.fromkeys([*ops, core / "graph" / "random.py"])
    for entry in _entries():
        spec = importlib.util.find_spec(entry.module)
        if spec and spec.origin:
            origin = Path(spec.origin)
            beside = origin.parent.rglob("*.py") if spec.parent else [origin]
            sources.update(dict.fromkeys(sorted(beside, key=Path.as_posix)))
    hasher = hashlib.blake2b(digest_size=8)
    for path in [*sources, *map(Path, files)]:
        hasher.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return hasher.hexdigest()


def _entries() -> list[EntryPoint]:
    entries = registered("conformance.cases")
    order = sorted(entries, key=lambda name: ((*FAMILIES, name).index(name), name))
    return [entries[name] for name in order]


def _may_match(entry: EntryPoint, patterns: Sequence[str]) -> bool:
    """An entry point named after a bundled family holds only that family."""
    if not patterns or entry.name not in FAMILIES:
        return True
    family = f"{entry.name}/"
    starts = [_WILDCARD.split(pattern)[0] for pattern in patterns]
    return any(start.startswith(family) or family.startswith(start) for start in starts)


@cache
def _registered_cases(entry: EntryPoint) -> list[Case]:
    return list(entry.load()())


def _file_cases(path: Path) -> list[Case]:
    if not path.is_file():
        raise UsageError(f"the cases file {path} does not exist")
    try:
        generate = getattr(import_file(path), "cases", None)
        cases = list(generate()) if callable(generate) else []
    except (Exception, SystemExit) as error:
        raise UsageError(f"{path}: {describe_exception(error)}") from None
    if not cases:
        raise UsageError(f"{path} needs a function `cases()` that yields at least one Case")
    for case in cases:
        if not isinstance(case, Case):
            raise UsageError(f"{path}: cases() yielded a {type(case).__name__}, not a Case")
        if not isinstance(case.graph, Graph):
            raise UsageError(f"{path}: {case.id}: its graph is not a Graph; write Graph(output)")
    return cases


def check_inputs(files: Sequence[str | Path], selection: Selection) -> None:
    """Raise UsageError if a selected case from a user's file cannot make its inputs."""
    selected = {case.id for case in selection.cases}
    for file in files:
        for case in _file_cases(Path(file)):
            try:
                if case.id in selected:
                    case.arrays()
            except Exception as error:
                problem = describe_exception(error)
                raise UsageError(f"{file}: the inputs of {case.id}: {problem}") from None


def _first_of_each_graph(cases: list[Case]) -> Iterable[Case]:
    first: dict[Graph, Case] = {}
    for case in sorted(cases, key=lambda case: LEVELS.index(case.level)):
        first.setdefault(case.graph, case)
    return first.values()


def _matching(pattern: str, ids: Iterable[str]) -> list[str]:
    """A prefix ends at a slash, so that `unary/exp` leaves out `unary/exp2`."""
    try:
        return list(filter(globs.case_pattern([pattern]).match, ids))
    except ValueError as error:
        raise UsageError(str(error)) from None


def _no_match(pattern: str, level: Level, loaded: dict[str, Case]) -> str:
    if higher := _matching(pattern, loaded):
        needed = min((loaded[case_id].level for case_id in higher), key=LEVELS.index)
        return f"no {level} case matches {pattern!r}, but some do with --level {needed}"
    ids = [*loaded, *(case.id for entry in _entries() for case in _registered_cases(entry))]
    bare = pattern.strip("/").lower()
    # An op or dtype without what comes before it.
    if inside := next((case_id for case_id in ids if f"/{bare}/" in f"{case_id}/"), None):
        before = inside[: f"{inside}/".index(f"/{bare}/")]
        hint = f" Did you mean {f'*/{bare}' if '/' in before else f'{before}/{bare}'!r}?"
    else:
        hint = suggestion(bare, set(_prefixes(ids, bare.count("/") + 1)))
    return f"no case matches {pattern!r}.{hint} `conformance list` prints the ids."


def _prefixes(ids: Iterable[str], parts: int) -> Iterator[str]:
    for case_id in ids:
        yield "/".join(case_id.split("/")[:parts])


def _cost(graph: Graph, cases: int) -> int:
    """Rough work, in units of judging one value. Compiling is worth about a million."""
    values = graph.output.size + sum(node.size for node in graph.inputs)
    return 1_000_000 + cases * (20_000 + values)
