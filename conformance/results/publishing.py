"""Taking what is private out of results, on their way to a file or to another machine."""

from typing import Any, TypeVar

from ..support.privacy import scrub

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
