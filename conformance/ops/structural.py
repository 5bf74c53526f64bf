"""The ops that are not elementwise arithmetic: reductions, matmul, softmax, casts and layout."""

from collections.abc import Callable

from ..model.dtypes import DTYPES, FLOATS, NUMBERS
from . import signatures as rule
from .record import Op

_Row = tuple[str, str, tuple[str, ...], Callable[..., rule.Signature]]

_FAMILIES: dict[str, list[_Row]] = {
    "reduce": [
        ("sum", "integers wrap", NUMBERS, rule.reduction),
        ("prod", "integers wrap", NUMBERS, rule.reduction),
        ("min", "NaN if any element is", DTYPES, rule.filled_reduction),
        ("max", "NaN if any element is", DTYPES, rule.filled_reduction),
        ("mean", "sum / n", FLOATS, rule.filled_reduction),
        ("var", "sum((x - mean)^2) / (n - ddof)", FLOATS, rule.variance),
        ("std", "sqrt(var)", FLOATS, rule.variance),
        ("any", "whether any element is not zero", DTYPES, rule.logical_reduction),
        ("all", "whether no element is zero", DTYPES, rule.logical_reduction),
        ("argmin", "the first least element or NaN, as int32", DTYPES, rule.arg_reduction),
        ("argmax", "the first greatest element or NaN, as int32", DTYPES, rule.arg_reduction),
        ("cumsum", "inclusive running sums", NUMBERS, rule.along_axis),
        ("logsumexp", "log(sum(exp(x))), without overflow", FLOATS, rule.filled_reduction),
    ],
    "matmul": [
        ("matmul", "with vectors and batches as in NumPy", NUMBERS, rule.matmul),
        ("matmul_wide", "matmul, accumulated and returned in `dtype`", NUMBERS, rule.matmul_wide),
    ],
    "softmax": [
        ("softmax", "exp(x - max) / sum(exp(x - max))", FLOATS, rule.along_axis),
        ("log_softmax", "x - max - log(sum(exp(x - max)))", FLOATS, rule.along_axis),
        ("layernorm", "(x - mean) / sqrt(var + eps)", FLOATS, rule.normalisation),
        ("rms_norm", "x / sqrt(mean(x^2) + eps)", FLOATS, rule.normalisation),
    ],
    "cast": [
        ("cast", "NumPy's astype, with one rounding", DTYPES, rule.cast),
        ("bitcast", "the same bits, as a dtype of the same width", NUMBERS, rule.bitcast),
    ],
    "layout": [
        ("contiguous", "the same values, stored densely", DTYPES, rule.unary),
        ("reshape", "in C order", DTYPES, rule.reshape),
        ("transpose", "axes in the given order", DTYPES, rule.transpose),
        ("broadcast_to", "repeated along new or unit axes", DTYPES, rule.broadcast_to),
        ("slice", "x[start:stop:step] on every axis; steps are positive", DTYPES, rule.slice_),
        ("flip", "reversed along the axes", DTYPES, rule.flip),
        ("pad", "a (before, after) count of `value` on every axis", DTYPES, rule.pad),
        ("concatenate", "joined along an axis", DTYPES, rule.concatenate),
        ("stack", "joined along a new axis", DTYPES, rule.stack),
        ("tile", "repeated whole, with a count for every axis", DTYPES, rule.tile),
        ("roll", "rotated along an axis", DTYPES, rule.roll),
        ("take", "the elements at int32 indices from 0 to n - 1", DTYPES, rule.take),
        ("triu", "zero below diagonal k", DTYPES, rule.triangle),
        ("tril", "zero above diagonal k", DTYPES, rule.triangle),
    ],
}

STRUCTURAL = [
    Op(name, family, meaning, dtypes, signature)
    for family, rows in _FAMILIES.items()
    for name, meaning, dtypes, signature in rows
]
