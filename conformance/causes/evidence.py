"""What one row of the results says about where a fault may be."""

import re
from dataclasses import dataclass
from functools import cached_property

from ..ops import OPS
from ..results import FAILURES, CaseRecord, FindingRecord, Row

# Ops that carry an operand to the op under test, or its result away.
CARRIERS = frozenset(op.name for op in OPS.values() if op.family in ("layout", "cast", "devices"))

# A backend's own messages are free text. Without their numbers, those of one fault are alike.
_NUMBER = re.compile(r"0x[0-9a-f]+|\d+(?:[,_] ?\d*)*|\b(?:b?float|u?int)\d+|\bbool\b")
_SIZES = (32, 256, 1024, 65_535)

SUBNORMAL = "subnormal values"


@dataclass(frozen=True, eq=False)
class Trial:
    """A case that a backend attempted."""

    row: Row
    record: CaseRecord | None

    @cached_property
    def _id(self) -> list[str]:
        return [*self.row["case"].split("/", 3), "", "", ""]

    @property
    def named_op(self) -> str:
        return self._id[1]

    @property
    def dtype(self) -> str:
        return self._id[2]

    @property
    def variant(self) -> str:
        return self._id[3]

    @property
    def failed(self) -> bool:
        return self.row["status"] in FAILURES

    @cached_property
    def ops(self) -> frozenset[str]:
        if self.record and self.record["ops"]:
            return frozenset(self.record["ops"])
        return frozenset(["cast" if self.named_op.startswith("to_") else self.named_op])

    @cached_property
    def subject(self) -> str | None:
        """The op under test, or None for a chain of several."""
        working = self.ops - CARRIERS
        if len(working) > 1 or (self._id[0] == "fused" and len(self.ops) > 1):
            return None
        if working:
            return min(working)
        if self.named_op in self.ops:
            return self.named_op
        for candidates in (self.ops & {"bitcast", "cast"}, self.ops - {"contiguous"}, self.ops):
            if len(candidates) == 1:
                return min(candidates)
        return None

    @cached_property
    def dtypes(self) -> frozenset[str]:
        """The dtypes that the graph names."""
        named = self.record.get("dtypes", []) if self.record else []
        return frozenset([self.dtype, *named])

    @property
    def proven(self) -> str | None:
        """The op of the graph that failed when it was run alone."""
        return next(iter(self.row.get("failing_parts", ())), None)

    @cached_property
    def finding(self) -> FindingRecord:
        """The first finding that no deviation excuses."""
        findings = self.row.get("findings", [])
        unexplained: FindingRecord = {"check": self.row["status"], "message": ""}
        return next((f for f in findings if not f.get("deviations")), unexplained)

    @property
    def check(self) -> str:
        return self.finding["check"]

    @property
    def message(self) -> str:
        return self.finding["message"].strip().partition("\n")[0]

    @cached_property
    def complaint(self) -> str:
        return "" if self.check == "value" else gist(self.message)

    @cached_property
    def traits(self) -> frozenset[str]:
        """What the case has in common with cases of other ops, in words that follow "with"."""
        traits = {f"the variant `{word}`" for word in self.variant.split("-") if word}
        if self.record:
            traits |= {f"the feature `{name}`" for name in self.record.get("features", ())}
        if self.record and (size := self.record.get("size")) is not None:
            traits |= {f"more than {limit:,} elements" for limit in _SIZES if size > limit}
            traits |= {f"a size that is no multiple of {n}" for n in (2, 4, 8, 32) if size % n}
            if size < 2:
                traits.add("one element" if size else "no elements")
        worst = self.row.get("worst") if self.failed else None
        # A wrong element with operands of its own tells more than the name of its input class.
        in_class = "subnormal" in self.variant and not (worst and worst["inputs"])
        if in_class or (worst and worst.get("subnormal")):
            traits.add(SUBNORMAL)
        return frozenset(traits)


def gist(message: str) -> str:
    """The start of a message, without the numbers and dtypes that vary within one cause."""
    return _NUMBER.sub("", message.strip().partition("\n")[0])[:60]
