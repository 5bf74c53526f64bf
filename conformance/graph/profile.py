"""Profiles: how much a backend's arithmetic is held to. See docs/reference/accuracy.md."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal

from .dtypes import FLOAT8, FORMATS

Choice = Literal["required", "optional"]
CHOICES = (
    "subnormals",
    "nan",
    "infinity",
    "signed_zero",
    "signalling_nan",
    "integer_overflow",
    "intermediate_rounding",
)
_OPTIONAL_IF_RELAXED = ("subnormals", "nan", "infinity", "signed_zero")


@dataclass(frozen=True)
class Products:
    """How matmul, convolution and attention multiply and add operands of one dtype.

    Bits are significant bits, the implicit one included: float32 has 24 and TF32 has 11.
    Once the accumulator is described, products must reach it without rounding to 16 bits.
    """

    operand_bits: int | None = None  # that are read of each operand. None: all
    accumulator_bits: int | None = None  # None: float32's, or float64's for float64
    # The accumulator's. None: the classical bound, which leaves room for ordinary truncation.
    rounding: Literal["nearest", "truncate"] | None = None
    transforms: bool = False  # whether a convolution may use Winograd's algorithm or an FFT

    def __post_init__(self) -> None:
        for name in ("operand_bits", "accumulator_bits"):
            bits = getattr(self, name)
            if bits is not None and (type(bits) is not int or not 2 <= bits <= 53):
                raise ValueError(f"`{name}` is a whole number from 2 to 53, not {bits!r}")
        if self.rounding not in ("nearest", "truncate", None):
            raise ValueError(f'`rounding` is "nearest" or "truncate", not {self.rounding!r}')
        _check_flag("transforms", self.transforms)


@dataclass(frozen=True)
class Profile:
    """A base, which gives the bounds, and choices. A choice that is left out is the base's.

    `bounds` replaces the bounds of elementwise ops, as in `{"tanh/float32": {"ulp": 8}}`. A key
    may leave out the dtype. An error is allowed if it is within `ulp` or within `absolute`.

    `products` has the fields of `Products` for each dtype of operand, as in
    `{"float32": {"operand_bits": 11}}`. The key "float8" stands for every 8-bit float.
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
    intermediate_rounding: Choice | None = None
    fast_idioms: bool = False  # such as exp through exp2, and sigmoid through tanh
    products: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        if self.base not in ("strict", "relaxed"):
            raise ValueError(f'`base` is "strict" or "relaxed", not {self.base!r}')
        for name in CHOICES:
            if (choice := getattr(self, name)) is None:
                optional = self.base == "relaxed" and name in _OPTIONAL_IF_RELAXED
                object.__setattr__(self, name, "optional" if optional else "required")
            elif choice not in ("required", "optional"):
                raise ValueError(f'`{name}` is "required" or "optional", not {choice!r}')
        _check_flag("fast_idioms", self.fast_idioms)
        for name, key, checked in (("bounds", "op", _limits), ("products", "dtype", _products)):
            if not isinstance(table := getattr(self, name), Mapping):
                raise ValueError(f"`{name}` is a table with a key for each {key}")
            object.__setattr__(self, name, {k: checked(k, v) for k, v in table.items()})

    def __str__(self) -> str:
        return self.name

    def products_of(self, dtype: str) -> Products:
        """How products of operands of this dtype are computed."""
        shared = self.products.get("float8", {}) if dtype in FLOAT8 else {}
        return Products(**{**shared, **self.products.get(dtype, {})})

    @property
    def allows_tf32(self) -> bool:
        """Whether a library may be asked to multiply float32 matrices in TF32."""
        return (self.products_of("float32").operand_bits or 24) <= 11

    def rules(self) -> dict[str, Any]:
        """Everything but the name, as results.json gives it. `Profile(name, **rules)` is equal."""
        return {key: value for key, value in asdict(self).items() if key != "name"}


def _check_flag(name: str, value: object) -> None:
    if not isinstance(value, bool):
        raise ValueError(f"`{name}` is true or false, not {value!r}")


def _limits(op: str, given: object) -> dict[str, float]:
    if not isinstance(given, Mapping) or not given or given.keys() - {"ulp", "absolute"}:
        raise ValueError(f"the bound of {op} is a table with `ulp`, `absolute` or both")
    for key, value in given.items():
        if type(value) not in (int, float) or not 0 <= value < math.inf:
            raise ValueError(f"`{key}` of {op} is a finite number from 0, not {value!r}")
    return {key: float(given.get(key, 0)) for key in ("ulp", "absolute")}


def _products(dtype: str, given: object) -> dict[str, Any]:
    if dtype not in (dtypes := (*FORMATS, "float8")):
        raise ValueError(f"{dtype!r} in `products` is not one of {', '.join(dtypes)}")
    keys = [each.name for each in fields(Products)]
    if not isinstance(given, Mapping) or given.keys() - keys:
        raise ValueError(f"`products.{dtype}` is a table with any of {', '.join(keys)}")
    Products(**given)
    return dict(given)


_TF32 = {"float32": {"operand_bits": 11, "transforms": True}}
_REDUCED_ACCUMULATORS = {
    "float8": {"accumulator_bits": 14, "rounding": "truncate"},
    "float16": {"accumulator_bits": 11, "rounding": "nearest"},
}

STRICT = Profile("strict")
RELAXED = Profile("relaxed", "relaxed")
PROFILES = {
    profile.name: profile
    for profile in (
        STRICT,
        Profile("strict-ftz", subnormals="optional"),
        Profile(
            "fast-idioms",
            subnormals="optional",
            signed_zero="optional",
            intermediate_rounding="optional",
            fast_idioms=True,
        ),
        Profile("tf32", products=_TF32),
        Profile("reduced-accumulation", products=_TF32 | _REDUCED_ACCUMULATORS),
        RELAXED,
    )
}
