"""Backends with one subtle fault each. `nox -s faults` runs the standard level on them all.

Most are NumPy with one function replaced, in the composite ops too. They are judged with the
deviations of `ctypes` in force, so a deviation that would hide one of these faults shows up here.
"""

import ctypes
import re

import numpy as np
from planting import EditedC, Planted, blames, replaces

from conformance import Graph, constant, op
from conformance.backends.numpy import TABLE


def off_by(x, ulps):
    return x * np.float32(1 + ulps * 2.0**-24)


# Unary ops


@replaces("sqrt", "float32")
def sqrt_off_by_200_ulp(x):
    return off_by(np.sqrt(x), 200)


@replaces("exp", "float32")
def exp_off_by_50_ulp(x):
    return off_by(np.exp(x), 50)


@replaces("log", "float32")
def log_loses_accuracy_near_one(x):
    return np.log(x * np.float32(64)) - np.log(np.float32(64))


@replaces("exp2", "float32")
def exp2_is_coarser_in_the_scalar_tail(x):
    tail = np.arange(x.size).reshape(x.shape) >= x.size // 8 * 8
    return np.where(tail, off_by(np.exp2(x), 30), np.exp2(x))


@replaces("sin", "float32")
def sin_reduces_large_arguments_in_float64(x):
    return np.sin(np.fmod(x.astype(np.float64), 2 * np.pi))


@replaces("tanh", "float32")
def tanh_overflows_inside(x):
    return np.where(np.isfinite(x) & (x > 44.4), np.float32(np.nan), np.tanh(x))


@replaces("gelu_tanh", "float32")
def gelu_overflows_inside(x):
    return np.where((x > 10.1) & (x < 1e12), np.float32(np.nan), TABLE["gelu_tanh"](x))


@replaces("negative", "float32")
def negation_loses_minus_zero(x):
    return np.float32(0) - x


@replaces("floor", "float32")
def floor_goes_through_int32(x):
    whole = np.copysign(np.floor(x).astype(np.int32).astype(np.float32), x)
    return np.where(np.isfinite(x), whole, x)


@replaces("rint", "float64")
def rint_takes_ties_away_from_zero(x):
    return np.where(np.abs(x - np.trunc(x)) == 0.5, np.trunc(x) + np.sign(x), np.rint(x))


@replaces("exp", "float32")
def exp_ignores_the_strides_of_a_transposed_view(x):
    return np.exp(x.ravel("K").reshape(x.shape) if x.flags.f_contiguous else x)


@replaces("ceil", "float64")
def ceil_segfaults(x):
    ctypes.string_at(0)


@replaces("abs", "int16")
def abs_works_in_place(x):
    return np.abs(x, out=x).copy()


# Binary ops


@replaces("less", "uint32")
def uint32_compared_as_signed(x, y):
    return x.astype(np.int32) < y.astype(np.int32)


@replaces("multiply", "int64")
def int64_multiplied_in_32_bits(x, y):
    return x.astype(np.int32) * y.astype(np.int32)


@replaces("multiply", "float32")
def subnormals_flushed(x, y):
    product = x * y
    return np.where(np.abs(product) < 2.0**-126, np.copysign(np.float32(0), product), product)


@replaces("add", "float16")
def half_addition_takes_ties_up(x, y):
    return (x.astype(np.float64) + y) * (1 + 2.0**-40)


@replaces("equal", "int64")
def int64_compared_through_float64(x, y):
    return x.astype(np.float64) == y.astype(np.float64)


@replaces("remainder", "int32")
def remainder_takes_the_sign_of_the_dividend(x, y):
    return np.fmod(x, y)


@replaces("floor_divide", "uint64")
def uint64_divided_through_float64(x, y):
    return np.floor(x / y)


@replaces("right_shift", "int16")
def int16_shifted_logically(x, y):
    return x.astype(np.uint16) >> y.astype(np.uint16)


@replaces("subtract", "uint8")
def uint8_subtraction_saturates(x, y):
    return np.maximum(x, y) - y


