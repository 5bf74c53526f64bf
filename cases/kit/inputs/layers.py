"""Input classes for the layers of models: convolutions, pools, norms, attention, quantization."""

from collections.abc import Callable

import numpy as np

from conformance import Node, Random
from conformance.dtypes import FLOATS, FORMATS, Array
from conformance.generator import floats, integers
from conformance.generator.builder import Classes, InputClass, Joint, drawn, per_operand
from conformance.generator.values import (
    Values,
    distinct,
    exact,
    one_of,
    ordinary,
    sprinkled,
    whole,
    within,
)

_SIGNED = whole(-60, 60)  # exact, and seldom tied


def _convolution(node: Node) -> Classes:
    one_nan = sprinkled(exact, one_of(np.nan), 10**9)
    return {"exact": exact, "ordinary": ordinary, "nan": per_operand(one_nan)}


def _pool(node: Node) -> Classes:
    # Below zero, padding that takes part as zeros would win a maximum.
    result = {"exact": _SIGNED, "negative": whole(-9, -1), "ordinary": ordinary}
    if node.dtype not in FLOATS:
        return result | {"extremes": integers.extremes}
    result["nan"] = sprinkled(ordinary, one_of(np.nan), 23)
    if node.op == "max_pool":
        return result | {"infinite": sprinkled(one_of(-np.inf), one_of(np.inf, -1, -1), 17)}
    return result | {"large": within(20_000, 60_000)}


def _norm(node: Node) -> Classes:
    """A mean far from zero spoils a variance taken in one pass, and a small one shows eps."""

    def around(values: Values, variances: Values) -> Joint:
        statistics = [values, variances] if node.op == "batch_norm" else []
        return per_operand(values, *statistics, ordinary, ordinary)

    result: dict[str, InputClass] = {
        "ordinary": ordinary,
        "flat": around(within(-0.01, 0.01), within(0, 1e-4)),
        "exact": around(exact, one_of(0.25, 1, 4)),
    }
    # bfloat16 has too few digits for the deviations from such a mean.
    far = {} if node.dtype == "bfloat16" else {"offset": around(within(30, 34), within(0.25, 4))}
    return result | far


def _mask(node: Node, hidden: float, late: bool, random: Random) -> Array:
    """Each query has a key. With `late`, the first blocks of keys are wholly masked."""
    keys = node.shape[-1]
    mask = random.integers(0, 1, (node.size // keys, keys), "bool")
    first = 3 * keys // 4 if late else 0
    mask[:, :first] = False
    mask[np.arange(len(mask)), random.integers(first, keys - 1, len(mask))] = True
    if node.dtype == "bool":
        return mask.reshape(node.shape)
    shown = drawn(ordinary, node, random)
    return np.where(mask.reshape(node.shape), shown, np.array(hidden, node.dtype))


def _attention(node: Node) -> Classes:
    length, depth = node.args[1].shape[2:]

    def rising(random: Random, dtype: str, count: int) -> Array:
        """Keys that grow along the sequence, so that a running maximum keeps changing."""
        growth = np.arange(count) // depth % length / length
        return floats.rounded(growth + random.uniform(0, 0.125, count), dtype)

    def scores(*operands: Values, hidden: float = -np.inf, late: bool = False) -> Joint:
        def arrays(random: Random, node: Node) -> list[Array | None]:
            masks = [_mask(mask, hidden, late, random) for mask in node.args[3:]]
            return [*per_operand(*operands).arrays(random, node), *masks]

        return Joint(arrays)

    # Values with a mean, so that the answer is not lost in the rounding of a long sum.
    usual, equal = within(-1, 3), whole(1, 9)
    # Models mask with each of three numbers. The relaxed profile can judge only the moderate one.
    lowest = -FORMATS[node.dtype].largest
    result = {
        "ordinary": scores(within(-1, 1), within(-1, 1), usual, hidden=-10_000),
        "peaked": scores(within(-2, 2), within(-2, 2), usual),
        # With equal scores, the answer is the mean of the values that are not masked.
        "exact": scores(one_of(0), exact, equal, hidden=lowest, late=True),
        "far-below": scores(one_of(4), one_of(-4), equal),
        "rising": scores(within(0.5, 1), rising, usual, late=True),
    }
    if node.dtype != "bfloat16" and depth <= 16:
        result["large"] = scores(one_of(200), one_of(200), usual)
    return result


def _rotary(node: Node) -> Classes:
    halves = one_of(-1, -0.5, 0.5, 1)
    return {"exact": per_operand(distinct, halves, halves), "ordinary": ordinary}


_POWERS_OF_TWO = one_of(0.25, 0.5, 1, 2)


def _eighths(random: Random, dtype: str, count: int) -> Array:
    """Over any scale that is a power of two, many of these are halfway between two integers."""
    return floats.rounded(random.integers(-80, 80, count) / 8, dtype)


def _quantize(node: Node) -> Classes:
    far = one_of(*(sign * 2.0**power for power in (5, 6, 7, 8, 9, 12) for sign in (1, -1)))
    return {
        "ties": per_operand(_eighths, _POWERS_OF_TWO),
        "ordinary": ordinary,
        "saturating": per_operand(far, _POWERS_OF_TWO),
    }


def _dequantize(node: Node) -> Classes:
    return {
        "exact": per_operand(floats.exhaustive, _POWERS_OF_TWO),
        "ordinary": per_operand(floats.exhaustive),
    }


def _quantized_matmul(node: Node) -> Classes:
    return {
        "exact": per_operand(one_of(-4, 4), integers.anything, _POWERS_OF_TWO),
        "ordinary": per_operand(ordinary, integers.anything),
        "extremes": per_operand(exact, integers.extremes),
    }


BY_NAME: dict[str, Callable[[Node], Classes]] = {
    **dict.fromkeys(("conv", "conv_transpose"), _convolution),
    **dict.fromkeys(("max_pool", "avg_pool"), _pool),
    **dict.fromkeys(("batch_norm", "group_norm"), _norm),
    "attention": _attention,
    "rotary": _rotary,
    "quantize": _quantize,
    "dequantize": _dequantize,
    "quantized_matmul": _quantized_matmul,
}
