"""Faults of an op in a circumstance: empty, folded, beside another op, or given a number.

Most kinds are planted in more than one op, so that a case written for one report cannot pass for
coverage of the kind.
"""

import numpy as np
from planting import Planted, blames, replaces
from rewriting import rewrites

from conformance import constant, op
from conformance.backends.numpy import TABLE

# An empty axis, or rank 0


@replaces("roll", "float32")
def roll_takes_its_shift_modulo_an_empty_axis(x, shift, axis):
    return np.roll(x, shift % x.shape[axis], axis)


@replaces("cumprod", "float32")
def cumprod_reads_the_first_element_of_an_empty_axis(x, axis):
    np.take(x, 0, axis)
    return np.cumprod(x, axis)


@replaces("hypot", "float32")
def hypot_needs_an_axis(x, y):
    return np.hypot(x[:], y)


# Constant folding


def folded(node, name):
    """The operands' values, if the node is that op on constants alone."""
    if node.op == name and all(arg.op == "constant" for arg in node.args):
        return [arg.attrs["value"] for arg in node.args]
    return None


@blames("floor")
@rewrites
def floor_is_folded_through_an_integer(node):
    values = folded(node, "floor")
    return values and constant(values[0] // 1, node.dtype)


@blames("logical_and")
@rewrites
def folding_takes_a_second_nan_for_false(node):
    values = folded(node, "logical_and")
    return values and constant(bool(values[0]) and abs(values[1]) > 0, "bool")


@blames("square")
@rewrites
def folded_square_saturates(node):
    values = folded(node, "square")
    return values and node.dtype == "uint8" and constant(min(values[0] ** 2, 255), node.dtype)


# Two options that are usually alike


@replaces("avg_pool", "float32")
def average_takes_the_padding_before_for_both_ends(x, padding, count_padding, **attrs):
    counted = count_padding and any(before for before, _ in padding)
    return TABLE["avg_pool"](x, padding=padding, count_padding=counted, **attrs)


@replaces("topk", "float32")
def smallest_along_the_first_axis_are_the_largest(x, axis, largest, k):
    return TABLE["topk"](x, axis=axis, largest=largest or axis == 0, k=k)


# A producer or a consumer that an optimiser merges


def merged_padding(node, name):
    """The pool with the padding before it made its own."""
    if node.op != name or (padded := node.args[0]).op != "pad" or padded.attrs["value"] != 0:
        return None
    if any(map(any, padded.attrs["pad_width"][:2])):
        return None
    widths = np.add(padded.attrs["pad_width"][2:], node.attrs["padding"]).tolist()
    try:
        return op(name, *padded.args, **{**node.attrs, "padding": widths})
    except ValueError:
        return None


@blames("avg_pool", "pad")
@rewrites
def padding_joins_an_average_that_does_not_count_it(node):
    return merged_padding(node, "avg_pool")


@blames("max_pool", "pad")
@rewrites
def zeros_become_a_maximum_pools_own_padding(node):
    return merged_padding(node, "max_pool")


@blames("conv", "add")
@rewrites
def grouped_pointwise_conv_loses_what_is_added_to_it(node):
    if node.op == "add" and (conv := node.args[0]).op == "conv" and node.args[1].op == "input":
        is_pointwise = set(conv.args[1].shape[2:]) == {1}
        return conv if is_pointwise and conv.attrs["groups"] > 1 else None
    return None


@blames("matmul", "add")
@rewrites
def constant_table_after_a_matmul_is_taken_for_a_scalar(node):
    if node.op == "add" and [arg.op for arg in node.args] == ["matmul", "tensor_constant"]:
        first = np.frombuffer(node.args[1].attrs["data"], node.dtype)[0]
        return op("add", node.args[0], constant(first, node.dtype))
    return None


@blames("cosh", "pad")
@rewrites
def cosh_passes_through_padding(node):
    if node.op == "cosh" and (padded := node.args[0]).op == "pad":
        return op("pad", op("cosh", *padded.args), **padded.attrs)
    return None


@blames("cummax")
@rewrites
def two_scans_of_one_input_are_taken_for_the_same(node):
    if node.op == "concatenate" and all(arg.op == "reshape" for arg in node.args):
        first, *others = (arg.args[0] for arg in node.args)
        if all(x.op == "cummax" and x.args == first.args for x in (first, *others)):
            return op("concatenate", *[node.args[0]] * len(node.args), **node.attrs)
    return None


# Values that are held in 32 bits


@blames("arange", "multiply")
@rewrites
def positions_are_multiplied_in_32_bits(node):
    if node.op == "multiply" and node.dtype == "int64" and node.args[0].op == "arange":
        return op("cast", op("cast", node, dtype="int32"), dtype="int64")
    return None


@blames("scalar_argument", "add", "bitwise_xor")
class scalar_argument_has_32_bits(Planted):
    table = TABLE | {"scalar_argument": lambda x: x.astype(np.int32) if x.dtype == np.int64 else x}


# A dtype that an op was never tried in, and a running maximum


@replaces("conv", "bfloat16")
def bfloat16_conv_gives_zeros(x, weight, *bias, **attrs):
    return np.zeros_like(TABLE["conv"](x, weight, *bias, **attrs))


@replaces("attention", "float32")
def running_maximum_starts_at_zero(q, k, v, *mask, causal, scale):
    right = TABLE["attention"](q, k, v, *mask, causal=causal, scale=scale)
    k = np.repeat(k, q.shape[1] // k.shape[1], axis=1)
    weights = np.exp(np.minimum(q @ k.swapaxes(-1, -2) * np.float32(scale), 0))
    return np.where(weights.sum(-1, keepdims=True) == 0, np.float32(np.nan), right)


# An axis longer than a 16-bit count


@replaces("sort", "float32")
def sort_counts_in_a_signed_short(x, axis, descending):
    halves = np.split(x, [2**15], axis)
    return np.concatenate(
        [TABLE["sort"](h, axis=axis, descending=descending) for h in halves], axis
    )


@replaces("max_pool", "float32")
def pool_has_a_grid_of_65535_images(x, **attrs):
    return TABLE["max_pool"](x[np.arange(len(x)) % 65_535], **attrs)


# A pattern that is matched carelessly


def operands_of(node, name):
    return node.args if node and node.op == name else (None, None)


@blames("exp", "sum", "max", "divide")
@rewrites
def written_out_softmax_is_taken_along_the_last_axis(node):
    weights, total = operands_of(node, "divide")
    x, peak = operands_of(operands_of(weights, "exp")[0], "subtract")
    if operands_of(total, "sum")[0] == weights and x and operands_of(peak, "max")[0] == x:
        return op("softmax", x, axis=-1)
    return None


@blames("matmul", "add", "multiply")
@rewrites
def scale_after_a_bias_reaches_only_the_product(node):
    biased, scale = operands_of(node, "multiply")
    product, bias = operands_of(biased, "add")
    if operands_of(product, "matmul")[0] and scale.op == "constant":
        return op("add", op("multiply", product, scale), bias)
    return None


@blames("matmul", "transpose")
@rewrites
def any_transpose_before_a_matmul_swaps_its_axes(node):
    a, b = operands_of(node, "matmul")
    x = operands_of(a, "transpose")[0]
    if x and len(x.shape) == 2 and x.shape[0] == x.shape[1]:
        return op("matmul", op("transpose", x), b)
    return None
