"""What a backend with a recorded fault does at the place that is selected."""

import math
from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from ..graph.dtypes import FORMATS
from ..oracle.findings import SYMPTOMS

Range = tuple[float, float]
Ceiling = Annotated[float, Meta(gt=0, le=FORMATS["float64"].largest)]
Share = Annotated[float, Meta(gt=0, le=1)]

# The symptoms that have a size, which max_ulp and max_abs can limit.
MEASURABLE = ("inexact", "flushed")

_ANY_ULP, _ANY_ERROR = 2.0**52, 1e30  # ceilings this high leave no digit checked


@dataclass(frozen=True)
class Effect:
    """What is computed in the op's place, limits on the error, or both."""

    behaviour: str = ""
    computes_in: str = ""
    becomes: str = ""
    max_of_terms: Share | None = None
    symptom: tuple[str, ...] = ()
    input_range: tuple[Range, ...] = ()
    max_ulp: Ceiling | None = None
    max_abs: Ceiling | None = None
    max_share: Share | None = None
    chaotic: bool = False  # values within its limits count as unchecked

    @property
    def predicts(self) -> bool:
        """Whether it says how the backend computes the op, and so needs the op's operands."""
        return bool(self.behaviour or self.computes_in or self.becomes or self.max_of_terms)

    @property
    def has_ceiling(self) -> bool:
        return self.max_ulp is not None or self.max_abs is not None

    @property
    def symptoms(self) -> tuple[str, ...]:
        """The ways in which a value may be wrong. A ceiling rules out the infinite errors."""
        return self.symptom or (MEASURABLE if self.has_ceiling else tuple(SYMPTOMS))

    @property
    def takes_any_value(self) -> bool:
        """Whether an element that it reaches may hold any finite number."""
        if self.predicts or "inexact" not in self.symptoms:
            return False
        return (self.max_ulp or math.inf) >= _ANY_ULP and (self.max_abs or math.inf) >= _ANY_ERROR

    def checks_no_digit(self, dtype: str) -> bool:
        """Whether nonsense of this dtype would be within its limits."""
        if dtype in FORMATS and self.max_ulp and self.max_abs is None:
            return self.chaotic or self.max_ulp * FORMATS[dtype].epsilon >= 1
        return self.chaotic or self.takes_any_value

    def __str__(self) -> str:
        behaviour = self.behaviour.replace("-", " ").replace("nan", "NaN")
        clauses = [
            self.behaviour and f"it {behaviour}",
            self.computes_in and f"it is computed in {self.computes_in}",
            self.becomes and f"it is computed as {self.becomes}",
            self.max_of_terms and f"an error of at most {self.max_of_terms:g} of the terms' size",
            self.symptom and "only " + ", or ".join(SYMPTOMS[name] for name in self.symptom),
            self.input_range and "an input " + " or ".join(map(_in_words, self.input_range)),
            self.max_ulp and f"at most {self.max_ulp:g} ULP",
            self.max_abs and f"an absolute error of at most {self.max_abs:g}",
            self.chaotic and "chaotic, so the values are unchecked",
            self.max_share and f"at most {100 * self.max_share:g}% of the values",
        ]
        return "; ".join(str(clause) for clause in clauses if clause)


def _in_words(span: Range) -> str:
    low, high = span
    if math.isnan(low):
        return "that is NaN"
    return f"of {low:g}" if low == high else f"from {low:g} to {high:g}"
