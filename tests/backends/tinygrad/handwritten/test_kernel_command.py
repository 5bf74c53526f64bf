"""`conformance kernel` on kernels that are right, kernels that are wrong, and bad calls."""

import importlib.util
import platform
import re

import pytest

from conformance.run import catalogue

LARGE_SUM = "reduce/sum/float32/4096x4096-exact"
SUM = "reduce/sum/float32/1024-exact"  # whole cache lines

x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="the kernel is for x86-64")


def summing(count="LENGTH1", then=""):
    return f"""
    void kernel(float *out, const float *x) {{
        double sum = 0;
        for (long i = 0; i < {count}; i++) sum += x[i];
        *out = sum;
        {then}
    }}"""


def test_the_generated_kernel_is_a_file_to_start_from_and_an_edit_to_it_is_what_runs(
    command, check
):
    case = "binary/subtract/float32/ordinary"
    shown = command("--case", case, "--show")
    assert "Parameter 0 is the output" in shown.text
    assert "Parameter 2 is input b" in shown.text

    right = check(shown.text, case)
    assert (right.status, right.timed) == (0, True)
    graph = catalogue.find_case(case).graph
    sharing = [case.id for case in catalogue.select(["binary/subtract"], "full").by_graph()[graph]]
    assert len(sharing) > 3
    assert re.findall(r"^pass +(\S+)", right.text, re.M) == sharing

    edited = check(shown.text.replace("-val1[2]", "+val1[2]"), case)
    assert (edited.status, edited.timed) == (1, False)


def test_the_users_code_is_what_runs_and_what_is_timed(check):
    slow = summing(then="int usleep(unsigned); usleep(20000);")
    verdict = check(slow, "reduce/sum/float32/65536-exact")
    assert verdict.status == 0
    best, unit = verdict.row("yours")[:2]
    assert float(best) * {"ms": 1e-3, "s": 1}[unit] >= 0.02
    assert verdict.row("NumPy")[-2] == "GB/s"
    assert verdict.row("tinygrad, as one kernel")
    assert verdict.row("tinygrad, as it splits it")


def test_a_sum_that_drops_16_of_16_million_elements_fails(check):
    verdict = check(summing("LENGTH1 - 16"), LARGE_SUM)
    assert (verdict.status, verdict.timed) == (1, False)
    assert f"fail     {LARGE_SUM}" in verdict.text


WRONG = {
    "only loads": (
        "void kernel(float *out, volatile float *x) { for (int i = 0; i < LENGTH1; i++) x[i]; }",
        f"fail     {SUM}",
    ),
    "adds an element from past the end": (summing("LENGTH1 + 1"), "reads just past the end"),
    "loads an element from past the end, and drops it": (
        summing(then="((volatile float *)x)[LENGTH1];"),
        "SIGSEGV: it reads just past the end",
    ),
    "reads far past the end": (summing("LENGTH1 + 100"), "look for a read or a write outside"),
    "writes past the end": (summing(then="out[1] = 0;"), "wrote past the end of the output"),
    "changes its input": (summing(then="((float *)x)[5] = 99;"), "changed input 0 at element 5"),
    "is right only at first": (
        summing(then="static int calls; if (++calls > 20) *out += 1;"),
        "went wrong when it was called repeatedly",
    ),
    "crashes when it is loaded": (
        "__attribute__((constructor)) void early(void) { __builtin_trap(); }" + summing(),
        "crash before the first call",
    ),
}


@pytest.mark.parametrize(("source", "diagnosis"), WRONG.values(), ids=WRONG)
def test_a_wrong_kernel_gets_its_diagnosis_and_no_time(check, source, diagnosis):
    verdict = check(source, SUM)
    assert (verdict.status, verdict.timed) == (1, False)
    assert diagnosis in verdict.text


def test_a_kernel_that_hangs_costs_one_timeout(check):
    source = "int pause(void); void kernel(void) { for (;;) pause(); }"
    verdict = check(source, SUM, "--timeout", "3")
    assert verdict.status == 1
    assert verdict.text.count("no answer in 3 s") == 1
    assert "not-run" in verdict.text


@x86_only
def test_native_assembly_is_timed_and_may_have_another_name(check):
    source = """
    .globl total
    total:
        xorps %xmm0, %xmm0
        xor %eax, %eax
    1:  addss (%rsi,%rax,4), %xmm0
        inc %rax
        cmp $33, %rax
        jne 1b
        movss %xmm0, (%rdi)
        ret
    """
    verdict = check(source, "reduce/sum/float32/33-exact", "--function", "total", name="mine.s")
    assert (verdict.status, verdict.timed) == (0, True)


def test_matrix_products_are_counted_in_flops(check):
    source = """
    void kernel(float *c, const float *a, const float *b) {
        for (int i = 0; i < 64 * 64; i++) {
            float sum = 0;
            for (int k = 0; k < 64; k++) sum += a[i / 64 * 64 + k] * b[k * 64 + i % 64];
            c[i] = sum;
        }
    }"""
    verdict = check(source, "matmul/matmul/float32/64x64x64-exact")
    assert verdict.row("yours")[-2] == "GFLOP/s"


@pytest.mark.parametrize(
    ("source", "case", "message"),
    [
        ("void kernel(void) {\n  oops;\n}", SUM, "mine.c:2:3: error: use of undeclared identifier"),
        ("void other(void) {}", SUM, "has no function `kernel`"),
        ("void gone(void); void kernel(void) { gone(); }", SUM, "undefined symbol: gone"),
        (summing(), "softmax/softmax/float32/64x256-ordinary", "schedules 3 kernels"),
        (summing(), "binary/add/float32/edge-0x4-ordinary", "no kernel to replace"),
        (summing(), "reduce/sum/float32/4096x4096-exakt", "Did you mean"),
    ],
)
def test_what_cannot_be_run_says_why(check, source, case, message):
    verdict = check(source, case)
    assert verdict.status == 2
    assert message in verdict.text
    assert "Traceback" not in verdict.text


def test_bad_files_are_refused(command, check):
    assert "does not exist" in command("missing.c", "--case", SUM).text
    assert "--show" in command("--case", SUM).text
    assert "must be C" in check("", SUM, name="mine.rs").text
    assert "not the name of a function" in check("", SUM, "--function", "a:b").text


@x86_only
def test_without_unicorn_foreign_code_is_not_checked(command, examples, monkeypatch):
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name: None if name == "unicorn" else find_spec(name)
    )
    verdict = command(examples / "sum_neon.S", "--case", SUM)
    assert verdict.status == 3
    assert "backend-conformance[unicorn]" in verdict.text
