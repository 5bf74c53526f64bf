"""What a report says about the profile that a backend is held to, and whether one is looser."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from conformance.results import BackendRecord, Status

from .outcomes import Outcome, strict_passes


@dataclass(frozen=True)
class ProfileChange:
    looser: bool  # in some respect, or in a way that cannot be told
    title: str
    detail: str


def held_to(name: str, outcomes: Iterable[Outcome]) -> str:
    """As in "relaxed: 8,573 of 8,938 passes meet strict"."""
    passes = [each for each in outcomes if each.status == Status.PASS]
    if name in ("", "strict") or not passes:
        return name
    return f"{name}: {strict_passes(passes):,} of {len(passes):,} passes meet strict"


def mixed_profiles_note(backends: Iterable[tuple[str, BackendRecord]]) -> list[str]:
    """A sentence, if these backends' passes do not all mean the same."""
    names: dict[str, dict[str, None]] = {}
    for name, backend in backends:
        if "profile" in backend:
            names.setdefault(backend["profile"], {})[name] = None
    if len(names) < 2:
        return []
    names.pop("strict", None)
    held = "; ".join(f"{', '.join(each)} to {profile}" for profile, each in names.items())
    return [
        f"Not every backend is held to strict: {held}. A pass under a looser profile can be "
        "less accurate than a failure under strict."
    ]


def rules(backend: BackendRecord) -> dict[str, str]:
    """The profile's base, and in words all that it allows beyond strict."""
    given = backend.get("profile_rules", {})
    words = {name: str(value) for name, value in _allowances(given).items()}
    for op, limits in _tables(given, "bounds").items():
        bound = " or ".join(f"{limit} {unit}" for unit, limit in limits.items() if limit)
        words[f"bound of {op}"] = bound or "0"
    return {"base": str(given.get("base"))} | words if given else {}


def change(was: BackendRecord, now: BackendRecord) -> ProfileChange | None:
    """How a backend's profile has changed. A change that cannot be ordered counts as looser."""
    if "profile" not in was or not now["available"]:
        return None
    old_name, name = was["profile"], now.get("profile", "not stated")
    title = f"profile {old_name} -> {name}" if old_name != name else f"profile {name} changed"
    before, after = rules(was), rules(now)
    if not before or not after:
        unknown = ProfileChange(True, title, "without the rules of both, it counts as looser")
        return unknown if old_name != name else None
    changed = [key for key in before | after if before.get(key) != after.get(key)]
    looser = list(_loosened(was["profile_rules"], now["profile_rules"]))
    detail = ", ".join(
        f"{key} {before.get(key, 'as in strict')} -> {after.get(key, 'as in strict')}"
        for key in looser or changed
    )
    if looser:
        return ProfileChange(True, title, f"it is looser: {detail}")
    if changed or old_name != name:
        return ProfileChange(False, title, detail or "its rules are the same")
    return None


def _loosened(before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[str]:
    """The rules that allow more than they did, named as `rules` names them."""
    allowed = _allowances(before)
    for name, value in _allowances(after).items():
        was = allowed.get(name)
        has_more_bits = name.endswith("bits") and type(was) is type(value) is int and value > was
        if value != was and not has_more_bits:
            yield name
    old, new = _tables(before, "bounds"), _tables(after, "bounds")
    for key in old | new:
        op = key.partition("/")[0]  # "exp" also stands for "exp/float32"
        then, now = (bounds.get(key, bounds.get(op, {})) for bounds in (old, new))
        if any(_number(limit) > _number(then.get(unit)) for unit, limit in now.items()):
            yield f"bound of {key}"


def _allowances(given: Mapping[str, Any]) -> dict[str, Any]:
    """The rules that are not strict's, apart from bounds. So a rule that is left out is strict."""
    flat = {key: value for key, value in given.items() if key not in ("bounds", "products")}
    for dtype, product in _tables(given, "products").items():
        flat |= {f"{dtype} products: {key}": value for key, value in product.items()}
    return {
        key.replace("_", " "): "allowed" if value is True else value
        for key, value in flat.items()
        if value and value not in ("strict", "required")
    }


def _tables(given: Mapping[str, Any], key: str) -> dict[str, dict[str, Any]]:
    """The format leaves the rules open, so whatever is not a table of tables is passed over."""
    tables = given[key].items() if isinstance(given.get(key), dict) else ()
    return {name: table for name, table in tables if isinstance(table, dict)}


def _number(value: object) -> float:
    return value if isinstance(value, int | float) else 0
