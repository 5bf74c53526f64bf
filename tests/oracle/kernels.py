"""Ways to compute sums, norms, convolutions and attention that differ in how they round."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

F32 = np.float32


def wide(x):
    return x.astype(F32) if x.itemsize < 4 else x


def truncated(x, dtype):
    """Rounded toward zero."""
    nearest = x.astype(dtype)
    too_far = np.abs(nearest.astype(float)) > np.abs(x.astype(float))
    return (nearest.view(f"u{nearest.itemsize}") - too_far).view(dtype)


# Sums along the last axis, in the dtype of the terms.


def sequential(terms):
    total = np.zeros(terms.shape[:-1], terms.dtype)
    if terms.itemsize >= 4:
        return np.cumsum(terms, axis=-1)[..., -1]
    for term in np.moveaxis(terms, -1, 0):  # NumPy's own 16-bit sums are wider inside
        total = total + term
    return total


def _padded(terms, multiple):
    terms = np.pad(terms, [(0, 0)] * (terms.ndim - 1) + [(0, -terms.shape[-1] % multiple)])
    return terms.reshape(*terms.shape[:-1], -1, multiple)


def pairwise(terms):
    while terms.shape[-1] > 1:
        terms = sequential(_padded(terms, 2))
    return terms[..., 0]


def split(terms):
    return sequential(sequential(_padded(terms, 128)))


def in_lanes(terms):
    return sequential(sequential(_padded(terms, 8).swapaxes(-1, -2)))


def sorted_by_value(terms):
    return sequential(np.sort(terms, axis=-1))


def truncating(terms, block=4):
    total = np.zeros(terms.shape[:-1], terms.dtype)
    for part in np.moveaxis(_padded(terms.astype(float), block).sum(axis=-1), -1, 0):
        total = truncated(total + part, terms.dtype)
    return total


ORDERS = [sequential, pairwise, split, in_lanes, sorted_by_value, truncating]


def products(x, y):
    return x[:, None, :] * y.T


# Softmax and norms, along the last axis.


def eager_softmax(x):
    weights = np.exp(x - x.max(axis=-1, keepdims=True))
    return weights / wide(weights).sum(axis=-1, keepdims=True).astype(x.dtype)


def online_softmax(x, block=16):
    x, top, total = wide(x), F32(-np.inf), 0
    for start in range(0, x.shape[-1], block):
        part = x[..., start : start + block]
        top, before = np.maximum(top, part.max(axis=-1, keepdims=True)), top
        total = total * np.exp(before - top) + np.exp(part - top).sum(axis=-1, keepdims=True)
    return np.exp(x - top) * (1 / total)


def welford(x):
    x = wide(x)
    mean = squares = np.zeros((len(x), 1), x.dtype)
    for count in range(x.shape[-1]):
        step = x[:, count, None] - mean
        mean = mean + step / (count + 1)
        squares = squares + step * (x[:, count, None] - mean)
    return mean, squares / x.shape[-1]


def welford_layernorm(x, eps=1e-5):
    mean, variance = welford(x)
    return (wide(x) - mean) / np.sqrt(variance + F32(eps))


def eager_rms_norm(x, eps=1e-5, add=lambda terms: wide(terms).sum(axis=-1)):
    mean = (wide(add(x * x)[:, None]) / x.shape[-1]).astype(x.dtype)
    return x * (1 / np.sqrt(wide(mean + x.dtype.type(eps)))).astype(x.dtype)


def eager_layernorm(x):
    return eager_rms_norm(x - wide(x).mean(axis=-1, keepdims=True).astype(x.dtype))


# Attention of (batch, head, position, feature), with a mask that is added.


def _times(x, y):
    return (wide(x) @ wide(y)).astype(x.dtype)


def eager_attention(q, k, v, mask):
    scores = _times(q, k.swapaxes(2, 3)) * q.dtype.type(q.shape[3] ** -0.5)
    return _times(eager_softmax(wide(scores + mask)).astype(v.dtype), v)


def prescaled_attention(q, k, v, mask):
    root = q.dtype.type(q.shape[3] ** -0.25)
    return _times(eager_softmax(_times(q * root, (k * root).swapaxes(2, 3)) + mask), v)


def flash(q, k, v, mask, narrow=lambda x, dtype: x.astype(dtype), block=64):
    top, total, result, log2e = F32(-1e30), 0, 0, wide(q).dtype.type(np.log2(np.e))
    for start in range(0, k.shape[2], block):
        keys = slice(start, start + block)
        scores = wide(q) @ wide(k[:, :, keys]).swapaxes(2, 3) * q.shape[3] ** -0.5
        scores = (scores + wide(mask[:, keys])) * log2e
        top, before = np.maximum(top, scores.max(axis=-1, keepdims=True)), top
        weights, rescale = np.exp2(scores - top), np.exp2(before - top)
        total = total * rescale + weights.sum(axis=-1, keepdims=True)
        result = result * rescale + wide(narrow(weights, v.dtype)) @ wide(v[:, :, keys])
    return result / total


def truncating_flash(*operands):
    return flash(*operands, narrow=truncated)


def in_float64(kernel):
    def run(*operands):
        return kernel(*(x.astype(float) for x in operands))

    run.__name__ = f"{kernel.__name__}_in_float64"
    return run


# Convolutions of (batch, channel, row, column), with no padding.


def conv(x, weight, bias, add=lambda terms: wide(terms).sum(axis=-1)):
    """Each product, the sum and the addition of the bias round to the dtype."""
    patches = np.moveaxis(sliding_window_view(x, weight.shape[2:], (2, 3)), 1, 3)
    terms = patches[:, None] * weight[:, None, None]
    return add(terms.reshape(*terms.shape[:4], -1)).astype(x.dtype) + bias[:, None, None]


def winograd(x, weight, bias, points, read=lambda x: x):
    """A 3 x 3 window on tiles of len(points) - 1. `read` rounds the transformed operands."""
    size, points = len(points) + 1, np.array(points, float)

    def powers(count):
        return np.vstack([points[:, None] ** np.arange(count), np.eye(count)[-1]])

    spans = np.append([np.prod(p - points[points != p]) for p in points], 1)
    of_weight = (powers(3) / spans[:, None]).astype(F32)
    of_input = (np.linalg.inv(powers(size)).T * spans[:, None]).astype(F32)
    back, step = powers(size - 2).T.astype(F32), size - 2
    tiles = sliding_window_view(x, (size, size), (2, 3))[:, :, ::step, ::step]
    tiles, filters = read(of_input @ tiles @ of_input.T), read(of_weight @ weight @ of_weight.T)
    result = back @ np.einsum("ncrsij,ocij->norsij", tiles, filters) @ back.T
    shape = (len(x), len(weight), x.shape[2] - 2, x.shape[3] - 2)
    return result.swapaxes(3, 4).reshape(shape) + bias[:, None, None]


def to_tf32(x):
    return (x.astype(F32).view("u4") & 0xFFFFE000).view(F32)
