"""Profiles: how much a backend's arithmetic is held to. See docs/reference/accuracy.md."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Choice = Literal["required", "optional"]
CHOICES = ("subnormals", "nan", "infinity", "signed_zero", "signalling_nan", "integer_overflow")
_OPTIONAL_IF_RELAXED = ("subnormals", "nan", "infinity", "signed_zero")


@dataclass(frozen=True)
class Profile:
    """A base, which gives the bounds, and choices. A choice that is left out is the base's.

    `bounds` replaces the bounds of elementwise ops, as in `{"tanh/float32": {"ulp": 8}}`. A key
    may leave out the dtype. An error is allowed if it is within `ulp` or within `absolute`.
    """

    name: str
    base: Literal["strict", "relaxed"] = "strict"
    subnormals: Choice | None = None
    nan: Choice | None = None
    infinity: Choice | None = None
    signed_zero: Choice | None = None
    signalling_nan: Choice | None = None
    integer_overflow: Choice | None = None
    bounds: Mapping[str, Mapping[str, float]] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        if self.base not in ("strict", "relaxed"):
            raise ValueError(f'`base` is "strict" or "relaxed", not {self.base!r}')
        for name in CHOICES:
            if (choice := getattr(self, name)) is None:
                optional = self.base == "relaxed" and name in _OPTIONAL_IF_RELAXED
                object.__setattr__(self, name, "optional" if optional else "required")
            elif choice not in ("required", "optional"):
                raise ValueError(f'`{name}` is "required" or "optional", not {choice!r}')
        if not isinstance(self.bounds, Mapping):
            raise ValueError("`bounds` is a table with a key for each op")
        object.__setattr__(self, "bounds", {k: _limits(k, v) for k, v in self.bounds.items()})

    def __str__(self) -> str:
        return self.name

    def rules(self) -> dict[str, Any]:
        """Everything but the name, as results.json gives it."""
        return {key: getattr(self, key) for key in ("base", *CHOICES, "bounds")}


def _limits(op: str, given: object) -> dict[str, float]:
    if not isinstance(given, Mapping) or not given or given.keys() - {"ulp", "absolute"}:
        raise ValueError(f"the bound of {op} is a table with `ulp`, `absolute` or both")
    for key, value in given.items():
        if type(value) not in (int, float) or not 0 <= value < math.inf:
            raise ValueError(f"`{key}` of {op} is a finite number from 0, not {value!r}")
    return {key: float(given.get(key, 0)) for key in ("ulp", "absolute")}


STRICT = Profile("strict")
RELAXED = Profile("relaxed", "relaxed")
PROFILES = {
    profile.name: profile
    for profile in (STRICT, Profile("strict-ftz", subnormals="optional"), RELAXED)
}
