"""Blocks of real models, in which many ops meet at realistic widths."""

import math
from collections.abc import Callable, Iterator

from conformance import Case, Graph, Level, Node, Update, constant, op
from conformance.generator.builder import Builder
from conformance.generator.values import ordinary, within


def _weight(given: Builder, *shape: int, terms: int = 0) -> Node:
    """Scaled as at initialisation, so that values keep their size from layer to layer."""
    limit = math.sqrt(3 / (terms or shape[0]))
    return given.new(shape, within(-limit, limit))


def _linear(given: Builder, x: Node, width: int, bias: bool = True) -> Node:
    product = op("matmul", x, _weight(given, x.shape[-1], width))
    return op("add", product, given.new((width,), within(-0.5, 0.5))) if bias else product


def _normed(given: Builder, name: str, x: Node) -> Node:
    return op("multiply", op(name, x), given.new(x.shape[-1:], within(0.5, 1.5)))


def _split(x: Node) -> Node:
    """Into heads of 64 features."""
    heads = op("reshape", x, shape=(*x.shape[:2], x.shape[2] // 64, 64))
    return op("transpose", heads, axes=(0, 2, 1, 3))


def _merged(x: Node) -> Node:
    batch, heads, length, depth = x.shape
    return op(
        "reshape", op("transpose", x, axes=(0, 2, 1, 3)), shape=(batch, length, heads * depth)
    )


def transformer_block(given: Builder, width: int) -> Graph:
    """As in GPT-2."""
    x = given.new((1, 12, width))
    normed = _normed(given, "layernorm", x)
    q, k, v = (_split(_linear(given, normed, width)) for _ in range(3))
    x = op("add", x, _linear(given, _merged(op("attention", q, k, v, causal=True)), width))
    hidden = op("gelu_tanh", _linear(given, _normed(given, "layernorm", x), 4 * width))
    return Graph(op("add", x, _linear(given, hidden, width)))


def decoding_step(given: Builder, width: int, in_place: bool = False) -> Graph:
    """As in Llama: one token, with grouped heads, after 99 others in a cache of 128."""
    x = op("embedding", given.new((50, width)), given.new((1, 1), within(0, 49), "int64"))
    normed = _normed(given, "rms_norm", x)
    q, k, v = (_split(_linear(given, normed, width // n, bias=False)) for n in (1, 2, 2))
    cos, sin = given.new((32,), within(-1, 1)), given.new((32,), within(-1, 1))
    q, k = op("rotary", q, cos, sin), op("rotary", k, cos, sin)
    whole, updates, heads = [], [], k.shape[1]
    for new in (k, v):
        cache = given.new((1, heads, 128, 64), within(-1, 1))
        past = op("slice", cache, start=(0, 0, 0, 0), stop=(1, heads, 99, 64))
        slot = op("slice", cache, start=(0, 0, 99, 0), stop=(1, heads, 100, 64))
        whole.append(op("concatenate", past, new, axis=2))
        updates.append(Update(slot, new))
    x = op("add", x, _linear(given, _merged(op("attention", q, *whole)), width, bias=False))
    normed = _normed(given, "rms_norm", x)
    gate, up = (_linear(given, normed, 2 * width, bias=False) for _ in range(2))
    x = op("add", x, _linear(given, op("multiply", op("silu", gate), up), width, bias=False))
    return Graph(x, updates if in_place else ())


def residual_block(given: Builder, width: int) -> Graph:
    """As in ResNet, where it halves the image and doubles the channels; then its pooling."""

    def layer(x: Node, window: int, stride: int) -> Node:
        weight = _weight(given, width, x.shape[1], window, window, terms=x.shape[1] * window**2)
        x = op("conv", x, weight, stride=stride, padding=window // 2)
        roles = (within(-0.5, 0.5), within(0.5, 2)) * 2
        mean, variance, bias, scale = (given.new((width,), role) for role in roles)
        return op("batch_norm", x, mean, variance, scale, bias)

    x = given.new((1, width // 2, 14, 14))
    total = op("add", layer(op("relu", layer(x, 3, 2)), 3, 1), layer(x, 1, 2))
    return Graph(op("max_pool", op("relu", total), window=3, stride=2, padding=1))


def training_step(given: Builder, width: int) -> Graph:
    """A classifier's loss, and a step of gradient descent on its weights, in place."""
    x, labels = given.new((16, width)), given.new((16, 1), within(0, 9), "int64")
    weights = [_weight(given, width, width // 2), _weight(given, width // 2, 10)]
    weights.append(given.new((width // 2,), within(-0.5, 0.5)))
    hidden = op("tanh", op("add", op("matmul", x, weights[0]), weights[2]))
    chosen = op("gather", op("log_softmax", op("matmul", hidden, weights[1])), labels, axis=1)
    loss, rate = op("negative", op("mean", chosen)), constant(0.5, given.dtype)
    steps = [op("multiply", op("gradient", loss, w, constant(1, w.dtype)), rate) for w in weights]
    pairs = zip(weights, steps, strict=True)
    return Graph(loss, [Update(w, op("subtract", w, step)) for w, step in pairs])


def segment_scaling(given: Builder, width: int) -> Graph:
    """As in a graph network: each node is divided by the total of the graph that it belongs to."""
    x, graphs = given.new((40, width), within(0.5, 2)), given.new((40,), within(0, 2), "int64")
    places = op("broadcast_to", op("reshape", graphs, shape=(40, 1)), shape=x.shape)
    zeros = op("broadcast_to", constant(0, x.dtype), shape=(3, width))
    squares = op("square", x)
    totals = op("scatter_add", zeros, places, squares, axis=0)
    return Graph(op("divide", squares, op("embedding", totals, graphs)))


# The width at the standard level, and that of a published model.
_BLOCKS: dict[str, tuple[Callable[[Builder, int], Graph], int, int]] = {
    "transformer_block": (transformer_block, 128, 768),
    "decoding_step": (decoding_step, 256, 1_024),
    "cached_decoding_step": (lambda given, width: decoding_step(given, width, True), 256, 1_024),
    "residual_block": (residual_block, 32, 128),
    "segment_scaling": (segment_scaling, 1, 64),
    "training_step": (training_step, 128, 784),
}


def cases() -> Iterator[Case]:
    for name, (build, narrow, wide) in _BLOCKS.items():
        variants: list[tuple[str, int, Level]] = [("float32", narrow, "standard")]
        variants += [("float32", wide, "full")]
        variants += [] if name == "training_step" else [("float16", narrow, "full")]
        for dtype, width, level in variants:
            given = Builder(dtype)
            graph = build(given, width)
            yield from given.cases(
                f"model/{name}", f"w{width}", graph, {"ordinary": ordinary}, level
            )
