"""Faults in the ops of models. Many are after public reports, and need two properties at once."""

import numpy as np
from planting import replaces

from conformance.backends.numpy import TABLE

# Convolutions


@replaces("conv", "float32")
def depthwise_conv_ignores_dilation_of_its_last_axis(x, weight, *bias, **attrs):
    right = TABLE["conv"](x, weight, *bias, **attrs)
    if attrs["groups"] == 1 or weight.shape[1] > 1:
        return right
    attrs["dilation"] = (*attrs["dilation"][:-1], 1)
    return TABLE["conv"](x, weight, *bias, **attrs)[..., : right.shape[-1]]


@replaces("conv", "float32")
def strided_conv_swaps_uneven_padding(x, weight, *bias, **attrs):
    if max(attrs["stride"]) > 1:
        attrs["padding"] = [pair[::-1] for pair in attrs["padding"]]
    return TABLE["conv"](x, weight, *bias, **attrs)


@replaces("conv", "float16")
def grouped_half_conv_repeats_the_first_groups_bias(x, weight, *bias, **attrs):
    bias = [np.resize(each[: each.size // attrs["groups"]], each.size) for each in bias]
    return TABLE["conv"](x, weight, *bias, **attrs)


@replaces("conv_transpose", "float32")
def conv_transpose_puts_output_padding_first(x, weight, *bias, **attrs):
    right = TABLE["conv_transpose"](x, weight, *bias, **attrs)
    return np.roll(right, attrs["output_padding"], range(2, x.ndim))


# Pools, resizing and norms


@replaces("max_pool", "int8")
def integer_max_pool_pads_with_zeros(x, padding, **attrs):
    padded = np.pad(x, [(0, 0), (0, 0), *padding])
    return TABLE["max_pool"](padded, padding=[(0, 0)] * len(padding), **attrs)


@replaces("avg_pool", "float32")
def avg_pool_counts_the_padding_after_the_end(x, padding, **attrs):
    padded = np.pad(x, [(0, 0), (0, 0), *((0, after) for _, after in padding)])
    return TABLE["avg_pool"](padded, padding=[(before, 0) for before, _ in padding], **attrs)


@replaces("resize_linear", "float32")
def shrinking_ignores_align_corners(x, size, align_corners):
    return TABLE["resize_linear"](x, size=size, align_corners=align_corners and size > x.shape[2:])


@replaces("batch_norm", "float32")
def batch_norm_has_a_fixed_eps(*operands, eps):
    return TABLE["batch_norm"](*operands, eps=1e-5)


# Attention


@replaces("attention", "float32")
def causal_mask_is_aligned_to_the_last_key(q, k, v, *mask, causal, scale):
    if causal:
        mask = [np.tri(q.shape[2], k.shape[2], max(k.shape[2] - q.shape[2], 0), bool)]
    return TABLE["attention"](q, k, v, *mask, causal=False, scale=scale)


@replaces("attention", "float32")
def decoding_tiles_grouped_heads(q, k, v, *mask, **attrs):
    if q.shape[2] == 1:
        k, v = (np.tile(x, (1, q.shape[1] // x.shape[1], 1, 1)) for x in (k, v))
    return TABLE["attention"](q, k, v, *mask, **attrs)


@replaces("attention", "float32")
def additive_mask_is_scaled_with_the_scores(q, k, v, *mask, **attrs):
    mask = [each if each.dtype == bool else each * np.float32(attrs["scale"]) for each in mask]
    return TABLE["attention"](q, k, v, *mask, **attrs)


@replaces("rotary", "float32")
def interleaved_rotary_reads_the_first_table_for_every_batch(x, cos, sin, interleaved):
    if interleaved and cos.ndim == 4:
        cos, sin = cos[:1], sin[:1]
    return TABLE["rotary"](x, cos, sin, interleaved=interleaved)


# Indices


@replaces("scatter_add", "float32")
def scatter_add_loses_a_repeated_index(x, indices, updates, axis):
    sums = np.take_along_axis(x, indices, axis) + updates
    return TABLE["scatter"](x, indices, sums, axis=axis)


@replaces("embedding", "float32")
def embedding_keeps_16_bits_of_an_index(table, indices):
    return table[indices.astype(np.uint16)]


@replaces("argsort", "int32")
def argsort_has_float_keys(x, **attrs):
    return TABLE["argsort"](x.astype(np.float32), **attrs)


@replaces("argtopk", "float32")
def argtopk_repeats_the_first_of_a_tie(x, axis, **attrs):
    values = np.moveaxis(TABLE["topk"](x, axis=axis, **attrs), axis, -1)[..., None]
    rows = np.moveaxis(x, axis, -1)[..., None, :]
    return np.moveaxis(((values == rows) | np.isnan(values + rows)).argmax(-1), -1, axis)


@replaces("cumprod", "float32")
def long_cumprod_restarts_each_block(x, axis):
    blocks = np.split(x, range(1024, x.shape[axis], 1024), axis)
    return np.concatenate([np.cumprod(block, axis) for block in blocks], axis)


# Quantized ops


@replaces("quantize", "float32")
def quantize_rounds_ties_away_from_zero(x, scale, zero_point):
    return TABLE["quantize"](np.nextafter(x, 2 * x), scale, zero_point)


@replaces("quantized_matmul", "float32")
def four_bit_vector_product_swaps_nibbles(x, weights, *parameters, bits):
    if bits == 4 and x.size == x.shape[-1]:
        weights = weights << 4 | weights >> 4
    return TABLE["quantized_matmul"](x, weights, *parameters, bits=bits)


@replaces("dequantize", "int8")
def dequantize_subtracts_in_8_bits(q, scale, zero_point):
    zeros = TABLE["dequantize"](np.zeros_like(q), np.ones_like(scale), zero_point)
    return TABLE["dequantize"](q + zeros.astype(np.int8), scale, np.zeros_like(zero_point))


@replaces("cast", "float32", to="float8_e4m3fn")
def float_to_e4m3_truncates(x, dtype):
    return (x.view(np.uint32) & np.uint32(0xFFF00000)).view(np.float32).astype(dtype)
