"""Keeping cases that are slow to derive, since each process of a run would derive them again."""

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
    return Store(digest_files(sorted(sources)), np.__version__)


def cases(record: Op, derive: Callable[..., Iterable[Case]], *more: str) -> list[Case]:
    key, is_bundled = f"{derive.__name__} {record.name} {more}", record.name not in outside_ops()
    if not is_bundled or (found := _store().get(key)) is None:
        found = list(derive(record, *more))
        if is_bundled:
            _store().put(key, found)
    return list(found)
