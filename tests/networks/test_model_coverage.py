"""A model conforms only if every node that computes was checked."""

import numpy as np
import onnx
import pytest

WEIGHT = np.linspace(-1, 1, 32, dtype="float32").reshape(8, 4)
LOG = "m (float[n, 8] x) => (float[] y) { [log] l = Log(x)  [product] y = MatMul(l, w) }"

DECODER = """
m (int64[batch, new] input_ids, int64[batch, "past + 1"] attention_mask,
   float[batch, 1, past, 16] past_key, float[batch, 1, past, 16] past_value)
  => (float[] logits, float[] key, float[] value) {
    x = Gather(table, input_ids)
    normal = SimplifiedLayerNormalization(x, gain)
    qkv = com.microsoft.MatMulNBits<K = 32, N = 64, block_size = 32>(normal, packed, scales)
    one = Constant<value_ints = [1]>()
    count = ReduceSum<keepdims = 0>(attention_mask, one)
    last = Sub(count, one)
    lasts = Cast<to = 6>(last)
    length = Shape<start = 1>(attention_mask)
    total = Cast<to = 6>(length)
    mixed, key, value = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1,
        do_rotary = 1>(qkv, "", "", past_key, past_value, lasts, total, cos, sin)
    out = com.microsoft.SkipSimplifiedLayerNormalization(mixed, x, gain)
    logits = com.microsoft.FusedMatMul<transB = 1>(out, table)
}
"""


@pytest.fixture
def check(project, build_model):
    def run(text, *arguments, backend="numpy", inputs=None, **weights):
        onnx.save(build_model(text, **weights), project.path / "m.onnx")
        if inputs:
            np.savez(project.path / "in.npz", **inputs)
            arguments += ("--inputs", "in.npz")
        return project.conformance("model", "m.onnx", "-b", backend, *arguments)

    return run


def test_a_fused_decoder_with_a_cache_is_wholly_checked(check):
    random = np.random.default_rng(0)
    angles = np.outer(range(64), np.linspace(0.1, 1, 8))
    floats = {
        "table": random.normal(size=(40, 32)),
        "gain": random.normal(size=32),
        "scales": random.uniform(0.01, 0.03, 64),
        "cos": np.cos(angles),
        "sin": np.sin(angles),
    }
    weights = {name: x.astype("float32") for name, x in floats.items()}
    weights["packed"] = random.integers(0, 256, (64, 1, 16), "uint8")
    done = check(DECODER, "--size", "new=3", "--size", "past=5", backend="onnxruntime", **weights)
    assert done.status == 0, done.out + done.err
    assert "past + 1=8" in done.out
    assert "No node is wrong, of 9 checked. The whole model conforms too." in done.out


@pytest.mark.parametrize(
    ("x", "reason"), [(-np.ones((2, 8)), "results are NaN"), (np.ones((0, 8)), "result is empty")]
)
def test_results_that_are_nan_or_empty_check_nothing(check, x, reason):
    done = check(LOG, inputs={"x": x}, w=WEIGHT)
    assert done.status == 3, done.out + done.err
    assert "numpy: 2 of 2 nodes not checked" in done.out
    assert reason in done.out.splitlines()[-1]


def test_a_known_error_is_not_a_check(check):
    text = """m (float16[4] x, float16[2] u) => (float16[] y) {
        y = ScatterElements<reduction = "add">(x, at, u) }"""
    done = check(text, backend="onnxruntime", at=np.array([0, 2]))
    assert done.status == 3, done.out + done.err
    assert "a known fault leaves no answer" in done.out.splitlines()[-1]


def test_a_model_that_does_not_run_as_a_whole_does_not_conform(check, project, planted):
    done = check(LOG, backend=planted(project, "OneOpAtATime")[1], w=WEIGHT)
    assert done.status == 3, done.out + done.err
    assert "the model does not run as a whole" in done.out.splitlines()[-1]


def test_a_node_that_is_not_imported_is_named_and_can_be_waived(check, project):
    text = "m (float[4, 3, 3] x) => (float[4] z) { e = Exp(x)  [hard] d = Det(e)  z = Neg(d) }"
    done = check(text)
    assert done.status == 3, done.out + done.err
    assert "Not imported: hard (Det)" in done.out
    assert "numpy: 1 of 3 nodes not checked: Det. The first is hard, node 1" in done.out
    assert check(text, "--min-checked", 0.5, backend="onnxruntime").status == 0
    rows = project.rows("onnxruntime", "conformance-model")
    assert {case.split("/")[1] for case in rows if rows[case]["values"]} == {"Exp", "Neg", "whole"}


def test_the_users_own_model_cases_file_is_kept(check, project):
    project.write("mine/model_cases.py", "# my own\n")
    done = check(LOG, "--out", "mine", w=WEIGHT)
    assert (done.status, done.out) == (2, "")
    assert "model_cases.py was not written by" in done.err
    assert (project.path / "mine/model_cases.py").read_text() == "# my own\n"


def test_an_old_onnx_is_named_with_the_version_needed(check, project):
    project.write("old/onnx.py", "__version__ = '1.14.1'")
    project.env["PYTHONPATH"] = str(project.path / "old")
    done = check(LOG, w=WEIGHT)
    assert done.status == 2
    assert "onnx 1.14.1 is too old: 1.17 or later is needed" in done.err
