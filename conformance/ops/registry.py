"""Every op by name: the bundled ones, and those that installed packages register."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache

from ..graph.dtypes import known_dtype
from ..support.discovery import registered
from ..support.errors import UsageError
from ..support.importing import describe_exception
from .record import Op

BUNDLED: dict[str, Op] = {}


def bundle(ops: Iterable[Op]) -> None:
    for record in ops:
        _add(record, BUNDLED)


def _add(record: Op, table: dict[str, Op]) -> None:
    if not isinstance(record, Op):
        raise ValueError(f"{record!r} is not an op record")
    if record.name in (*table, *BUNDLED, "input", "constant"):
        raise ValueError(f"there is an op named {record.name!r} already")
    for dtype in record.dtypes:
        known_dtype(dtype)
    table[record.name] = record


@cache
def outside_ops() -> dict[str, Op]:
    """Those of the entry point group `conformance.ops`. Each entry is a record or a list."""
    table: dict[str, Op] = {}
    for entry in registered("conformance.ops").values():
        try:
            loaded = entry.load()
            for record in loaded if isinstance(loaded, list | tuple) else [loaded]:
                _add(record, table)
        except Exception as error:
            problem = describe_exception(error)
            raise UsageError(f"the op {entry.value} cannot be registered: {problem}") from None
    return table


class _AllOps(Mapping[str, Op]):
    """Outside ops are loaded only when needed, because their modules import this package."""

    def __getitem__(self, name: str) -> Op:
        return BUNDLED.get(name) or outside_ops()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(BUNDLED | outside_ops())

    def __len__(self) -> int:
        return len(BUNDLED) + len(outside_ops())


OPS: Mapping[str, Op] = _AllOps()


@cache
def parts_of(name: str) -> frozenset[str]:
    """Every op that this one is often built from, at any depth."""
    direct = OPS[name].parts.split() if name in OPS else []
    return frozenset(direct).union(*map(parts_of, direct))
