"""Faults that need two things at once: a view and a batch, two ops, or a size and an input."""

import numpy as np
from planting import blames, replaces
from rewriting import rewrites, scalar, with_constant

from conformance import op
from conformance.dtypes import SIGNED


def with_strides(x, strides):
    """The elements at these strides from the view's first. Past the end of its buffer it wraps."""
    base = x
    while isinstance(base.base, np.ndarray):
        base = base.base
    first = (x.ctypes.data - base.ctypes.data) // x.itemsize
    steps = np.indices(x.shape).reshape(x.ndim, -1).T @ (np.array(strides) // x.itemsize)
    return base.ravel("K").take(first + steps, mode="wrap").reshape(x.shape)


def as_dense(x):
    return with_strides(x, np.empty(x.shape, x.dtype).strides)


def has_gaps(x):
    """Its rows are dense, and further apart than they are long."""
    return x.ndim > 1 and x.strides[-1] == x.itemsize and x.strides[-2] > x.shape[-1] * x.itemsize


# A view, and a second property


@replaces("matmul", "float32")
def block_times_column_of_one_matrix(x, y):
    shared = has_gaps(x) and y.ndim == 1 and np.may_share_memory(x, y)
    return x @ (as_dense(y) if shared else y)


@replaces("matmul", "float32")
def batched_matmul_closes_the_gaps_on_the_left(x, y):
    return (as_dense(x) if x.ndim > 2 and has_gaps(x) else x) @ y


@replaces("matmul", "float32")
def vector_times_matrix_ignores_the_vectors_stride(x, y):
    return (as_dense(x) if x.ndim == 1 and y.ndim == 2 and x.strides[0] > x.itemsize else x) @ y


@replaces("matmul", "float32")
def repeated_batch_on_the_right_is_stepped_through(x, y):
    return x @ (as_dense(y) if y.ndim > 2 and len(y) > 1 and y.strides[0] == 0 else y)


@replaces("tanh", "float32")
def tanh_knows_strides_up_to_rank_two(x):
    return np.tanh(as_dense(x) if x.ndim > 2 else x)


@replaces("subtract", "float32")
def single_element_shortcut_takes_the_other_for_dense(x, y):
    return (as_dense(x) if y.size == 1 and x.ndim > 2 else x) - y


@replaces("sum", "float32")
def sum_over_two_axes_counts_a_repeated_one_once(x, axis, keepdims):
    if len(axis) > 1 and 0 in axis and x.strides[0] == 0:
        x = x[:1]
    return np.sum(x, axis, keepdims=keepdims)


@replaces("argmax", "float32")
def argmax_of_rank_three_walks_a_flipped_view_forwards(x, axis, keepdims):
    flipped = x.ndim > 2 and x.strides[axis] < 0
    return np.argmax(np.flip(x, axis) if flipped else x, axis, keepdims=keepdims)


# A size, or an input at a size


@replaces("matmul", "float32")
def large_matmul_drops_its_last_terms(x, y):
    is_large = x.ndim == 2 and min(x.shape) >= 512 and y.ndim == 2
    return x[:, :-2] @ y[:-2] if is_large else x @ y


@replaces("matmul", "float32")
def large_matmul_keeps_twenty_bits(x, y):
    if x.size * y.shape[-1] >= 2**21:
        x = (np.array(x).view(np.uint32) & ~np.uint32(15)).view(np.float32)
    return x @ y


@replaces("sum", "float32")
def long_sum_between_unit_axes_stops_at_4096(x, axis, keepdims):
    return np.sum(
        x[:, :4096] if x.ndim == 3 and x.size == x.shape[1] else x, axis, keepdims=keepdims
    )


@replaces("max", "float32")
def max_takes_minus_zero_for_the_least(x, axis, keepdims):
    is_minus_zero = (x == 0) & np.signbit(x)
    return np.max(np.where(is_minus_zero, np.float32(-np.inf), x), axis, keepdims=keepdims)


@replaces("sum", "int64")
def int64_summed_in_float64_unless_it_overflows(x, axis, keepdims):
    if np.abs(x.astype(np.float64)).sum(axis).max(initial=0) < 2.0**62:
        x = x.astype(np.float64)
    return np.sum(x, axis, keepdims=keepdims)


# Two ops


@blames("all", "less_equal")
@rewrites
def all_of_less_equal_is_strict(node):
    if node.op == "all" and node.args[0].op == "less_equal":
        return op("all", op("less", *node.args[0].args), **node.attrs)
    return None


@blames("log", "exp")
@rewrites
def log_of_exp_is_folded(node):
    return node.args[0].args[0] if node.op == "log" and node.args[0].op == "exp" else None


@blames("floor_divide")
@rewrites
def two_divisions_merge_whatever_the_signs(node):
    inner, second = with_constant(node, "floor_divide")
    x, first = with_constant(inner, "floor_divide")
    if x and x.dtype in SIGNED and abs(first * second) in range(1, 128):
        return op("floor_divide", x, scalar(first * second, x))
    return None


@blames("less", "remainder")
@rewrites
def range_of_a_remainder_is_one_short(node):
    inner, limit = with_constant(node, "less")
    x, divisor = with_constant(inner, "remainder")
    if x and x.dtype in SIGNED and 0 < divisor <= limit + 1:
        return op("equal", x, x)
    return None


@blames("max", "multiply")
@rewrites
def factor_of_either_sign_leaves_a_maximum(node):
    x, factor = with_constant(node.args[0] if node.op == "max" else None, "multiply")
    return x and op("multiply", op("max", x, **node.attrs), scalar(factor, x))


@blames("max", "pad")
@rewrites
def narrow_maximum_skips_the_padding(node):
    if node.op != "max" or node.args[0].op != "pad" or node.dtype != "int8":
        return None
    (padded,) = node.args
    return op("max", op("pad", *padded.args, **{**padded.attrs, "value": -128}), **node.attrs)


@blames("matmul", "add", "sum")
@rewrites
def bias_is_added_once_to_a_summed_product(node):
    if node.op != "sum" or node.args[0].op != "add" or node.args[0].args[0].op != "matmul":
        return None
    product, bias = node.args[0].args
    if node.attrs["axis"] != tuple(range(len(product.shape))):
        return None
    return op("add", op("sum", product, **node.attrs), op("sum", bias))


@blames("sum", "max", "subtract")
@rewrites
def two_loops_of_one_length_share_an_index(node):
    if node.op != "subtract" or not {arg.op for arg in node.args} <= {"sum", "max"}:
        return None
    left, right = node.args
    if left.args != right.args or left.shape != right.shape:
        return None
    return op("subtract", left, op(right.op, *right.args, **left.attrs))
