"""The rules for ONNX Runtime's own operators, each against ONNX Runtime on a generated node."""
# ruff: noqa: E501  (a node reads best on one line)

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper

from conformance.backends.frameworks.onnxruntime import OnnxRuntimeBackend
from conformance.networks import model_cases
from conformance.onnx.tensors import to_tensor, type_of
from conformance.oracle import Oracle

RANDOM = np.random.default_rng(0)


def f(*shape, scale=1.0):
    return (scale * RANDOM.normal(size=shape)).astype("float32")


def codes(*shape, dtype="uint8", top=None):
    limits = ml_dtypes.iinfo(dtype)
    low, high = (0, top) if top else (limits.min, limits.max + 1)
    return RANDOM.integers(low, high, shape).astype(dtype)


def ints(values, dtype="int32"):
    return np.array(values, dtype)


def scales(*shape):
    return RANDOM.uniform(0.01, 0.05, shape).astype("float32")


def node(operator, *inputs, outputs=("y",), **attributes):
    """The first input is the model's, and the others are its weights."""
    name = "-".join([operator, str(len(inputs)), *attributes])
    return pytest.param(operator, inputs, outputs, attributes, id=name)


X, W = f(2, 5, 16), f(16, 48, scale=0.3)
KEPT = ints([[1, 1, 1, 0, 0], [1, 1, 1, 1, 1]])
CACHE = ("y", "keys", "values")
ANGLES = [
    np.float32(function(np.outer(range(12), np.linspace(0.1, 1, 8))))
    for function in (np.cos, np.sin)
]
GROUPS = {"num_heads": 4, "kv_num_heads": 2, "outputs": CACHE}
TABLES = f(9, 16), f(7, 16), f(2, 16), f(16), f(16)
IDS = codes(2, 5, dtype="int32", top=9), codes(2, 5, dtype="int32", top=2)


def with_cache(past, new):
    """The operands of a GroupQueryAttention with heads of 16."""
    total = past + new
    cache = [f(1, 2, past, 16) if past else None for _ in "kv"]
    return f(1, new, 64), f(1, new, 32), f(1, new, 32), *cache, ints([total - 1]), ints(total)


