"""Wrong values in words, from the records that the results keep of them."""

from ..oracle.diagnosis import describe_values
from ..results import FindingRecord, Sample


def describe_finding(
    finding: FindingRecord, worst: Sample | None, brief: bool = False
) -> tuple[str, str]:
    """What is wrong, and for values the worst of them."""
    if not worst or "compared" not in finding:
        return finding["message"].strip(), ""
    counts = finding["wrong"], finding["compared"]
    summary, detail = describe_values(*counts, worst, finding.get("symptom"), brief)
    return summary + (f" ({finding['where']})" if "where" in finding else ""), detail
