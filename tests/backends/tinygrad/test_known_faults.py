"""Faults that reached tinygrad 0.14: a general case finds each, and a deviation records it."""

from importlib import metadata

import pytest

from conformance import Unavailable
from conformance.deviations import excuse
from conformance.run import catalogue
from conformance.run.checker import Checker, Reference
from conformance.support.discovery import find_backend
from conformance.worker import Worker

pytestmark = pytest.mark.skipif(
    not metadata.version("tinygrad").startswith("0.14."), reason="these are tinygrad 0.14's faults"
)

CPU = ("tinygrad:CPU", "ctypes")
LLVM = ("tinygrad:CPU:LLVM",)
LVP = ("tinygrad:CPU:LVP", "lvp")
X86 = ("tinygrad:CPU:X86",)
ALL = CPU + LLVM + LVP + X86

# The backends, the case, its status without deviations, and words of the diagnosis.
FAULTS = [
    # x[1:].contiguous() + 1 loads a vector from an unaligned address.
    (CPU + LLVM, "binary/subtract/float32/offset-contiguous-a-ordinary", "crash", "SIGSEGV"),
    # An op is missing for a dtype.
    (LVP, "unary/sqrt/float64/ordinary", "crash", "SIGABRT"),
    (LVP, "unary/log/float64/ordinary", "crash", "SIGABRT"),
    (LVP, "unary/sin/float64/ordinary", "crash", "SIGABRT"),
    (LVP + X86, "reduce/max/bfloat16/33-ordinary", "error", "verification failed"),
    # int32 2 ** 10 is 1149239296, the bits of the float 1024.
    (LLVM + LVP + X86, "binary/power/int32/1021-ordinary", "fail", "are wrong"),
    # In uint8, (200 + 100) // 2 is 150, and 200 + the constant 100 is not less than 50.
    (CPU, "fused/add-floor_divide/uint8/wrapping", "fail", "are wrong"),
    (ALL, "fused/add-less/uint8/constant-wrapping", "fail", "got False, wanted True"),
    # 1e5 survives a cast to float16 and back.
    (ALL, "fused/cast-cast/float32/through-float16-huge", "fail", "inf"),
    # 3e9 becomes 2^31 or so as a uint32.
    (LVP + X86, "cast/to_uint32/float32/upper-half", "fail", "got 214748364"),
    # float64 to float16 rounds twice.
    (ALL, "cast/to_float16/float64/near-ties", "fail", "correctly rounded"),
    # The float16 1e-5 is 0 as a float32.
    (LLVM, "cast/to_float32/float16/subnormal", "fail", "0.0, wanted"),
    # A NaN with a payload in its low bits is infinite as a bfloat16.
    (LVP + X86, "cast/to_bfloat16/float32/special", "fail", "inf, wanted nan"),
    # NaN is lost in a maximum, and 1 >= NaN is true.
    (ALL, "reduce/max/float32/rows-nan", "fail", "wanted nan"),
    (ALL, "binary/greater_equal/float32/special", "fail", "got True, wanted False"),
    (LVP, "binary/maximum/float32/constant-0-special", "fail", "wanted nan"),
    # inf * 0 is 0, 0 / 0 is 1 for x / x, and 41 // 41 is 0.
    (ALL, "binary/multiply/float32/constant-0-special", "fail", "got 0.0"),
    (ALL, "binary/divide/float32/same-special", "fail", "got 1.0"),
    (ALL, "binary/floor_divide/float32/constant-41-multiples", "fail", "got 0.0, wanted 1.0"),
    # floor(sqrt(25)) is 4.
    (LLVM + LVP, "fused/sqrt-floor/float32/exact", "fail", "are wrong"),
    # tanh(1e-8) is 0, and asinh(-5000) is -inf or NaN.
    (ALL, "unary/tanh/float32/tiny", "fail", "ULP against a bound of 5"),
    (ALL, "unary/asinh/float32/large", "fail", "wanted -"),
    # sin(1e10) is -1, and cos(1e8) is -0.93.
    (LVP, "unary/sin/float32/huge", "fail", "ULP against a bound of 4"),
    (ALL, "unary/cos/float32/huge", "fail", "ULP against a bound of 4"),
    # The float16 softmax of 70,000 equal values is 0.
    (CPU + LVP + X86, "softmax/softmax/float16/70000-equal", "fail", "got 0.0"),
]


@pytest.mark.parametrize("backend", ALL)
def test_each_known_fault_is_found_and_recorded(backend):
    with Worker(find_backend(backend)) as worker:
        try:
            entries = Checker(worker).deviations
        except Unavailable as error:
            if backend == "ctypes":
                raise  # or a machine without the toolchain would pass by skipping everything
            pytest.skip(str(error))
        bare = Checker(worker, use_deviations=False)

        for backends, case_id, status, words in FAULTS:
            if backend in backends:
                case = catalogue.find_case(case_id)
                assert case.level != "full"
                outcome = bare.check(Reference(case))
                assert outcome.row["status"] == status, case_id
                assert words in outcome.unexcused[0].message, case_id
                for finding in outcome.unexcused:
                    assert excuse(finding, case_id, entries, case.graph), case_id


def test_the_command_fails_only_without_deviations(project):
    cases = ["binary/subtract/float32/offset-contiguous-a-ordinary", "binary/divide/*/same-special"]
    command = ["run", *cases, "-b", "ctypes", "-j", "1"]

    assert project.conformance(*command, "--no-deviations").status == 1
    assert {row["status"] for row in project.rows("ctypes").values()} == {"fail", "crash"}

    done = project.conformance(*command)
    assert done.status == 0
    assert {row["status"] for row in project.rows("ctypes").values()} == {"known"}
    assert "Stale" not in done.out
