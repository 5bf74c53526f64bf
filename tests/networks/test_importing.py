"""What becomes of a model's nodes, and what they are read as."""

import tracemalloc

import numpy as np
import pytest

from conformance.onnx.importer.rules import RULES
from conformance.support.errors import UsageError

WEIGHT = np.linspace(-1, 1, 32, dtype="float32").reshape(8, 4)


def states(network):
    return [step.state for step in network.steps]


def test_made_up_inputs_keep_the_activations_finite(imported):
    network = imported(
        "m (float[2, 8] x) => (float[] y) { l = Log(x)  y = MatMul(l, w) }", w=WEIGHT
    )
    assert np.isfinite(network.values["y"]).all()


def test_made_up_inputs_fit_a_decoders_cache(imported):
    network = imported(
        """m (int64[b, new] ids, int64[b, new] position_ids, float[b, total] mask,
              float[b, 2, past, 4] past_key, bool[1] use_cache_branch)
          => (float[] y) { y = Neg(mask) }""",
        sizes={"new": 2, "past": 5},
    )
    assert network.values["mask"].shape == (1, 7)
    assert network.values["position_ids"].tolist() == [[5, 6]]
    assert network.values["use_cache_branch"].all()


def test_the_branch_that_the_inputs_take_is_imported(imported):
    branches = """<then_branch = a () => (float[5] t) { u = Abs(x)  t = Neg(u) },
                   else_branch = b () => (float[5] t) { u = Exp(x)  t = Sqrt(u) }>"""
    network = imported(f"""m (float[5] x, bool use_cache) => (float[5] y, float[5] z) {{
        [first] y = If(use_cache) {branches}
        no = Not(use_cache)
        [second] z = If(no) {branches}
    }}""")
    imports = [step.name for step in network.steps if step.state == "imported"]
    assert imports == ["first/u", "first/t", "no", "second/u", "second/t"]
    x = network.values["x"]
    assert (network.values["y"] == -np.abs(x)).all()
    np.testing.assert_allclose(network.values["z"], np.exp(x / 2), rtol=1e-6)


def test_what_reads_a_weight_in_a_constant_node_is_not_folded(imported):
    network = imported("""m (float[2] x) => (float[] y) {
        w = Constant<value = float[2, 2] {1, 2, 3, 4}>()  s = MatMul(w, w)  y = Mul(s, x) }""")
    assert states(network) == ["folded", "imported", "imported"]


def test_nodes_out_of_order_are_sorted_and_a_cycle_is_refused(imported):
    network = imported("m (float[2] x) => (float[] z) { z = Neg(y)  y = Abs(x) }")
    assert [step.op for step in network.steps] == ["Abs", "Neg"]
    with pytest.raises(UsageError, match="depends on itself"):
        imported("m (float[2] x) => (float[] z) { z = Neg(y)  y = Add(x, z) }")


@pytest.mark.parametrize(
    ("declared", "product"), [("<float[3, 8] y>", "imported"), ("", "not-imported")]
)
def test_what_follows_an_unknown_node_is_still_checked(imported, declared, product):
    network = imported(
        f"m (float[3, 5] x) => (float[] v) {declared}"
        "{ [secret] y = mine.Secret(x)  z = Neg(y)  p = MatMul(z, w)  v = Abs(p) }",
        w=WEIGHT,
    )
    assert states(network) == ["not-imported", "imported", product, "imported"]
    assert network.steps[2].is_consequence == (not declared)


@pytest.mark.parametrize(
    "node", ["Add<broadcast = 1>(x, x)", "MaxPool<kernel_shape = [1], broadcast = 1>(x)"]
)
def test_an_attribute_that_a_rule_does_not_know_is_not_ignored(imported, node):
    (step,) = imported(f"m (float[1, 1, 5] x) => (float[1, 1, 5] y) {{ y = {node} }}").steps
    assert step.state == "not-imported"
    assert "its rule does not know the attribute broadcast" in step.reason


def test_a_product_that_may_round_its_activations_is_not_judged(imported):
    network = imported(
        """m (float[1, 16] x) => (float[] z) { y = com.microsoft.MatMulNBits<K = 16, N = 2,
        block_size = 16, accuracy_level = 4>(x, b, s)  z = Neg(y) }""",
        b=np.full((2, 1, 8), 0x99, "uint8"),
        s=np.ones(2, "float32"),
    )
    assert states(network) == ["not-imported", "imported"]
    np.testing.assert_allclose(network.values["y"], [[network.values["x"].sum()] * 2], rtol=1e-5)


