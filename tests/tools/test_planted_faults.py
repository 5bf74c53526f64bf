"""A few planted faults, on the cases around them. `nox -s faults` runs them all on every case."""

import runpy
from pathlib import Path

HUNT = runpy.run_path(str(Path(__file__).parents[2] / "tools/faults/hunt.py"))
FAULTS = HUNT["planted_faults"]()
QUICK = [
    "sqrt_off_by_200_ulp",
    "float_to_half_truncates",
    "uint32_compared_as_signed",
    "int64_multiplied_in_32_bits",
    "ceil_segfaults",
    "subnormals_flushed",
    "writes_one_element_past_the_output",
    "negation_loses_minus_zero",
]
CASES = [
    "unary/{sqrt,rsqrt}/float32",
    "unary/negative/float32/[os][rp]*",
    "unary/ceil/float64/ordinary",
    "unary/relu/float32/ordinary",
    "binary/less/uint32",
    "binary/multiply/int64",
    "binary/multiply/float32/[ost]*",
    "cast/to_float16/float32/[ot]*",
    "softmax/*norm/float32/rows-ordinary",
]


def test_each_fault_is_caught_and_named_with_deviations_in_force():
    first = HUNT["hunt"]([HUNT["CONTROL"], *QUICK], [*CASES, "-j", "1"])
    assert first.pop(HUNT["CONTROL"]) is None
    named = {name: cause and cause.op for name, cause in first.items()}
    assert named == {name: FAULTS[name][0] for name in QUICK}
