"""Keeping derived cases on disk, since each process of a run would derive them again."""

import sys
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

import numpy as np

import conformance
from conformance import Case
from conformance.ops import Op, outside_ops
from conformance.support.cache import Store, digest_files


@cache
def _store() -> Store:
    """The oracle decides which steps a chain may take, so its source counts too."""
    core = Path(conformance.__file__).parent
    folders = [core / name for name in ("generator", "graph", "numerics", "ops", "oracle")]
    sources = [
        path for each in (*folders, Path(__file__).parents[1]) for path in each.rglob("*.py")
    ]
    return Store(digest_files(sorted(sources)), np.__version__, sys.version)


def cases(record: Op, derive: Callable[..., Iterable[Case]], *more: str) -> list[Case]:
    """An op from another package may have changed, so its cases are always derived afresh."""
    if record.name in outside_ops():
        return list(derive(record, *more))
    key = f"{derive.__module__}.{derive.__name__} {record.name} {more}"
    found: list[Case] | None = _store().get(key)
    if found is None:
        _store().put(key, found := list(derive(record, *more)))
    return found