def test_a_shape_that_is_not_the_declared_one_is_a_misreading_unless_onnx_agrees(
    imported, monkeypatch
):
    text = "m (float[2, 3] x) => (float[{}] y) {{ y = Transpose(x) }}"
    assert states(imported(text.format("9, 9"))) == ["imported"]
    monkeypatch.setitem(RULES, "Transpose", RULES["Identity"])
    (step,) = imported(text.format("3, 2")).steps
    assert step.reason == "the file declares float32[3, 2], not float32[2, 3]"


@pytest.mark.parametrize(
    "nodes",
    [
        "t = Transpose(x)  y = MatMul(x, t)",
        "n = Constant<value_ints = [65536, 65536]>()  y = ConstantOfShape(n)",
    ],
)
def test_a_huge_intermediate_is_refused_from_its_shape(imported, nodes):
    with pytest.raises(UsageError, match=r"shape \[65536, 65536\], over the limit"):
        imported(f"m (float[65536, 1] x) => (float[] y) {{ {nodes} }}")


@pytest.mark.parametrize(
    ("mode", "operands", "rows"),
    [
        ("asymmetric", '"", length', np.arange(44) * 20 // 44),
        ("asymmetric", "scales", np.arange(44) * 20 // 44),
        ("tf_half_pixel_for_nn", '"", length', (2 * np.arange(44) + 1) * 20 // 88),
    ],
)
def test_a_nearest_resize_reads_the_exact_rows(imported, mode, operands, rows):
    network = imported(
        f"""m (float[20] x) => (float[] y) {{ y = Resize<nearest_mode = "floor",
            coordinate_transformation_mode = "{mode}">(x, "", {operands}) }}""",
        length=np.array([44]),
        scales=np.float32([2.2]),
    )
    assert states(network) == ["imported"]
    assert (network.values["y"] == network.values["x"][rows]).all()


def test_an_old_prelu_has_a_slope_for_each_channel(imported):
    slope = np.float32([1, 2, 4])
    values = imported("m (float[1, 3, 3] x) => (float[] y) { y = PRelu(x, s) }", 6, s=slope).values
    assert (values["y"] == np.where(values["x"] > 0, 1, slope[:, None]) * values["x"]).all()


def test_an_exponent_is_not_rounded_to_the_base(imported):
    weights = {"b": np.float16([60000, 2]), "e": np.float32(0.9995)}
    values = imported("m (float x) => (float16[] y) { y = Pow(b, e) }", **weights).values
    assert values["y"][0] == np.float16(60000 ** float(weights["e"]))


def test_an_old_dropouts_mask_has_the_inputs_dtype(imported):
    network = imported("m (float[4] x) => (float[4] y, float[4] m) { y, m = Dropout(x) }", 7)
    assert (states(network), network.values["m"].dtype) == (["imported"], np.float32)


def test_the_top_none_is_empty(imported):
    text = "m (float[2, 4] x) => (float[] y, int64[] i) { y, i = TopK(x, k) }"
    network = imported(text, k=np.array([0]))
    assert (states(network), network.values["i"].shape) == (["imported"], (2, 0))


def test_a_batch_norm_that_is_not_spatial_has_parameters_for_each_element(imported):
    p = np.arange(1, 7, dtype="float32").reshape(2, 3)
    text = (
        "m (float[4, 2, 3] x) => (float[] y) { y = BatchNormalization<spatial = 0>(x, p, p, p, p) }"
    )
    network = imported(text, 7, p=p)
    right = (network.values["x"] - p) / np.sqrt(p + 1e-5) * p + p
    assert states(network) == ["imported"]
    np.testing.assert_allclose(network.values["y"], right, atol=1e-5)


def test_memory_does_not_grow_with_the_number_of_nodes(imported):
    def peak(count):
        nodes = " ".join(f"x{n + 1} = Neg(x{n})" for n in range(count))
        tracemalloc.start()
        imported(f"m (float[50000] x0) => (float[] x{count}) {{ {nodes} }}")
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(40) < 1.5 * peak(3)
