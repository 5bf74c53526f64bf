"""What one row of the results says about where a fault may be."""

import math
import re
from dataclasses import dataclass
from functools import cached_property

from ...model.dtypes import DTYPES, FORMATS
from ...results import FAILURES, CaseRecord, FindingRecord, Row
from .parts import CARRIERS

_DTYPE = re.compile(rf"\b({'|'.join(DTYPES)})\b")
_SHAPE = re.compile(r"\w\[((?:\d{1,12}(?:, )?){0,8})\]")
_NUMBER = re.compile(r"0x[0-9a-f]+|\d+(?:, ?\d*)*|\b(?:b?float|u?int)\d+|\bbool\b")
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
        text = self.record["graph"] if self.record else self.named_op.replace("_", " ")
        return frozenset([self.dtype, *_DTYPE.findall(text)])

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
        shapes = _SHAPE.findall(self.record["graph"]) if self.record else []
        if shapes:
            size = max(math.prod(map(int, re.findall(r"\d+", shape))) for shape in shapes)
            traits |= {f"more than {limit:,} elements" for limit in _SIZES if size > limit}
            traits |= {f"a size that is no multiple of {n}" for n in (2, 4, 8, 32) if size % n}
            if size < 2:
                traits.add("one element" if size else "no elements")
        if "subnormal" in self.variant or self._worst_is_subnormal():
            traits.add(SUBNORMAL)
        return frozenset(traits)

    def _worst_is_subnormal(self) -> bool:
        if not (self.failed and "worst" in self.row):
            return False
        worst = self.row["worst"]
        normal = max((FORMATS[d].smallest_normal for d in self.dtypes if d in FORMATS), default=0)
        return any(0 < abs(_value(text)) < normal for text in [*worst["inputs"], worst["wanted"]])


def gist(message: str) -> str:
    """The start of a message, without the numbers and dtypes that vary within one cause."""
    return _NUMBER.sub("", message.strip().partition("\n")[0])[:60]


def _value(text: str) -> float:
    try:
        return float(text.partition(" ")[0])
    except ValueError:
        return math.nan
