"""What a report says about the profile that a backend is held to, and whether one is looser."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from conformance.results import BackendRecord, Status

from .outcomes import Outcome, strict_passes

_BUNDLED = ("strict", "strict-ftz", "relaxed")  # the tightest first


@dataclass(frozen=True)
class ProfileChange:
    looser: bool  # in some respect, or in a way that cannot be told
    title: str
    detail: str


def held_to(backend: BackendRecord, outcomes: Iterable[Outcome]) -> str:
    """As in "relaxed: 8,573 of 8,938 passes meet strict"."""
    name = backend.get("profile", "")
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
    """The profile's choices and bounds, in words."""
    given = backend.get("profile_rules", {})
    words = {key.replace("_", " "): str(value) for key, value in given.items() if key != "bounds"}
    for op, limits in _bounds(given).items():
        words[f"bound of {op}"] = (
            " or ".join(f"{n} {unit}" for unit, n in limits.items() if n) or "0"
        )
    return words


def change(was: BackendRecord, now: BackendRecord) -> ProfileChange | None:
    """How a backend's profile has changed. A change that cannot be ordered counts as looser."""
    if "profile" not in was or not now["available"]:
        return None
    old_name, name = was["profile"], now.get("profile", "not stated")
    title = f"profile {old_name} -> {name}" if old_name != name else f"profile {name} changed"
    if "profile_rules" in was and "profile_rules" in now:
        before, after = rules(was), rules(now)
        changed = [key for key in before | after if before.get(key) != after.get(key)]
        looser = list(_loosened(was["profile_rules"], now["profile_rules"]))
        detail = ", ".join(
            f"{key} {before.get(key, 'as in the base')} -> {after.get(key, 'as in the base')}"
            for key in looser or changed
        )
        if looser:
            return ProfileChange(True, title, f"it is looser: {detail}")
        if changed or old_name != name:
            return ProfileChange(False, title, detail or "its rules are the same")
        return None
    if old_name == name:
        return None
    if old_name in _BUNDLED and name in _BUNDLED:
        loosened = _BUNDLED.index(name) > _BUNDLED.index(old_name)
        return ProfileChange(loosened, title, "it is looser" if loosened else "it is tighter")
    return ProfileChange(True, title, "without the rules of both, it counts as looser")


def _loosened(before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[str]:
    """The rules that allow more than they did, named as `rules` names them."""
    for key in before:
        if key != "bounds" and after.get(key) not in (before[key], "strict", "required"):
            yield key.replace("_", " ")
    old, new = _bounds(before), _bounds(after)
    for key in old | new:
        op = key.partition("/")[0]  # "exp" also stands for "exp/float32"
        was, now = (bounds.get(key, bounds.get(op, {})) for bounds in (old, new))
        if any(limit > was.get(unit, 0) for unit, limit in now.items()):
            yield f"bound of {key}"


def _bounds(given: Mapping[str, Any]) -> dict[str, dict[str, float]]:
    """The schema leaves the rules open, so whatever is not a table of numbers is passed over."""
    bounds = given.get("bounds")
    return {
        op: {unit: limit for unit, limit in limits.items() if isinstance(limit, int | float)}
        for op, limits in (bounds.items() if isinstance(bounds, dict) else ())
        if isinstance(limits, dict)
    }
