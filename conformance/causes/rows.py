"""What one row of the results says about where a fault may be."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property

from ..results import FAILURES, CaseRecord, FindingRecord, Row
from ..support.messages import gist, reason_in

_SIZES = (32, 256, 1024, 65_535)
_WORD = re.compile(r"[A-Za-z_][A-Za-z_]{3,}(?:\.[A-Za-z_]+)*")


@dataclass(frozen=True, eq=False)
class Evidence:
    """A case that a backend attempted. Of a failure that was shrunk, it tells what was left."""

    row: Row
    record: CaseRecord | None
    listings: Mapping[str, str]

    @cached_property
    def _id(self) -> list[str]:
        return [*self.row["case"].split("/", 3), "", "", ""]

    @property
    def named_op(self) -> str:
        return self._id[1]

    @property
    def input_class(self) -> str:
        return self._id[3].rpartition("-")[2]

    @property
    def failed(self) -> bool:
        return self.row["status"] in FAILURES

    @property
    def was_shrunk(self) -> bool:
        return "smallest" in self.row

    def _listed(self, key: str) -> list[str]:
        graph: Mapping[str, object] = self.row.get("smallest") or self.record or {}
        listed = graph.get(key)
        return listed if isinstance(listed, list) else []

    @cached_property
    def ops(self) -> tuple[str, ...]:
        """A view is often made visible by `contiguous`, which then does not count."""
        ops = self._listed("ops") or ["cast" if self.named_op.startswith("to_") else self.named_op]
        return tuple(op for op in ops if op != "contiguous") or ("contiguous",)

    @property
    def features(self) -> list[str]:
        return self._listed("features")

    @property
    def lone_op(self) -> str | None:
        return self.ops[0] if len(self.ops) == 1 else None

    @property
    def dtype(self) -> str:
        return self.row["smallest"]["dtype"] if self.was_shrunk else self._id[2]

    @cached_property
    def dtypes(self) -> frozenset[str]:
        """All that the graph names."""
        return frozenset([self.dtype, *self._listed("dtypes")])

    @cached_property
    def finding(self) -> FindingRecord:
        """The first finding that no deviation excuses."""
        findings = self.row.get("findings", [])
        unexplained: FindingRecord = {"check": self.row["status"], "message": ""}
        return next((f for f in findings if not f.get("deviations")), unexplained)

    @cached_property
    def kind(self) -> tuple[str, str]:
        """The check and the gist of the message. Failures of two kinds have two causes."""
        check = self.finding["check"]
        return check, "" if check in ("value", "shape") else gist(self.finding["message"])

    @property
    def complaint(self) -> str:
        check, reason = self.finding["check"], reason_in(self.finding["message"])
        if check == "value":
            return "wrong values"
        return f"{check} ({reason[:80]}{'...' * (len(reason) > 80)})" if reason else check

    @cached_property
    def traits(self) -> frozenset[str]:
        """What the case may have in common with cases of other ops, in words that follow "with"."""
        traits = {f"the variant `{word}`" for word in self._id[3].split("-") if word}
        traits |= {f"the feature `{name}`" for name in self.features}
        if self.record and (size := self.record.get("size")) is not None:
            traits |= {f"more than {limit:,} elements" for limit in _SIZES if size > limit}
            traits |= {f"a size that is no multiple of {n}" for n in (2, 4, 8, 32) if size % n}
            if size < 2:
                traits.add("one element" if size else "no elements")
        return frozenset(traits)

    @cached_property
    def code_words(self) -> frozenset[str]:
        """The words of its generated code. Only the first listing counts."""
        key = next(iter(self.row.get("listings", {}).values()), "")
        return _words(self.listings.get(key, ""))


@cache  # many cases share a kernel
def _words(code: str) -> frozenset[str]:
    return frozenset(_WORD.findall(code))