@replaces("where", "float32")
def where_misreads_a_transposed_condition(condition, x, y):
    return np.where(condition.ravel("K").reshape(condition.shape), x, y)


@replaces("add", "int8")
def add_stops_at_the_dispatch_limit(x, y):
    result = np.array(x + y)
    result.reshape(-1)[65_535 * 64 :] = 0
    return result


@replaces("maximum", "bfloat16")
def maximum_is_missing_for_bfloat16(x, y):
    raise KeyError("no rule for bfloat16")


# Reductions


@replaces("sum", "int32")
def sum_drops_the_last_partial_vector(x, axis, keepdims):
    if len(axis) == 1 and (length := x.shape[axis[0]]) > 256:
        x = np.take(x, range(length // 8 * 8), axis[0])
    return x.sum(axis, keepdims=keepdims)


@replaces("sum", "float32")
def long_sum_drops_16_terms(x, axis, keepdims):
    if x.size < 2**20 or len(axis) < x.ndim:
        return x.sum(axis, keepdims=keepdims)
    return x.reshape(-1)[:-16].sum()


@replaces("sum", "bfloat16")
def bfloat16_sum_has_a_narrow_accumulator(x, axis, keepdims):
    return np.add.reduce(x, axis, keepdims=keepdims)


@replaces("max", "int8")
def int8_max_reads_unused_lanes(x, axis, keepdims):
    return x.max(axis, keepdims=keepdims, initial=0 if x.shape[axis[-1]] % 16 else -128)


@replaces("min", "float32")
def min_starts_from_the_largest_finite_value(x, axis, keepdims):
    return x.min(axis, keepdims=keepdims, initial=np.finfo(np.float32).max)


@replaces("argmax", "int32")
def argmax_takes_the_last_of_equals(x, axis, keepdims):
    return x.shape[axis] - 1 - np.flip(x, axis).argmax(axis, keepdims=keepdims)


@replaces("var", "float32")
def variance_in_one_pass(x, axis, keepdims, ddof):
    count = np.prod([x.shape[i] for i in axis])
    spread = (x * x).mean(axis, keepdims=keepdims) - x.mean(axis, keepdims=keepdims) ** 2
    return np.maximum(spread, 0) * count / (count - ddof)


@replaces("any", "int64")
def any_sees_only_the_low_word(x, axis, keepdims):
    return x.astype(np.int32).any(axis, keepdims=keepdims)


@replaces("cumsum", "float32")
def cumsum_loses_the_carry_after_65536(x, axis):
    parts = np.split(x, [65_536], axis)
    return np.concatenate([part.cumsum(axis) for part in parts], axis)


@replaces("prod", "float32")
def empty_product_is_zero(x, axis, keepdims):
    return x.prod(axis, keepdims=keepdims) * (x.size > 0)


# Matmul and softmax


@replaces("matmul", "float32")
def matmul_rounds_its_inputs_to_tf32(x, y):
    def shortened(a):
        return ((a.copy().view(np.uint32) + 0x1000) & 0xFFFFE000).view(np.float32)

    return shortened(x) @ shortened(y)


@replaces("matmul", "float32")
def matmul_counts_rows_in_16_bits(x, y):
    return (x[np.arange(len(x)) % 65_536] if x.ndim == 2 else x) @ y


@replaces("matmul_wide", "int8")
def widening_matmul_saturates_at_16_bits(x, y, dtype):
    return np.clip(x.astype(dtype) @ y.astype(dtype), -(2**15), 2**15 - 1)


@replaces("softmax", "float32")
def softmax_is_not_shifted(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


@replaces("layernorm", "float32")
def layernorm_adds_eps_outside_the_root(x, axis, eps):
    return (x - x.mean(axis, keepdims=True)) / (x.std(axis, keepdims=True) + eps)


# Casts


@replaces("cast", "float32", to="float16")
def float_to_half_truncates(x, dtype):
    nearest = x.astype(dtype)
    return np.where(np.abs(nearest) > np.abs(x), np.nextafter(nearest, np.float16(0)), nearest)


@replaces("cast", "int64", to="float32")
def int64_to_float_rounds_twice(x, dtype):
    return x.astype(np.float64).astype(dtype)


@replaces("cast", "float64", to="uint64")
def float_to_uint64_stops_at_the_signed_limit(x, dtype):
    return np.minimum(x, 2.0**63).astype(dtype)


@replaces("cast", "float16", to="float32")
def half_subnormals_are_lost(x, dtype):
    return np.where(np.abs(x) < 2.0**-14, np.copysign(np.float16(0), x), x).astype(dtype)


@replaces("bitcast", "float32", to="int32")
def bitcast_quiets_a_signalling_nan(x, dtype):
    return x.view(dtype) | np.where(np.isnan(x), 0x400000, 0).astype(dtype)


# Layout


@replaces("roll", "float32")
def roll_does_not_wrap_its_shift(x, shift, axis):
    return np.roll(x, min(shift, x.shape[axis]), axis)


@replaces("pad", "int64")
def pad_leaves_a_corner_unwritten(x, pad_width, value):
    padded = TABLE["pad"](x, pad_width, value)
    padded[(-1,) * x.ndim] -= bool(pad_width[-1][1])
    return padded


@replaces("take", "float32")
def take_has_16_bit_indices(x, indices, axis):
    return np.take(x, indices.astype(np.uint16), axis)


@replaces("flip", "float64")
def flip_moves_data_through_arithmetic(x, axis):
    return np.flip(x, axis) + 0.0


# Faults of the compiler around the ops


@blames("add")
class cache_confuses_nearby_constants(Planted):
    """It takes 1e-7 for 0."""

    def compile(self, graph):
        if graph.output.op == "add" and graph.output.args[1].op == "constant":
            x, added = graph.output.args
            if x.dtype == "float32":
                graph = Graph(op("add", x, constant(round(added.attrs["value"], 6), x.dtype)))
        return super().compile(graph)


@blames("cast")
class round_trip_through_int16_is_dropped(Planted):
    def compile(self, graph):
        if [(node.op, node.dtype) for node in graph.nodes[1:]] == [
            ("cast", "int16"),
            ("cast", "int32"),
        ]:
            return np.copy
        return super().compile(graph)


@blames("trunc")
class trunc_returns_its_first_answer_again(Planted):
    def compile(self, graph):
        kernel, answers = super().compile(graph), []

        def remembering(*inputs):
            answers.append(kernel(*inputs))
            return answers[0]

        return remembering if graph.output.op == "trunc" else kernel


@blames("argmin")
class argmin_returns_int64(Planted):
    def compile(self, graph):
        kernel = super().compile(graph)
        if graph.output.op == "argmin":
            return lambda *inputs: kernel(*inputs).astype(np.int64)
        return kernel


@blames("mean")
class mean_ignores_keepdims(Planted):
    def compile(self, graph):
        if (node := graph.output).op == "mean":
            graph = Graph(op("mean", *node.args, axis=node.attrs["axis"]))
        return super().compile(graph)


# Faults in the generated C of `ctypes`


@blames("sqrt")
class compiled_sqrt_off_by_200_ulp(EditedC):
    def edit(self, graph, source):
        return source.replace("__builtin_sqrtf(", "0x1.0000c8p0f * __builtin_sqrtf(")


@blames("relu")
class writes_one_element_past_the_output(EditedC):
    def edit(self, graph, source):
        if graph.ops != {"relu"}:
            return source
        output, body = re.search(r"data0\w*", source)[0], source.rstrip().removesuffix("}")
        return f"{body}  {output}[{graph.output.size}] = 0;\n}}\n"


@blames("square")
class reads_far_past_an_input(EditedC):
    def edit(self, graph, source):
        if graph.ops != {"square"}:
            return source
        given, body = re.search(r"data1\w*", source)[0], source.rstrip().removesuffix("}")
        reach = graph.output.size * np.dtype(graph.output.dtype).itemsize + 1024
        return f"{body}  for (int i = 0; i < {reach}; i += 64) ((volatile char *){given})[i];\n}}\n"
