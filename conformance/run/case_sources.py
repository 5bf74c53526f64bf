"""Where cases come from: the entry points of `conformance.cases`, and users' files.

Either has a function that yields `Case`s and `CaseGroup`s.
"""

import hashlib
import importlib.util
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property, lru_cache, partial
from importlib.metadata import EntryPoint
from pathlib import Path

from ..graph.case import FAMILIES, LEVELS, Case, CaseGroup, Level
from ..graph.graph import Graph
from ..support.discovery import registered
from ..support.errors import UsageError
from ..support.importing import describe_exception, import_file


class Group:
    """A `CaseGroup` that keeps its cases once they are built. An empty prefix allows any id."""

    def __init__(self, prefix: str, level: Level, build: Callable[[], Iterable[Case]]) -> None:
        self.prefix, self.level, self._build = prefix, level, build

    @cached_property
    def cases(self) -> list[Case]:
        return list(self._build())

    @property
    def is_built(self) -> bool:
        return "cases" in vars(self)

    @cached_property
    def redrawn(self) -> list[str]:
        """The ids of the cases that are run again on new data: one for each graph."""
        first: dict[Graph, str] = {}
        for case in sorted(self.cases, key=lambda case: LEVELS.index(case.level)):
            first.setdefault(case.graph, case.id)
        return list(first.values())


@cache
def registered_groups() -> list[Group]:
    """Those of every entry point, in the order of the families."""
    groups = [group for entry in _entries() for group in _grouped(list(entry.load()()))]
    places = {family: place for place, family in enumerate(FAMILIES)}
    return sorted(groups, key=lambda group: places.get(group.prefix.split("/")[0], len(places)))


def file_groups(path: Path) -> list[Group]:
    """Raises UsageError, as the building of any of the groups does."""
    if not path.is_file():
        raise UsageError(f"the cases file {path} does not exist")
    return _file_groups(path, path.resolve(), path.read_bytes())


def digest(files: Sequence[str | Path] = ()) -> str:
    """A name for this version of the catalogue, from the source of all that shapes its cases."""
    core = Path(__file__).parents[1]
    folders, sources = [core / "ops", core / "generator"], [core / "graph" / "random.py"]
    for spec in (importlib.util.find_spec(entry.module) for entry in _entries()):
        if spec and spec.origin and spec.parent:
            folders.append(Path(spec.origin).parent)
        elif spec and spec.origin:
            sources.append(Path(spec.origin))
    for folder in dict.fromkeys(folders):
        sources += sorted(folder.rglob("*.py"), key=Path.as_posix)
    hasher = hashlib.blake2b(digest_size=8)
    for path in [*sources, *map(Path, files)]:
        hasher.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return hasher.hexdigest()


def _entries() -> list[EntryPoint]:
    return [entry for _, entry in sorted(registered("conformance.cases").items())]


@lru_cache(maxsize=16)  # by its place and its text, so that an edited file is read again
def _file_groups(path: Path, place: Path, text: bytes) -> list[Group]:
    items = _checked(path, lambda: getattr(import_file(path), "cases", list)())
    if not items:
        raise UsageError(f"{path} needs a function `cases()` that yields at least one Case")
    return _grouped(
        [
            item._replace(build=partial(_checked, path, item.build))  # type: ignore[arg-type]
            if isinstance(item, CaseGroup)
            else item
            for item in items
        ]
    )


def _checked(path: Path, build: Callable[[], Iterable[object]]) -> list[Case | CaseGroup]:
    try:
        items = list(build())
    except (Exception, SystemExit) as error:
        raise UsageError(f"{path}: {describe_exception(error)}") from None
    checked: list[Case | CaseGroup] = []
    for item in items:
        if not isinstance(item, Case | CaseGroup):
            raise UsageError(f"{path}: cases() yielded a {type(item).__name__}, not a Case")
        if isinstance(item, Case) and not isinstance(item.graph, Graph):
            raise UsageError(f"{path}: {item.id}: its graph is not a Graph; write Graph(output)")
        checked.append(item)
    return checked


def _grouped(items: Sequence[Case | CaseGroup]) -> list[Group]:
    """The cases that are in no group make one of their own."""
    loose = [item for item in items if isinstance(item, Case)]
    groups = [Group(*item) for item in items if isinstance(item, CaseGroup)]
    return [Group("", "smoke", lambda: loose), *groups] if loose else groups
