"""Results on their way to a file or to another machine: without what is private, and as text."""

import json
from typing import Any, TypeVar

from ..support.privacy import scrub
from .records import Results

T = TypeVar("T")

# These hold the suite's own names and numbers, which a user called "max" must not alter, or what
# the user chose to publish. Whatever else there is, or is added later, counts as free text.
_OURS = {
    *("backend", "case", "status", "meets", "kind", "label", "patterns", "catalogue", "started"),
    *("graph", "ops", "op", "dtypes", "features", "after", "whole", "symptom", "answers"),
    *("worst", "worst_unexcused", "curve", "error_map", "profile_rules", "measurements"),
    *("digest", "waived", "allowed_by"),
}
# Tables whose keys are data, not the names of fields. An adapter chooses those of the first kind.
_FREE_KEYS = {"checks", "counters", "members", "versions", "listings", "options", "lost"}
_OUR_KEYS = {"backends", "cases", "deviations"}


def published(data: T, field: str = "") -> T:
    """A copy of results, or of any part of them, with all free text scrubbed."""
    result: Any = data
    if isinstance(data, dict):
        if field in _FREE_KEYS:
            result = {scrub(key): published(value) for key, value in data.items()}
        elif field in _OUR_KEYS:
            result = {key: published(value) for key, value in data.items()}
        else:
            result = {k: v if k in _OURS else published(v, k) for k, v in data.items()}
    elif isinstance(data, list) and field not in _OUR_KEYS:
        result = [published(item) for item in data]
    elif isinstance(data, str):
        result = scrub(data)
    return result  # type: ignore[no-any-return]


def to_json(results: Results) -> str:
    """Compact, with a line for each row, so that grep and diff work on it."""
    encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode
    parts = []
    for key, value in results.items():
        if isinstance(value, list):
            text = "[\n" + ",\n".join(map(encode, value)) + "]"
        elif isinstance(value, dict):
            text = "{\n" + ",\n".join(f"{encode(k)}:{encode(v)}" for k, v in value.items()) + "}"
        else:
            text = encode(value)
        parts.append(f"{encode(key)}:{text}")
    return "{" + ",\n".join(parts) + "}\n"
