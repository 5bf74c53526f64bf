"""Which measured facts go beyond a backend's profile, and the profile that would declare them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import tomli_w

from ..graph.dtypes import FORMATS
from ..graph.profile import PROFILES, Profile
from ..ops import parts_of
from ..results import Arithmetic, Results, Row, Status

_FORMAT_NAMES = {8: "bfloat16", 11: "11 bits, as TF32 and float16 have", 24: "float32"}


class Explanation(NamedTuple):
    facts: list[str]  # such as "float32 matmul rounds its operands to bfloat16"
    failures: int  # with wrong values, in cases that use an op and dtype of these facts
    profile: Profile | None  # that declares them. It is a bundled one if any fits.


class _Shortfall(NamedTuple):
    rule: str  # a field of `Products`, or "subnormals"
    value: Any
    words: str


def explain(results: Results, backend: str) -> Explanation | None:
    """None unless the backend is less precise than its profile, and has failures to match."""
    record = results["backends"][backend]
    rows = (row for row in results["results"] if row["backend"] == backend)
    failures = [row for row in rows if row["status"] == Status.FAIL and "worst" in row]
    if not failures or "arithmetic" not in record:
        return None
    own = Profile(record["profile"], **record["profile_rules"])
    sentences, explained, relevant = [], set[str](), []
    for facts in record["arithmetic"]:
        for shortfall in _shortfalls(facts, own):
            if cases := {
                row["case"] for row in failures if _involves(results, row, facts, shortfall)
            }:
                sentences.append(f"{facts['dtype']} {facts['op']} {shortfall.words}")
                explained |= cases
                relevant.append(facts)
    return Explanation(sentences, len(explained), _declaring(relevant, own)) if sentences else None


def _shortfalls(facts: Arithmetic, profile: Profile) -> Iterator[_Shortfall]:
    widest = 53 if facts["dtype"] == "float64" and profile.base == "strict" else 24
    operand_bits, accumulator_bits = min(FORMATS[facts["dtype"]].precision, widest), widest
    if facts["op"] != "sum":  # of which a profile's `products` say nothing
        products = profile.products_of(facts["dtype"])
        operand_bits = products.operand_bits or operand_bits
        accumulator_bits = products.accumulator_bits or accumulator_bits
        if products.rounding == "nearest" and facts.get("rounding") == "truncate":
            yield _Shortfall("rounding", "truncate", "truncates its partial sums")
    if (bits := facts.get("operand_bits", operand_bits)) < operand_bits:
        name = _FORMAT_NAMES.get(bits, f"{bits} bits")
        yield _Shortfall("operand_bits", bits, f"rounds its operands to {name}")
    if (bits := facts.get("accumulator_bits", accumulator_bits)) < accumulator_bits:
        yield _Shortfall("accumulator_bits", bits, f"accumulates in {bits} bits")
    if facts.get("flushes_subnormals") and profile.subnormals == "required":
        yield _Shortfall("subnormals", "optional", "flushes subnormals to zero")


def _involves(results: Results, row: Row, facts: Arithmetic, shortfall: _Shortfall) -> bool:
    case = results["cases"][row["case"]]
    ops = set(case["ops"])
    if facts["op"] == "matmul":  # attention and the like are built on it
        ops = ops.union(*(parts_of(name) for name in ops if not name.startswith("conv")))
    if shortfall.rule == "subnormals" and not (
        "strict-ftz" in row.get("allowed_by", ()) or row["worst"].get("subnormal")
    ):
        return False
    return facts["op"] in ops and facts["dtype"] in case.get("dtypes", ())


def _declaring(relevant: Sequence[Arithmetic], own: Profile) -> Profile | None:
    """`own`, loosened just enough. None if no profile can say it, as for a narrow plain sum."""
    profile = replace(own, name="")
    for facts in relevant:
        for rule, value, _ in _shortfalls(facts, profile):
            if rule == "subnormals":
                profile = replace(profile, subnormals=value)
            elif facts["op"] != "sum":
                rules = {**profile.products.get(facts["dtype"], {}), rule: value}
                if rule == "accumulator_bits" and facts.get("rounding") == "truncate":
                    rules["rounding"] = "truncate"
                profile = replace(profile, products={**profile.products, facts["dtype"]: rules})
    # A bundled profile must allow all that `own` does, which is plain only if `own` is strict.
    bundled = [each for each in PROFILES.values() if each.base == own.base == own.name == "strict"]
    fitting = (p for p in (*bundled, profile) if not any(any(_shortfalls(f, p)) for f in relevant))
    return next(fitting, None)


def as_toml(profile: Profile) -> str:
    """The text of a profile file, without what its base implies."""
    implied = Profile("", profile.base).rules() | {"base": "strict"}
    return tomli_w.dumps({k: v for k, v in profile.rules().items() if v != implied[k]}).strip()