def packed(count, bits=4, K=64, block_size=32, zeros=None, bias=None):
    blocks = -(-K // block_size)
    operands = f(2, 3, K), codes(count, blocks, block_size * bits // 8), scales(count * blocks)
    return node(
        "MatMulNBits", *operands, zeros, None, bias, K=K, N=count, bits=bits, block_size=block_size
    )


NODES = [
    node("FusedMatMul", f(2, 4, 3), f(2, 5, 4), transA=1, transB=1, alpha=0.3),
    node("FusedMatMul", f(3, 2, 6, 4), f(5, 2, 6, 4), transBatchA=1, transBatchB=1, transB=1),
    node("FusedGemm", f(3, 4), f(5, 4), f(5), transB=1, activation="LeakyRelu", activation_alpha=0.2),
    node("FusedConv", f(1, 4, 6, 5), f(2, 4, 3, 3), f(2), pads=[1, 0, 1, 2], activation="Relu"),
    node("FusedConv", f(1, 2, 4, 4), f(2, 2, 1, 1), f(2), f(1, 2, 4, 4), activation="Clip", activation_params=[-0.5, 1.0]),
    node("FusedConv", f(1, 2, 4, 4), f(2, 2, 3, 3), activation="HardSigmoid", activation_params=[0.3, 0.4]),
    node("Gelu", X),
    node("BiasGelu", X, f(16)),
    node("FastGelu", X, f(16)),
    node("QuickGelu", X, alpha=1.3),
    node("SkipLayerNormalization", X, f(5, 16), f(16), f(16), f(16), epsilon=0.1, outputs=("y", "", "", "sum")),
    node("SkipSimplifiedLayerNormalization", X, f(2, 5, 16), f(16), f(16), outputs=("y", "", "", "sum")),
    node("SimplifiedLayerNormalization", X, f(5, 16), axis=1, epsilon=0.1),
    node("EmbedLayerNormalization", *IDS, *TABLES, KEPT, outputs=("y", "lengths", "sum")),
    node("EmbedLayerNormalization", IDS[0], None, *TABLES[:2], None, *TABLES[3:], None, ints([[6, 2, 3, 0, 1]]), outputs=("y", "lengths")),
    node("Attention", X, W, f(48), KEPT, num_heads=2),
    node("Attention", X, W, f(48), ints([3, 5]), num_heads=2, scale=0.2),
    node("Attention", X, W, f(48), ints([4, 5, 1, 2]), None, f(1, 2, 5, 5), num_heads=2),
    node("Attention", X, f(16, 40, scale=0.3), f(40), num_heads=2, qkv_hidden_sizes=[16, 16, 8], unidirectional=1),
    node("Attention", X, W, f(48), None, f(2, 2, 2, 3, 8), num_heads=2, unidirectional=1, outputs=("y", "present")),
    node("QAttention", codes(2, 5, 16), codes(16, 48), f(48), scales(), scales(48) / 9, KEPT, codes(), codes(48), num_heads=2),
    node("MultiHeadAttention", X, f(2, 5, 16), f(2, 5, 8), f(40), KEPT, f(2, 1, 5, 5), num_heads=2),
    node("MultiHeadAttention", X, f(2, 2, 7, 8), f(2, 2, 7, 8), num_heads=2),
    node("MultiHeadAttention", X, f(2, 5, 16), f(2, 5, 16), None, None, None, f(2, 2, 3, 8), f(2, 2, 3, 8), num_heads=2, unidirectional=1, outputs=CACHE),
    node("GroupQueryAttention", *with_cache(0, 5), **GROUPS),
    node("GroupQueryAttention", *with_cache(4, 3), *ANGLES, do_rotary=1, **GROUPS),
    node("GroupQueryAttention", *with_cache(6, 1), *ANGLES, ints([[9]], "int64"), f(1, 4, 1, 7), do_rotary=1, rotary_interleaved=1, **GROUPS),
    node("GroupQueryAttention", *with_cache(4, 3), local_window_size=3, scale=0.1, **GROUPS),
    node("GroupQueryAttention", f(1, 3, 128), None, None, *with_cache(4, 3)[3:], **GROUPS),
    node("RotaryEmbedding", f(2, 5, 32), ints([3], "int64"), *ANGLES),
    node("RotaryEmbedding", f(2, 3, 5, 24), codes(2, 5, dtype="int64", top=12), *ANGLES, interleaved=1, num_heads=3, rotary_embedding_dim=16),
    packed(5),
    packed(5, K=96, zeros=codes(5 * 2), bias=f(5)),
    packed(5, K=40, block_size=16, zeros=f(5 * 3)),
    packed(5, bits=2, zeros=codes(5)),
    packed(5, bits=8, zeros=codes(5 * 2)),
    node("DynamicQuantizeMatMul", X, codes(16, 6), scales(6), codes(6), f(6)),
    node("MatMulIntegerToFloat", codes(2, 5, 16), codes(16, 6), scales(), scales(6), codes(), codes(6), f(6)),
    node("GatherBlockQuantized", codes(9, 16), IDS[0], scales(9, 2), block_size=16),
    node("GatherBlockQuantized", codes(9, 24), IDS[0], scales(9, 3), codes(9, 2), block_size=16),
    node("GatherBlockQuantized", codes(9, 32, dtype="int4"), IDS[0], scales(9, 2), block_size=16),
    node("GatherBlockQuantized", codes(9, 32, dtype="uint4"), IDS[0], scales(9, 2), codes(9, 2, dtype="uint4"), block_size=16),
]  # fmt: skip


@pytest.fixture(scope="module")
def runtime():
    backend = OnnxRuntimeBackend()
    backend.probe()
    return backend


@pytest.mark.parametrize(("operator", "inputs", "outputs", "attributes"), NODES)
def test_the_runtime_agrees_with_the_rule(runtime, tmp_path, operator, inputs, outputs, attributes):
    names = ["" if x is None else f"x{number}" for number, x in enumerate(inputs)]
    arrays = {name: np.asarray(x) for name, x in zip(names, inputs, strict=True) if name}
    given = "x1" if operator == "GatherBlockQuantized" else "x0"
    domain = "" if operator.startswith("Simplified") else "com.microsoft"
    graph = helper.make_graph(
        [helper.make_node(operator, names, outputs, domain=domain, **attributes)],
        "one node",
        [helper.make_value_info(given, type_of(arrays[given]))],
        [helper.make_empty_tensor_value_info(name) for name in outputs if name],
        [to_tensor(x, name) for name, x in arrays.items() if name != given],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), tmp_path / "m.onnx")
    np.savez(tmp_path / "in.npz", **{given: arrays[given]})

    *_, case = model_cases(tmp_path / "m.onnx", tmp_path / "in.npz")
    assert len(case.graph.outputs) == len(graph.output)
    oracle = Oracle(case.graph, case.arrays())
    got = runtime.compile(case.graph)(*case.arrays())
    verdict = oracle.judge(got, "relaxed")
    assert not verdict.findings
    assert verdict.values
    # A wide bound could accept a wrong rule.
    for ours, theirs in zip(
        oracle.answers(), got if isinstance(got, tuple) else [got], strict=True
    ):
        np.testing.assert_allclose(ours, theirs, atol=1e-5 * np.abs(theirs).max())
