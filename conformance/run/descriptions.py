"""Wrong values in words, from the records that the results keep of them."""

from ..numerics.display import describe_error
from ..oracle.findings import SYMPTOMS
from ..results import FindingRecord, Sample


def describe_finding(
    finding: FindingRecord, worst: Sample | None, brief: bool = False
) -> tuple[str, str]:
    """What is wrong, and for values the worst of them."""
    if not worst or "compared" not in finding:
        return finding["message"].strip(), ""
    count = finding["wrong"]
    summary = f"{count:,} of {finding['compared']:,} values {'is' if count == 1 else 'are'} wrong"
    summary += f" ({finding['where']})" if "where" in finding else ""
    text = describe_sample(worst, brief)
    if (symptom := finding.get("symptom")) is None:  # integers have no error in ULP
        return summary, text
    if worst["ulp"] is None:
        return summary, f"{text}: {SYMPTOMS[symptom]}"
    rule = "" if brief else f", {worst['rule']}"
    return summary, f"{text}: {describe_miss(worst)}{rule}"


def describe_sample(sample: Sample, brief: bool = False) -> str:
    """`brief` leaves out the hex that follows each number, which would double the line."""
    numbers = (*sample["inputs"], sample["got"], sample["wanted"])
    *inputs, got, wanted = (number.split()[0] if brief else number for number in numbers)
    where = " and ".join(inputs) or f"index {sample['index']}"
    return f"at {where} got {got}, wanted {wanted}"


def describe_miss(sample: Sample) -> str:
    error, bound = describe_error(sample["ulp"]), describe_error(sample["bound"])
    return f"{'just over ' * (error == bound)}{error} against a bound of {bound}"
